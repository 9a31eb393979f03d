import subprocess
import sys

import pytest

from reconciler.aws.discovery import parse_discovery


def names(groups):
    return [group.name for group in groups]


@pytest.mark.parametrize(
    ("auto_discovery", "nodes", "complaint"),
    [
        ([], [], "no groups to manage"),
        (["tag=a"], [], "write asg:tag=KEY"),
        (["asg:tag="], [], "write asg:tag=KEY"),
        (["asg:tag=a,,b"], [], "'asg:tag=a,,b'"),
        ([], ["web"], "write MIN:MAX:NAME"),
        ([], ["-1:2:web"], "write MIN:MAX:NAME"),
        ([], ["3:2:web"], "minimum is above the maximum"),
    ],
)
def test_a_bad_flag_says_how_to_write_it(auto_discovery, nodes, complaint):
    with pytest.raises(ValueError, match=complaint):
        parse_discovery(auto_discovery, nodes)


def test_flags_are_read_without_importing_boto3():
    code = "import sys, reconciler.aws.discovery; sys.exit('botocore' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize("flags", [["asg:tag=ours,cluster=a=b"], ["asg:tag=ours", "asg:tag=cluster=a=b"]])
def test_a_group_needs_every_tag(aws, flags):
    aws.add("both", tags={"cluster": "a=b"})
    aws.add("other-value", tags={"cluster": "c"})
    aws.add("one-tag")
    assert names(aws.port(flags).groups()) == ["both"]


def test_named_groups_join_tagged_ones_and_no_flag_widens_their_bounds(aws, caplog):
    aws.add("tagged")
    aws.add("narrowed", min_size=1, desired=2).tags.clear()
    aws.add("widened", min_size=1, desired=2)
    port = aws.port(nodes=["2:5:narrowed", "0:99:widened", "0:1:misspelt"])
    port.groups()
    bounds = [(group.name, group.min_size, group.max_size) for group in port.groups()]
    assert bounds == [("narrowed", 2, 5), ("tagged", 0, 10), ("widened", 1, 10)]
    assert caplog.messages == ["--nodes names misspelt, but us-east-1 has no such group"]


def test_with_names_alone_no_other_group_is_found(aws):
    aws.add("named")
    aws.add("other")
    assert names(aws.port([], ["0:3:named"]).groups()) == ["named"]


def test_asking_by_name_never_returns_a_group_that_is_not_ours(aws):
    aws.add("mine")
    aws.add("also-mine")
    aws.add("theirs").tags.clear()
    port = aws.port()
    assert names(port.groups(["mine", "theirs", "gone"])) == ["mine"]
    assert port.groups([]) == []


def test_tags_that_match_nothing_are_reported(aws, caplog):
    assert aws.port(["asg:tag=a,b=c"]).groups() == []
    assert caplog.messages == ["No group in us-east-1 has the tags a,b=c"]


def test_groups_beyond_one_page_are_all_read(aws):
    shared = aws.add("000").source(1)
    expected = ["000", *(aws.add(f"{n:03}", described=shared).name for n in range(1, 130))]
    port = aws.port()
    assert names(port.groups()) == names(port.groups(expected)) == expected
    assert aws.cloud.calls["DescribeLaunchTemplateVersions"] == 1
