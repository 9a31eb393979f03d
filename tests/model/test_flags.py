import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reconciler.model.flag_table import FLAGS_BY_TOPIC
from reconciler.model.flags import FLAGS, IGNORED, FlagError, default_of, parse_command_line, settings_from
from reconciler.model.groups import Allowance
from reconciler.model.options import Options
from reconciler.model.settings import Settings

MANUAL = (Path(__file__).parents[2] / "docs/flags.md").read_text()
TABLE = [flag for flags in FLAGS_BY_TOPIC.values() for flag in flags]


def parse(line):
    return parse_command_line(line.split())


SPELLINGS = [
    ("--scale-down-unneeded-time=1h30m", Settings(unneeded_seconds=5400)),
    ("--scale-down-unneeded-time 90s", Settings(unneeded_seconds=90)),
    ("--scale_down_unneeded_time=0", Settings(unneeded_seconds=0)),
    ("--consolidate", Settings(consolidate=True)),
    ("--steer=false --consolidate=T", Settings(steer=False, consolidate=True)),
    ("--expendable-pods-priority-cutoff -1", Settings(expendable_below_priority=-1)),
    ("--max-nodes-total=3 --max-nodes-total=5", Settings(max_nodes_total=5)),
    ("--max-empty-bulk-delete=30", Settings(max_removals=30)),
    ("--ignore-taint=a --startup-taint b", Settings(startup_taints=("a", "b"))),
    ("--allowed-scheduler-names=a,b --allowed-scheduler-names=c", Settings(schedulers=("a", "b", "c"))),
    ("--expander=priority,least-waste", Settings(expanders=("priority", "least-waste"))),
    ("--cores-total=8:64", Settings(cores_total=(8, 64))),
    ("--gpu-total=t4:0:4 --gpu-total a10g:1:2", Settings(gpu_totals=(("t4", 0, 4), ("a10g", 1, 2)))),
    ("--disruption-budget=5", Settings(disruption_budget=Allowance(5))),
]


@pytest.mark.parametrize(("line", "expected"), SPELLINGS, ids=[line for line, _ in SPELLINGS])
def test_go_syntax_is_read(line, expected):
    assert parse(line).settings == expected


@pytest.mark.parametrize("line", ["-v=4", "--v=4", "-v 4", "--v 4", "-v4"])
def test_verbosity_has_every_spelling(line):
    assert parse(line).options.verbosity == 4


@pytest.mark.parametrize(("text", "address"), [(":80", ("", 80)), ("[::1]:80", ("::1", 80)), ("a:0", ("a", 0))])
def test_an_address_may_leave_out_its_host(text, address):
    assert parse(f"--address={text}").options.address == address


def test_zero_lifts_the_limit_on_one_scale_up():
    assert parse("--max-nodes-per-scaleup=0").settings.max_nodes_per_scale_up > 100_000


def test_a_usual_manifest_is_accepted_and_what_is_not_acted_on_is_named_once():
    configuration = parse(
        "--v=4 --stderrthreshold info --cloud-provider=aws --skip-nodes-with-local-storage=false --logtostderr "
        "--node-group-auto-discovery=asg:tag=a=b,c --nodes=1:9:web --nodes 0:3:batch --balancing-label=a "
        "--balancing-label=b --node-autoprovisioning-enabled=false --balance-similar-node-groups"
    )
    assert configuration.settings == Settings(keep_local_storage=False)
    assert configuration.options == Options(
        verbosity=4, auto_discovery=("asg:tag=a=b,c",), named_groups=("1:9:web", "0:3:batch")
    )
    assert configuration.ignored == (
        "stderrthreshold",
        "logtostderr",
        "balancing-label",
        "node-autoprovisioning-enabled",
        "balance-similar-node-groups",
    )


MISTAKES = {
    "--scale-down-uneeded-time=5m": "did you mean --scale-down-unneeded-time?",
    "--zzzzzzzz": "--help",
    "--scan-interval=10": "--scan-interval must be a duration",
    "--scan-interval=0s": "above zero",
    "--scan-interval": "needs a value",
    "--kubeconfig --steer": "--kubeconfig needs a value",
    "--leader-elect false": "write --leader-elect=false",
    "--steer=no": "true or false",
    "--scale-down-utilization-threshold=50": "from 0 to 1",
    "--scale-down-utilization-threshold=nan": "from 0 to 1",
    "--max-nodes-total=-1": "0 or more",
    "--cores-total=9:1": "MIN <= MAX",
    "--expander=price,grpc": "least-waste",
    "--disruption-budget=120%": "percentage",
    "--cloud-provider=gce": "must be aws",
    "--address=8085": "HOST:PORT",
    "--address=:99999": "HOST:PORT",
    "--namespace=": "a name",
    "--leader-elect-renew-deadline=15s": "shorter than --leader-elect-lease-duration",
    "--scan-interval=10m": "--max-inactivity",
}


@pytest.mark.parametrize(("line", "advice"), MISTAKES.items(), ids=list(MISTAKES))
def test_a_mistake_is_told_with_its_fix(line, advice):
    with pytest.raises(FlagError, match=re.escape(advice)):
        parse(line)


def test_a_flag_and_its_value_in_one_yaml_item_are_told_apart():
    with pytest.raises(FlagError, match="write --expander=VALUE"):
        parse_command_line(["--expander price"])


def test_a_mapping_takes_values_as_yaml_gives_them():
    values = {"steer": False, "max-nodes-total": 5.0, "expander": ["priority", "price"], "status-taint": ["a", "b"]}
    assert settings_from(values) == Settings(
        steer=False, max_nodes_total=5, expanders=("priority", "price"), status_taints=("a", "b")
    )


@pytest.mark.parametrize("value", [None, {"a": 1}, [[1]], [1, 2], [], 1.5, True])
def test_a_mapping_with_a_wrong_value_names_the_flag(value):
    with pytest.raises(FlagError, match="--max-nodes-total"):
        settings_from({"max-nodes-total": value})


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.sampled_from(sorted(FLAGS)), st.text() | st.text("0123456789.:-%smh,e\n"))
def test_any_value_is_either_read_or_refused_in_one_line(name, text):
    try:
        configuration = parse_command_line([f"--{name}={text}"])
    except FlagError as error:
        message = str(error)
    else:
        assert configuration.ignored == ()
        return
    assert f"--{name}" in message
    assert "\n" not in message


def test_every_setting_has_one_flag():
    assert sorted(flag.field for flag in TABLE) == sorted(Settings.__struct_fields__ + Options.__struct_fields__)
    assert not FLAGS.keys() & IGNORED.keys()


def test_writing_out_every_default_changes_nothing():
    assert parse_command_line([f"--{flag.name}={default_of(flag)}" for flag in TABLE if default_of(flag)]) == parse("")


def test_the_manual_gives_every_flag_with_its_default_and_meaning():
    def row(flag):
        names = ", ".join(f"`{'-' if len(name) == 1 else '--'}{name}`" for name in (flag.name, *flag.aliases))
        default = f"`{default_of(flag)}`" if default_of(flag) else ""
        return f"| {names} | {default} | {flag.help}{' Repeatable.' if flag.type.repeatable else ''} |"

    tables = MANUAL.partition("## Accepted, but not acted on")[0]
    assert [line for line in tables.splitlines() if line.startswith("| `-")] == [row(flag) for flag in TABLE]


def test_the_manual_calls_a_flag_not_acted_on_only_if_it_is():
    named = re.findall(r"^\| `--([a-z-]+)", MANUAL.partition("## Accepted, but not acted on")[2], re.MULTILINE)
    assert named
    assert set(named) <= IGNORED.keys()
