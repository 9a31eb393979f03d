"""Properties of the index and of the scratch copy, over generated clusters."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from reconciler.core.layout import Layout
from reconciler.core.state import ClusterState
from reconciler.model.changes import Changed
from reconciler.model.frozen import FrozenMap
from reconciler.model.names import CPU, HOSTNAME, PODS, ZONE
from reconciler.model.nodes import Node
from reconciler.model.pods import AffinityTerm, HostPort, Pod, Shape, Spread
from reconciler.model.selectors import selector_of

NAMES = [f"node-{n}" for n in range(5)]

labels = st.sampled_from([FrozenMap(app=app) for app in "ab"])
rule = {"topology_key": st.sampled_from([ZONE, HOSTNAME]), "selector": labels.map(selector_of)}
terms = st.lists(st.builds(AffinityTerm, namespaces=st.just(("default",)), **rule), max_size=1).map(tuple)
shapes = st.builds(
    Shape,
    labels=labels,
    requests=st.integers(1, 4).map(lambda cpu: FrozenMap({CPU: cpu, PODS: 1})),
    host_ports=st.sampled_from([(), (), (HostPort(80),)]),
    spreads=st.lists(st.builds(Spread, max_skew=st.integers(1, 2), **rule), max_size=2).map(tuple),
    affinity=st.just(()) | terms,
    anti_affinity=terms,
)


def node(name, zone, cpu):
    return Node(name=name, labels={HOSTNAME: name, ZONE: zone}, allocatable={CPU: cpu, PODS: 9})


nodes = st.builds(node, st.sampled_from(NAMES), st.sampled_from("xyz"), st.integers(2, 12))
pods = st.builds(Pod, key=st.sampled_from("pqrstu"), uid=st.just(""), shape=shapes, node_name=st.sampled_from(NAMES))
changes = st.lists(st.tuples(nodes | pods, st.sampled_from([True, True, True, False])), min_size=4, max_size=16)


def state_after(changes):
    state = ClusterState()
    for value, present in changes:
        state.apply(Changed(type(value), [value]) if present else Changed(type(value), removed=[value.key]))
    return state


def holding(*values):
    return state_after((value, True) for value in values)


@settings(max_examples=60)
@given(changes, shapes)
def test_an_index_kept_event_by_event_equals_one_built_afresh(changes, shape):
    kept = state_after(changes)
    fresh = holding(*kept.all(Node).values(), *kept.all(Pod).values())
    assert sorted(Layout(kept).fitting_nodes(shape)) == sorted(Layout(fresh).fitting_nodes(shape))
    assert kept.table.rows.keys() == fresh.table.rows.keys()
    assert kept.table.census.holders.keys() == fresh.table.census.holders.keys()


@settings(max_examples=60)
@given(changes, st.lists(shapes, min_size=2, max_size=5))
def test_booking_a_pod_on_the_scratch_copy_equals_binding_it(changes, newcomers):
    layout, bound = Layout(state_after(changes)), state_after(changes)
    for n, shape in enumerate(newcomers):
        assert layout.fitting_nodes(shape) == Layout(bound).fitting_nodes(shape)
        if name := layout.schedule(shape):
            bound.apply(Changed(Pod, [Pod(key=f"new-{n}", uid="", shape=shape, node_name=name)]))


def can_bind_one_by_one(layout, shape, booked, dead_ends):
    if not any(booked.values()):
        return True
    if (state := tuple(booked.values())) not in dead_ends:
        dead_ends.add(state)
        for row in [row for row in layout.fitting_rows(shape).tolist() if booked.get(row)]:
            layout.place(shape, row)
            if can_bind_one_by_one(layout, shape, booked | {row: booked[row] - 1}, dead_ends):
                return True
            layout.place(shape, row, -1)
    return False


@settings(max_examples=100)
@given(changes, shapes, st.integers(1, 8))
def test_pods_booked_together_could_each_pass_the_filters_and_no_more_could(changes, shape, count):
    state = state_after(changes)
    layout = Layout(state)
    booked = layout.fill(shape, count, np.flatnonzero(layout.accepts))
    assert can_bind_one_by_one(Layout(state), shape, booked, set())
    assert sum(booked.values()) == count or not layout.fitting_nodes(shape)
