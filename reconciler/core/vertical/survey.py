"""One pass of the recommender, from a copy of the cluster, so that it can run beside the node planner."""

from collections.abc import Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from reconciler.core.situation import Situation
from reconciler.core.vertical.ceilings import Ceilings
from reconciler.core.vertical.history import History
from reconciler.core.vertical.moves import Move, by_urgency, moves_of
from reconciler.core.vertical.recommender import Recommender
from reconciler.core.vertical.rulebook import Rulebook
from reconciler.core.vertical.wards import Wards
from reconciler.model.horizontal import HorizontalAutoscaler
from reconciler.model.pods import Pod
from reconciler.model.vertical import Condition, Usage, Vpa


class Scene(Struct, frozen=True, kw_only=True):
    pods: Sequence[Pod]
    rulebook: Rulebook
    hpas: Sequence[HorizontalAutoscaler]
    ceilings: Ceilings
    of_updates: Mapping[str, Sequence[Condition]]  # By VPA: what the updater has to say.
    now: float


class Findings(Struct, frozen=True):
    changed: list[Vpa]  # With their new statuses.
    moves: list[Move]


def scene_of(situation: Situation, rulebook: Rulebook, of_updates: Mapping[str, Sequence[Condition]]) -> Scene:
    return Scene(
        pods=list(situation.snapshot.all(Pod).values()),
        rulebook=rulebook,
        hpas=list(situation.snapshot.all(HorizontalAutoscaler).values()),
        ceilings=Ceilings(situation),
        of_updates=of_updates,
        now=situation.now,
    )


def assess(scene: Scene, wards: Wards, history: History, usage: Mapping[str, Usage]) -> Findings:
    """Adds the usage to the history."""
    vpas, now = scene.rulebook.vpas, scene.now
    history.observe({key: ward.pods for key, ward in wards.by_vpa.items() if vpas[key].ours}, usage, now)
    recommender = Recommender(history, scene.ceilings, scene.hpas, now)
    changed: list[Vpa] = []
    moves: list[Move] = []
    for key, vpa in vpas.items():
        ward = wards.by_vpa.get(key)
        status = recommender.status(vpa, ward, scene.of_updates.get(key, ())) if vpa.ours else vpa.status
        if status != vpa.status:
            vpa = replace(vpa, status=status)
            changed.append(vpa)
        if ward:
            moves += moves_of(vpa, ward.governed, scene.rulebook.bounds(key.partition("/")[0]), now)
    # If time runs out before all are written, those that pods are waiting on have gone first.
    moving = {move.vpa.key for move in moves}
    return Findings(sorted(changed, key=lambda vpa: vpa.key not in moving), by_urgency(moves))
