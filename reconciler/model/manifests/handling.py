"""What a pod's annotations ask of an autoscaler. One that is malformed is read in the way that keeps the pod."""

from typing import Literal

from reconciler.model.manifests.pod_wire import EVICT_DAEMON, SAFE_TO_EVICT, SCALE_UP_DELAY, Annotations, Recipe
from reconciler.model.manifests.wire import DO_NOT_DISRUPT, Warn, switch
from reconciler.model.pods import Handling
from reconciler.model.quantities import parse_duration


def handling_of(recipe: Recipe, warn: Warn) -> Handling:
    spec, annotations = recipe.spec, recipe.annotations
    evict_daemon = switch(EVICT_DAEMON, annotations.evict_daemon, if_malformed=False, warn=warn)
    return Handling(
        scheduler=spec.scheduler_name or "default-scheduler",
        gated=bool(spec.scheduling_gates),
        scale_up_delay_seconds=_delay_seconds(annotations, warn),
        safe_to_evict=_safe_to_evict(annotations, warn),
        local_storage=_has_local_storage(recipe),
        evict_daemon=evict_daemon if annotations.mirror is None else False,
        grace_seconds=spec.termination_grace_period_seconds,
    )


def _delay_seconds(annotations: Annotations, warn: Warn) -> float:
    try:
        return parse_duration(annotations.scale_up_delay)
    except ValueError as error:
        warn(f"annotation {SCALE_UP_DELAY} is ignored: {error}")
        return 0.0


def _safe_to_evict(annotations: Annotations, warn: Warn) -> Literal["true", "false", "on-completion"] | None:
    if switch(DO_NOT_DISRUPT, annotations.do_not_disrupt, if_malformed=True, warn=warn):
        return "false"
    if annotations.safe_to_evict == "on-completion":
        return "on-completion"
    safe = switch(SAFE_TO_EVICT, annotations.safe_to_evict, if_malformed=False, warn=warn)
    if safe is None:
        return None
    return "true" if safe else "false"


def _has_local_storage(recipe: Recipe) -> bool:
    safe_to_lose = {name.strip() for name in recipe.annotations.safe_volumes.split(",")}
    return any(
        volume.host_path or (volume.empty_dir and volume.empty_dir.medium != "Memory")
        for volume in recipe.spec.volumes
        if volume.name not in safe_to_lose
    )
