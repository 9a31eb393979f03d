"""What look-ahead saves and costs in the simulator, on ramps and over whole days.

python -m benchmarks.look_ahead [ramps|days]
"""

import math
import sys
from collections.abc import Callable, Iterator
from random import Random

from msgspec.structs import replace

from reconciler.model.pools import groups_of, parse_pools
from reconciler.model.settings import Settings
from reconciler.simulation.meter import Meter, Summary
from reconciler.simulation.usage import Curve
from reconciler.simulation.world import Simulation

CORES_A_REPLICA = 0.5
ZONES = ("us-east-1a", "us-east-1b", "us-east-1c")
DAY_SECONDS = 86_400
RAMPS = (
    (6, 60, 300),
    (6, 60, 600),
    (3, 30, 300),
    (20, 100, 400),
    (10, 200, 900),
    (30, 60, 300),
    (4, 40, 240),
    (6, 60, 120),
)
RAMP_BEGINS_AT = (180, 183, 186, 189, 192)  # Where it begins between two syncs matters.
AFTER_RAMP_SECONDS = 120

Load = Callable[[float], float]  # In replicas' worth, by the second.


def run(curve: Curve, least: int, from_seconds: float, seconds: float, *, look_ahead: bool) -> Summary:
    """Pods of 1200m, three to a node, under an HPA that aims at 500m each. Nodes boot in 54 to 60 s."""
    (pool,) = parse_pools({"web": {"instanceTypes": ["m6i.xlarge"], "maxSize": 500}}).values()
    groups = [spec.empty_group("benchmark") for spec in groups_of(pool, ZONES)]
    simulation = Simulation(groups, Settings(write_status=False, look_ahead=look_ahead), seed=round(from_seconds))
    cores = replace(curve, values=tuple(CORES_A_REPLICA * load for load in curve.values))
    simulation.cluster.usage.loads = {"Deployment/default/web": {"cpu": cores}}
    meter = Meter(simulation)
    simulation.apply(*manifests(least, math.ceil(curve.values[0])))
    simulation.run(from_seconds, meter.sample)
    before = meter.summary()
    simulation.run(seconds, meter.sample)
    after = meter.summary()
    return replace(
        after,
        node_hours=after.node_hours - before.node_hours,
        waited_pod_seconds=after.waited_pod_seconds - before.waited_pod_seconds,
    )


def manifests(least: int, replicas: int) -> Iterator[dict[str, object]]:
    template = {"spec": {"containers": [{"name": "main", "resources": {"requests": {"cpu": "1200m"}}}]}}
    yield {"kind": "Deployment", "metadata": {"name": "web"}, "spec": {"replicas": replicas, "template": template}}
    cpu = {"name": "cpu", "target": {"type": "AverageValue", "averageValue": CORES_A_REPLICA}}
    spec = {
        "scaleTargetRef": {"kind": "Deployment", "name": "web"},
        "minReplicas": least,
        "maxReplicas": 1000,
        "metrics": [{"type": "Resource", "resource": cpu}],
    }
    yield {"kind": "HorizontalPodAutoscaler", "metadata": {"name": "web"}, "spec": spec}


def days() -> dict[str, Load]:
    random = Random(0)

    def wave(seconds: float, period_seconds: float) -> float:
        return -math.cos(2 * math.pi * seconds / period_seconds)

    return {
        "Flat": lambda _: 30,
        "Noisy: 10% on every reading": lambda _: 30 * random.gauss(1, 0.1),
        "Noisy: drifts by 15%": _drifting(random),
        "Spiky: doubles for 30 s, hourly": lambda seconds: 60 if 1800 <= seconds % 3600 < 1830 else 30,
        "Wavy: 10 to 50, daily, 3% noise": lambda seconds: (
            (30 + 20 * wave(seconds, DAY_SECONDS)) * random.gauss(1, 0.03)
        ),
        "Wavy: 10 to 50, hourly": lambda seconds: 30 + 20 * wave(seconds, 3600),
    }


def _drifting(random: Random) -> Load:
    """Noise that takes some minutes to fade, and so looks like short trends."""
    drift = 0.0

    def load(_: float) -> float:
        nonlocal drift
        drift = 0.95 * drift + random.gauss(0, 0.15 * math.sqrt(1 - 0.95**2))
        return 30 * (1 + drift)

    return load


def compare(name: str, runs: list[tuple[Curve, int, float, float]]) -> None:
    ahead, plain = ([run(*each, look_ahead=on) for each in runs] for on in (True, False))
    waits = [sum(one.waited_pod_seconds for one in side) / len(side) for side in (plain, ahead)]
    minutes = [60 * sum(one.node_hours for one in side) / len(side) for side in (plain, ahead)]
    share = f" ({waits[1] / waits[0]:.0%})" if waits[0] else ""
    cells = f"{waits[0]:,.0f}", f"{waits[1]:,.0f}{share}", f"{minutes[0]:,.0f}", f"{minutes[1] / minutes[0] - 1:+.1%}"
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def main(parts: list[str]) -> None:
    print(
        "| Load, in replicas | Pod-seconds waited, without | With | Node-minutes, without | With |\n" + "|---" * 5 + "|"
    )
    for start, end, seconds in RAMPS if "ramps" in parts else ():
        curves = {at: Curve((at, at + seconds), (start, end)) for at in RAMP_BEGINS_AT}
        runs = [(curve, start, float(at), float(seconds + AFTER_RAMP_SECONDS)) for at, curve in curves.items()]
        compare(f"{start} to {end} in {seconds} s", runs)
    times = tuple(range(0, DAY_SECONDS + 300, 15))
    for name, load in days().items() if "days" in parts else ():
        compare(name, [(Curve(times, tuple(map(load, times))), 2, 300, DAY_SECONDS)])


if __name__ == "__main__":
    main(sys.argv[1:] or ["ramps", "days"])
