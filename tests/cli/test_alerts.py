import re
from pathlib import Path

import pytest
import yaml

from reconciler.cli.metrics import Metrics
from reconciler.model.plan import Hold, Kept
from tests.support.reports import NO_CAPACITY, group, run, standing

DOCS = Path(__file__).parents[2] / "docs"
RULES = [rule for each in yaml.safe_load((DOCS / "alerts.yaml").read_text())["groups"] for rule in each["rules"]]
PROMQL_WORDS = {"absent", "and", "by", "increase", "max", "max_over_time", "sum", "time", "without"}


@pytest.fixture(scope="module")
def samples():
    metrics = Metrics(max_nodes_total=0, is_leader=lambda: True)
    troubled = {"groups": {"a": standing(backoff=NO_CAPACITY)}, "kept": {"n1": Kept(Hold.STALE_DATA)}}
    metrics.planned(run(known=[group("a")], **troubled))
    return [sample for family in metrics.registry.collect() for sample in family.samples]


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule["alert"])
def test_every_series_and_label_that_an_alert_names_is_served(rule, samples):
    bare = re.sub(r"(by|without) \(.*?\)|\[\w+\]", "", rule["expr"])
    series = [found for found in re.findall(r"([a-z_]+)(?:\{(.*?)\})?", bare) if found[0] not in PROMQL_WORDS]
    quoted = set(re.findall(r"\$labels\.(\w+)", str(rule["annotations"])))
    assert series
    for name, selector in series:
        wanted = set(re.findall(r'(\w+)="(.*?)"', selector))
        found = [sample.labels for sample in samples if sample.name == name and wanted <= set(sample.labels.items())]
        assert found, f"{name}{{{selector}}}"
        assert quoted <= found[0].keys()


def test_the_manual_lists_every_alert():
    listed = re.findall(r"^\| `(Tidepool\w+)`", (DOCS / "monitoring.md").read_text(), re.MULTILINE)
    assert listed == [rule["alert"] for rule in RULES]
