"""Dynamic provisioning: every claim gets a volume of its own, which never leaves its zone."""

from collections.abc import Sequence
from random import Random

from msgspec.structs import replace

from reconciler.model.names import EBS_DRIVER, ZONE
from reconciler.model.objects import Claim, StorageClass, Volume
from reconciler.model.pods import Pod
from reconciler.model.selectors import matches, selector_of
from reconciler.simulation.store import Store

# For claims that name no class, until a manifest marks another as the default.
STOCK_CLASS = StorageClass(key="gp3", driver=EBS_DRIVER, waits_for_consumer=True)


class Volumes:
    def __init__(self, store: Store, zones: Sequence[str], random: Random) -> None:
        self.default_class = STOCK_CLASS.key
        self._store, self._zones, self._random = store, zones, random
        store.put(STOCK_CLASS)

    def claim(self, claim: Claim) -> None:
        """Make the claim, unless it exists: it keeps the volume that it has."""
        if claim.key in self._store.state.all(Claim):
            return
        claim = replace(claim, storage_class=claim.storage_class or self.default_class)
        self._store.put(claim)
        storage = self._store.state.all(StorageClass).get(claim.storage_class)
        if storage and storage.driver and not storage.waits_for_consumer and not claim.volume:
            self._provision(claim, self._random.choice(self._allowed_zones(storage)))

    def unbound(self, pod: Pod) -> list[Claim]:
        if not pod.shape.claims:
            return []
        claims = self._store.state.all(Claim)
        return [claims[key] for key in pod.shape.claims if key in claims and not claims[key].volume]

    def follow(self, pod: Pod, node_name: str) -> None:
        """Provision what waited for the pod to have a node."""
        for claim in self.unbound(pod):
            self._provision(claim, self._store.nodes[node_name].labels[ZONE])

    def _allowed_zones(self, storage: StorageClass) -> Sequence[str]:
        keys = {requirement.key for term in storage.node_terms for requirement in term}
        return [
            zone for zone in self._zones if any(matches(term, dict.fromkeys(keys, zone)) for term in storage.node_terms)
        ] or self._zones

    def _provision(self, claim: Claim, zone: str) -> None:
        driver = self._store.state.all(StorageClass)[claim.storage_class].driver
        volume = Volume(key=f"pvc-{self._store.version}", driver=driver, node_terms=(selector_of({ZONE: zone}),))
        self._store.put(volume)
        self._store.put(replace(claim, volume=volume.key))
