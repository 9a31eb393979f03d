import functools
import itertools
import math
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from reconciler.core.packing import Bin, Packing, Problem, fill, lower_bound, pack

GIB = 2**30
NO_CAP = 2**62
# Millicores, bytes and pods of c6i, m6i and r6i, xlarge and 4xlarge.
ROOM = [
    (cores * 1000 - 250, (cores * gib_per_core - reserved_gib) * GIB, pods)
    for gib_per_core in (2, 4, 8)
    for cores, reserved_gib, pods in ((4, 2, 57), (16, 4, 233))
]
PRICES = [0.17, 0.68, 0.192, 0.768, 0.252, 1.008]


def problem(needs, counts, room, prices, *, most=None, clashes=(), limits=(), priorities=None):
    """`limits` are (weights, bound) pairs."""
    return Problem(
        needs=np.array(needs, dtype=np.int64),
        counts=np.array(counts, dtype=np.int64),
        room=np.array(room, dtype=np.int64),
        prices=np.array(prices, dtype=float),
        most=np.full((len(counts), len(prices)), NO_CAP) if most is None else np.array(most),
        clashes=clashes,
        limit_weights=np.array([weights for weights, _ in limits], dtype=float).reshape(len(limits), len(prices)),
        limit_bounds=np.array([bound for _, bound in limits], dtype=float),
        priorities=np.array(priorities or [0] * len(counts), dtype=np.int64),
    )


def services(seed, shapes=30, replicas=(3, 5, 10, 20, 30, 50), **more):
    random = np.random.default_rng(seed)
    millicores = random.choice([100, 250, 500, 1000, 1500, 2000, 3000], shapes) + np.arange(shapes) % 97
    memory = millicores * random.choice([1, 2, 2, 4, 8], shapes) * 2**20
    needs = np.column_stack([millicores, memory, np.ones(shapes)])
    return problem(needs, random.choice(replicas, shapes), ROOM, PRICES, **more)


def load_of(asked, each):
    load = np.zeros(len(asked.counts), dtype=np.int64)
    for shape, count in each.pods:
        load[shape] += count
    return load


def placed(asked, packing):
    return sum((load_of(asked, each) * each.nodes for each in packing.bins), np.zeros_like(asked.counts))


def nodes_by_offer(asked, packing):
    offers = np.array([each.offer for each in packing.bins], dtype=np.int64)
    return np.bincount(offers, [each.nodes for each in packing.bins], len(asked.prices))


def holds(asked, offer, load):
    return (
        (load @ asked.needs <= asked.room[offer]).all()
        and (load <= asked.most[:, offer]).all()
        and not any(load[one] and load[other] for one, other in asked.clashes)
    )


def within_limits(asked, nodes):
    return (asked.limit_weights @ nodes <= asked.limit_bounds + 1e-6).all()


def assert_sound(asked, packing, offers=None):
    """The packing breaks no rule, and no pod that it leaves out fits one of its nodes or one more node."""
    for each in packing.bins:
        assert each.nodes > 0
        assert min(count for _, count in each.pods) > 0
        assert holds(asked, each.offer, load_of(asked, each))
    nodes = nodes_by_offer(asked, packing)
    assert within_limits(asked, nodes)
    assert packing.cost == pytest.approx(nodes @ asked.prices)
    left = asked.counts - placed(asked, packing)
    assert (left >= 0).all()
    for shape in left.nonzero()[0]:
        pod = np.arange(len(left)) == shape
        assert not any(holds(asked, each.offer, load_of(asked, each) + pod) for each in packing.bins)
        for offer in offers or range(len(nodes)):
            assert not (holds(asked, offer, pod) and within_limits(asked, nodes + (np.arange(len(nodes)) == offer)))


def cheapest(asked, counts):
    """The least cost of these pods, by trying every packing."""

    @functools.cache
    def least(left, nodes):
        if not within_limits(asked, np.array(nodes)):
            return math.inf
        if not any(left):
            return 0
        return min(
            (
                price + least(tuple(np.subtract(left, load)), (*nodes[:offer], nodes[offer] + 1, *nodes[offer + 1 :]))
                for load in itertools.product(*(range(count + 1) for count in left))
                for offer, price in enumerate(asked.prices)
                if load[np.flatnonzero(left)[0]] and holds(asked, offer, np.array(load))
            ),
            default=math.inf,
        )

    return least(tuple(counts), (0,) * len(asked.prices))


