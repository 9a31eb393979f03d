"""How a scenario or a test points at groups and at objects."""

from collections.abc import Collection

from reconciler.model.config import Section, suggest
from reconciler.model.groups import Group


class Where(Section, frozen=True, kw_only=True):
    """Groups, by what they have in common. What is left out matches all."""

    pool: str = ""
    zone: str = ""  # Its name, or its last letter.
    instance_type: str = ""
    market: str = ""

    def select(self, groups: Collection[Group]) -> list[str]:
        chosen = list(groups)
        for wanted, values_of in (
            (self.pool, lambda group: [group.policy.pool]),
            (self.zone, lambda group: [*group.zones, *(zone[-1] for zone in group.zones)]),
            (self.instance_type, lambda group: group.instance_types),
            (self.market, lambda group: [group.market]),
        ):
            choices = sorted({value for group in chosen for value in values_of(group)})
            if wanted and wanted not in choices:
                raise ValueError(f"no group matches {wanted!r}; {suggest(wanted, choices)}")
            chosen = [group for group in chosen if not wanted or wanted in values_of(group)]
        return [group.name for group in chosen]

    def __str__(self) -> str:
        what = " ".join(filter(None, (self.market, self.instance_type, "nodes")))
        zone = f"zone {self.zone}" if len(self.zone) == 1 else self.zone
        return what + (f" of {self.pool}" if self.pool else "") + (f" in {zone}" if zone else "")


def find(name: str, keys: Collection[str]) -> str:
    """The one `Kind/namespace/name` that is meant. Its kind and its namespace may be left out."""
    found = [key for key in keys if name.lower() in _spellings(key.lower())]
    if len(found) > 1:
        raise ValueError(f"{name!r} could be {' or '.join(found)}; write one of those")
    if not found:
        names = sorted({key.rpartition("/")[2] for key in keys})
        fix = suggest(name, names) if names else "apply it first"
        raise ValueError(f"nothing that this can act on is named {name!r}; {fix}")
    return found[0]


def _spellings(key: str) -> tuple[str, ...]:
    kind, _, rest = key.partition("/")
    name = rest.rpartition("/")[2]
    return key, rest, name, f"{kind}/{name}"
