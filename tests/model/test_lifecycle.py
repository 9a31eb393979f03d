import pytest

from reconciler.model.lifecycle import RETIRING_TAG, Report, parse_report
from reconciler.model.tags import read_tags


@pytest.mark.parametrize("obstacle", ["", "node-1: disruption budget shop/web does not let shop/web-1 go yet"])
def test_a_report_is_read_back(obstacle):
    report = Report(at=1798880400, nodes=3, pods=12, obstacle=obstacle)
    assert parse_report(str(report)) == report


def test_a_report_fits_a_tag():
    text = str(Report(at=1, nodes=1, pods=1, obstacle="a, 'b'\n" + "c" * 300))
    assert (len(text), text[:11]) == (256, "1 1 1 a bcc")


def test_other_text_is_no_report():
    assert parse_report("soon") is None


def test_a_group_whose_retiring_tag_is_misspelt_is_left_alone():
    reading = read_tags("web", {RETIRING_TAG: "detatch"})
    assert reading.policy.retiring is None
    assert "detach" in reading.unusable