@st.composite
def problems(draw, most_shapes=6, most_pods=30):
    """Hypothesis chooses the features; a seed fills in the numbers, which spreads them better."""
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    shapes, offers, limits = (
        int(random.integers(least, most + 1)) for least, most in ((1, most_shapes), (1, 4), (0, 2))
    )
    units = np.array([250, GIB, 1, 0])
    return problem(
        random.integers(0, 7, (shapes, 4)) * units,
        random.integers(0, most_pods + 1, shapes),
        random.integers(3, 20, (offers, 4)) * units,
        random.choice([1e-5, 0.1, 0.2, 0.35, 1, 30], offers),
        most=random.choice([0, 1, 2, NO_CAP, NO_CAP], (shapes, offers)) if draw(st.booleans()) else None,
        clashes=[pair for pair in itertools.combinations(range(shapes), 2) if random.random() < 0.15],
        limits=[(random.choice([0, 0.1, 1, 4], offers), random.choice([0, 0.3, 2, 9, 40])) for _ in range(limits)],
        priorities=random.choice([-5, 0, 2_000_000_000], shapes).tolist() if draw(st.booleans()) else None,
    )


def examples(count):
    return settings(max_examples=count, derandomize=True, deadline=None, database=None)


@examples(30)
@given(problems())
def test_a_packing_is_sound_repeatable_and_no_worse_than_greedy(asked):
    def rank(packing):
        left = asked.counts - placed(asked, packing)
        return [left[asked.priorities == each].sum() for each in np.unique(asked.priorities)[::-1]], round(
            packing.cost, 9
        )

    packing, greedy = pack(asked, effort=20), pack(asked, effort=0)
    assert_sound(asked, packing)
    assert_sound(asked, greedy)
    assert rank(packing) <= rank(greedy)
    assert pack(asked, effort=20) == packing


@examples(60)
@given(problems())
def test_filling_one_offer_is_sound_and_uses_no_other(asked):
    offer = len(asked.prices) - 1
    packing = fill(asked, offer)
    assert_sound(asked, packing, [offer])
    assert {each.offer for each in packing.bins} <= {offer}


@examples(30)
@given(problems(most_shapes=3, most_pods=2))
def test_the_bound_is_never_above_the_cheapest_packing(asked):
    assert lower_bound(asked) <= cheapest(asked, placed(asked, pack(asked)))


CASES = {
    "one pod gets the cheapest node that holds it": (
        problem([[3]], [1], [[2], [8], [4]], [1, 3, 2]),
        [Bin(2, ((0, 1),), 1)],
    ),
    "a pod fits room of exactly its size, and not one byte less": (
        problem([[2**45]], [1], [[2**45 - 1], [2**45]], [1, 2]),
        [Bin(1, ((0, 1),), 1)],
    ),
    "the remainder goes on a smaller node": (
        problem([[1]], [21], [[2], [10]], [1, 4]),
        [Bin(0, ((0, 1),), 1), Bin(1, ((0, 10),), 2)],
    ),
    "equal prices go to fewer nodes, then to the earlier offer": (
        problem([[1]], [8], [[2], [4], [4]], [0.1, 0.2, 0.2]),
        [Bin(1, ((0, 4),), 2)],
    ),
    "equal prices go to fewer nodes for several shapes too": (
        problem([[1], [3]], [1, 1], [[1], [3], [4], [4]], [0.1, 0.3, 0.4, 0.4]),
        [Bin(2, ((0, 1), (1, 1)), 1)],
    ),
    "shapes that complement each other share nodes": (
        problem([[3, 1], [1, 3]], [20, 20], [[3, 1], [1, 3], [4, 4]], [1, 1, 1.5]),
        [Bin(2, ((0, 1), (1, 1)), 20)],
    ),
    "shapes that clash do not": (
        problem([[1], [1]], [1, 1], [[4]], [1], clashes=[(0, 1)]),
        [Bin(0, ((0, 1),), 1), Bin(0, ((1, 1),), 1)],
    ),
    "pods that ask for nothing still need a node": (
        problem([[0], [0]], [20, 2], [[4]], [1]),
        [Bin(0, ((0, 20), (1, 2)), 1)],
    ),
    "a pod that fits nowhere does not hold back the rest": (
        problem([[9], [1]], [5, 1], [[4]], [1]),
        [Bin(0, ((1, 1),), 1)],
    ),
    "a limit on nodes is met with larger, dearer ones": (
        problem([[1]], [8], [[1], [4]], [1, 9], limits=[([1, 1], 2)]),
        [Bin(1, ((0, 4),), 2)],
    ),
    "a limit that is already exceeded allows nothing": (
        problem([[1]], [8], [[4]], [1], limits=[([1], -2)]),
        [],
    ),
    "under a limit, one pod of higher priority beats many": (
        problem([[1], [4]], [4, 1], [[4]], [1], limits=[([1], 1)], priorities=[0, 1]),
        [Bin(0, ((1, 1),), 1)],
    ),
    "under a limit, equals are placed as many as possible": (
        problem([[4], [1]], [1, 4], [[4]], [1], limits=[([1], 1)]),
        [Bin(0, ((1, 4),), 1)],
    ),
    "a scarce offer goes to the pods that have no other": (
        problem([[2], [1]], [2, 3], [[4], [4]], [1, 2], most=[[9, 9], [9, 0]], limits=[([1, 0], 1)]),
        [Bin(0, ((1, 3),), 1), Bin(1, ((0, 2),), 1)],
    ),
}


