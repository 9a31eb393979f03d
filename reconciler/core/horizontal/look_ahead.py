"""The replicas that autoscalers are about to ask for, so that their nodes can boot meanwhile."""

from collections import Counter
from collections.abc import Sequence

from reconciler.core.board import untolerated
from reconciler.core.horizontal.boots import boot_seconds, time_boots
from reconciler.core.horizontal.tracks import Track, follow, foreseen_replicas
from reconciler.core.offers import Offer, offers_of
from reconciler.core.quotas import Quotas
from reconciler.core.replicas import find_workload, more_replicas, newest_sibling, pods_of
from reconciler.core.situation import Situation
from reconciler.model.horizontal import HorizontalAutoscaler
from reconciler.model.pods import Shape
from reconciler.model.selectors import matches
from reconciler.model.workloads import Workload


def look_ahead(situation: Situation, quotas: Quotas) -> Counter[Shape]:
    """Replicas beyond those that each workload already wants. Call it on every pass: it follows their statuses."""
    time_boots(situation)
    tracks = situation.memory.tracks = _follow_all(situation)
    climbing = [tracks[key] for key in sorted(key for key, track in tracks.items() if track.trend)]
    extra: Counter[Shape] = Counter()
    if not climbing:
        return extra
    groups = [roster.group for roster in situation.fleet if roster.group.policy.autoscaling]
    offers = [offer for group in groups for offer in offers_of(situation, group)]
    wishes = [wish for track in climbing if (wish := _wish(situation, track, offers))]
    nodes = sum(count / per_node for _, count, per_node in wishes)
    share = min(situation.settings.max_look_ahead_nodes / nodes, 1) if nodes else 0
    for workload, count, _ in wishes:
        extra += more_replicas(situation, workload, int(count * share), quotas)
    return extra


def _follow_all(situation: Situation) -> dict[str, Track]:
    snapshot, tracks = situation.snapshot, {}
    if not situation.settings.look_ahead or HorizontalAutoscaler in snapshot.outdated:
        return {}
    for key, autoscaler in snapshot.all(HorizontalAutoscaler).items():
        track = situation.memory.tracks.get(key)
        if track and track.autoscaler is autoscaler:
            tracks[key] = track
        elif autoscaler.look_ahead and (workload := _workload(situation, autoscaler)):
            ready = sum(pod.ready and not pod.shape.terminating for pod in pods_of(snapshot, workload))
            tracks[key] = follow(track, autoscaler, ready, situation.now)
    return tracks


def _workload(situation: Situation, autoscaler: HorizontalAutoscaler) -> Workload | None:
    kind, _, key = autoscaler.workload.partition("/")
    return find_workload(situation.snapshot, kind, key)


def _wish(situation: Situation, track: Track, offers: Sequence[Offer]) -> tuple[Workload, int, int] | None:
    """The workload, its extra replicas, and the fewest of them that a node bought for them would hold."""
    workload = _workload(situation, track.autoscaler)
    sibling = newest_sibling(situation.snapshot, workload) if workload and workload.wanted else None
    if not (workload and sibling):
        return None
    fitting = [(offer.group, pods) for offer in offers if (pods := _pods_per_node(sibling.shape, offer))]
    seconds = boot_seconds(situation, (group for group, _ in fitting))
    replicas = foreseen_replicas(track, seconds, situation.now)
    if not fitting or replicas <= max(workload.wanted, track.autoscaler.desired_replicas):
        return None
    return workload, replicas - workload.wanted, min(pods for _, pods in fitting)


def _pods_per_node(shape: Shape, offer: Offer) -> int:
    template = offer.template
    if untolerated(template.taints, shape.tolerations):
        return 0
    if not any(matches(term, template.labels) for term in shape.node_terms):
        return 0
    room = min(
        (template.allocatable.get(name, 0) - sum(each.requests.get(name, 0) for each in offer.daemons)) // amount
        for name, amount in shape.requests.items()
    )
    alone = shape.host_ports or any(matches(term.selector, shape.labels) for term in shape.anti_affinity)
    return max(min(room, 1) if alone else room, 0)
