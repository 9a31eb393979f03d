"""Sorts the cluster's pods under the VPAs that match them."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from reconciler.core.vertical.rulebook import Rulebook, in_charge
from reconciler.model.pods import Owner, Pod
from reconciler.model.vertical import Vpa

# As its manifests and the common Helm charts name their Deployments.
_UPSTREAM = re.compile(r"(.*\b(?:vpa|vertical-pod-autoscaler)-(?:recommender|updater|admission-controller))-[a-z0-9]+")


@dataclass(slots=True)
class Ward:
    """One VPA's pods."""

    pods: list[Pod] = field(default_factory=list)
    governed: list[Pod] = field(default_factory=list)
    controllers: list[str] = field(default_factory=list)
    winner: Vpa | None = None  # Another VPA, that is in charge of some of them.


@dataclass(slots=True)
class Wards:
    by_vpa: dict[str, Ward] = field(default_factory=dict)
    upstream: str = ""  # A Deployment of the upstream VPA that is running.


def sort_pods(pods: Iterable[Pod], rulebook: Rulebook) -> Wards:
    by_owner: dict[Owner, list[Pod]] = defaultdict(list)
    for pod in pods:
        if pod.owner and not pod.shape.terminating:
            by_owner[pod.owner].append(pod)
    wards = Wards()
    for owner, siblings in by_owner.items():
        if owner.kind == "ReplicaSet" and (named := _UPSTREAM.fullmatch(owner.name)):
            wards.upstream = f"{siblings[0].shape.namespace}/{named[1]}"
        controllers = rulebook.controllers(siblings[0].shape, owner)
        matching = rulebook.matching(controllers)
        winner = in_charge(matching)
        for vpa in matching:
            ward = wards.by_vpa.get(vpa.key) or wards.by_vpa.setdefault(vpa.key, Ward())
            ward.pods += siblings
            ward.controllers += controllers
            if vpa is winner:
                ward.governed += siblings
            else:
                ward.winner = winner
    return wards