@pytest.mark.parametrize(("asked", "expected"), CASES.values(), ids=list(CASES))
def test_packing(asked, expected):
    assert list(pack(asked).bins) == expected


@pytest.mark.parametrize(
    "asked",
    [problem(np.zeros((0, 1)), [], [[4]], [1]), problem([[1]], [1], np.zeros((0, 1)), [])],
    ids=["pods", "offers"],
)
def test_nothing_is_bought_without(asked):
    assert pack(asked) == Packing((), 0)
    assert lower_bound(asked) == 0


def test_a_mix_of_services_costs_within_three_percent_of_the_bound():
    asked = services(seed=4, shapes=8, replicas=(30, 50, 100))
    packing = pack(asked)
    assert_sound(asked, packing)
    assert packing.cost / 1.03 <= lower_bound(asked) <= packing.cost


def test_the_search_finds_what_greedy_misses():
    # Greedy fills nodes to the brim with small pods, which could have ridden with the large ones for nothing.
    asked = problem([[6], [2]], [30, 30], [[8], [10]], [1, 1.01], most=[[9, 1], [9, 9]])
    assert pack(asked).cost <= 30 < pack(asked, effort=0).cost


@pytest.mark.parametrize("seed", [4, 5])
def test_pods_fit_again_on_the_nodes_that_were_bought_for_them(seed):
    asked = services(seed)
    first = pack(asked)
    again = replace(
        asked,
        room=np.vstack([asked.room, asked.room]),
        prices=np.concatenate([asked.prices, asked.prices * 1e-3]),
        most=np.hstack([asked.most, asked.most]),
        limit_weights=np.eye(12)[6:],
        limit_bounds=nodes_by_offer(asked, first),
    )
    second = pack(again)
    assert_sound(again, second)
    assert second.cost <= first.cost * 0.015


@pytest.mark.parametrize("most_nodes", [1000, 30])
def test_pods_that_all_differ_are_packed_within_the_rules(most_nodes):
    clashes = [(shape, shape + 1) for shape in range(0, 500, 30)]
    asked = services(6, shapes=500, replicas=[1], clashes=clashes, limits=[([1] * 6, most_nodes)])
    packing = pack(asked, effort=20)
    assert_sound(asked, packing)
    assert packing.cost <= lower_bound(asked) * 1.1


def test_small_problems_do_not_load_the_solver():
    script = f"""
import runpy, sys
tests = runpy.run_path({__file__!r})
for shapes, replicas in (1, [500]), (4, [3]):
    assert tests["pack"](tests["services"](1, shapes, replicas)).bins
assert "highspy" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
