import json
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reconciler.kube.lists import read_list
from reconciler.model.manifests import PODS

LOOKS_LIKE_A_GAP = ',{"metadata":{'


def pod(number, **more):
    return {"metadata": {"name": f"p{number}", "annotations": {"note": LOOKS_LIKE_A_GAP}}} | more


def listed(items):
    return json.dumps({"metadata": {"resourceVersion": "7"}, "items": items}, separators=",:").encode()


def blocks(text, size):
    return (text[start : start + size] for start in range(0, len(text), size))


ODDITIES = st.sampled_from([{}, {"nested": [pod(0), pod(0)]}, {"spec": {"containers": 3}}])


@given(st.lists(ODDITIES, max_size=6), st.integers(1, 400))
def test_a_list_reads_the_same_however_it_arrives(oddities, size):
    values, version = read_list(PODS, blocks(listed([pod(n, **odd) for n, odd in enumerate(oddities)]), size))
    assert [(value.name, bool(value.shape.unmodelled)) for value in values] == [
        (f"p{n}", "spec" in odd) for n, odd in enumerate(oddities)
    ]
    assert version == "7"


def test_a_list_cut_short_anywhere_is_an_error():
    text = listed([pod(1), pod(2), pod(3)])
    for length in range(len(text)):
        with pytest.raises(ValueError, match=r"truncated|malformed"):
            read_list(PODS, blocks(text[:length], 50))


def test_a_long_list_is_never_all_in_memory():
    text = listed([pod(n, padding="x" * 10_000) for n in range(500)])
    tracemalloc.start()
    try:
        values, _ = read_list(PODS, blocks(text, 2**16))
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert len(values) == 500
    assert peak_bytes < len(text) / 4
