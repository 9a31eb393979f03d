"""One sync of the Horizontal Pod Autoscaler's controller."""

from collections.abc import Sequence

from msgspec.structs import replace

from reconciler.core.horizontal.pacing import DOWN_WINDOW_SECONDS, History, after_change, pace, within_bounds
from reconciler.core.horizontal.proposals import Observation, Scale, propose
from reconciler.model.horizontal import HorizontalAutoscaler


def sync(
    autoscaler: HorizontalAutoscaler,
    history: History,
    scale: Scale,
    observations: Sequence[Observation],
    now: float,
    down_window_seconds: float = DOWN_WINDOW_SECONDS,
) -> tuple[HorizontalAutoscaler, History]:
    """Give one observation for each metric. The autoscaler comes back with its new status."""
    replicas = scale.wanted
    if not history.proposals:
        history = replace(history, proposals=((now, replicas),))
    autoscaler = replace(autoscaler, current_replicas=replicas, desired_replicas=replicas, readings=())
    if replicas == 0 < autoscaler.min_replicas:  # Somebody has switched the workload off.
        return autoscaler, history
    if (bounded := within_bounds(autoscaler, replicas)) != replicas:
        history = after_change(autoscaler.behavior, history, bounded - replicas, now)
        return replace(autoscaler, desired_replicas=bounded), history

    proposals = [
        propose(metric, seen, scale, autoscaler.behavior, now)
        for metric, seen in zip(autoscaler.metrics, observations, strict=True)
    ]
    largest = max((proposal.replicas for proposal in proposals if proposal), default=None)
    if largest is None or (None in proposals and largest < replicas):
        return autoscaler, history
    desired, history = pace(autoscaler, history, replicas, largest, now, down_window_seconds)
    readings = tuple(proposal.reading if proposal else None for proposal in proposals)
    return replace(autoscaler, desired_replicas=desired, readings=readings), history
