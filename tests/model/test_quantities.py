import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from kubernetes.utils import parse_quantity

from reconciler.model.groups import Allowance
from reconciler.model.quantities import format_amount, format_duration, parse_allowance, parse_amount, parse_duration


@pytest.mark.parametrize(
    ("resource", "quantity", "amount"),
    [
        ("cpu", "1.1", 1100),
        ("cpu", 0.1, 100),
        ("cpu", ".5", 500),
        ("cpu", "1n", 1),
        ("cpu", "+2.", 2000),
        ("memory", "1.5Gi", 1_610_612_736),
        ("memory", "129e6", 129_000_000),
        ("memory", "1E", 10**18),
        ("memory", "1E3", 1000),
        ("memory", "1500m", 2),
        ("memory", "99Ei", 2**63 - 1),
        ("nvidia.com/gpu", 2, 2),
    ],
)
def test_every_spelling_of_a_quantity_is_read_and_rounded_up(resource, quantity, amount):
    assert parse_amount(resource, quantity) == amount


@given(st.decimals(0, 999, places=3), st.sampled_from(["n", "u", "m", "", "k", "M", "G", "T", "Ki", "Mi", "Gi", "Ti"]))
def test_quantities_agree_with_the_kubernetes_client(number, suffix):
    assert 0 <= parse_amount("cpu", f"{number}{suffix}") - parse_quantity(f"{number}{suffix}") * 1000 < 1


@pytest.mark.parametrize("quantity", ["", "1GB", "1gi", "1K", "Mi", "1 Gi", "-1", "1e99999999", "nan", True])
def test_a_bad_quantity_is_named(quantity):
    with pytest.raises(ValueError, match=re.escape(repr(quantity))):
        parse_amount("memory", quantity)


@pytest.mark.parametrize(
    ("resource", "text"), [("cpu", "1500m"), ("cpu", "4"), ("memory", "7.2Gi"), ("memory", "512Mi"), ("pods", "2048")]
)
def test_amounts_are_written_as_people_write_them(resource, text):
    assert format_amount(resource, parse_amount(resource, text)) == text


@pytest.mark.parametrize(("text", "seconds"), [("0", 0), ("90s", 90), ("1h30m", 5400), ("1.5h", 5400), ("250ms", 0.25)])
def test_go_durations_are_read(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "10", "1d", "10 m", "-5s", "m", 600])
def test_a_bad_duration_is_named(text):
    with pytest.raises(ValueError, match=re.escape(repr(text))):
        parse_duration(text)


@given(st.integers(0, 10**10))
def test_a_written_duration_reads_back(milliseconds):
    assert round(parse_duration(format_duration(milliseconds / 1000)) * 1000) == milliseconds


def test_an_allowance_is_a_count_or_a_percentage():
    assert (parse_allowance("3"), parse_allowance("20%")) == (Allowance(3), Allowance(20, percent=True))


@pytest.mark.parametrize("text", ["101%", "-1", "0.2", "%"])
def test_a_bad_allowance_is_named(text):
    with pytest.raises(ValueError, match=re.escape(repr(text))):
        parse_allowance(text)
