import pytest

from reconciler.cli.explain import find_pod
from reconciler.cli.inherited_flags import inherit
from reconciler.cli.main import BadInput


def test_given_flags_override_and_given_groups_replace():
    running = ["--nodes", "0:5:old", "--expendable-pods-priority-cutoff", "-5", "--max-nodes-total=9", "-v=4"]
    found = inherit(running, ["--nodes=0:5:new", "--max-nodes-total=3"], pytest.fail)
    assert found.options.named_groups == ("0:5:new",)
    assert (found.settings.max_nodes_total, found.settings.expendable_below_priority) == (3, -5)


def test_a_running_flag_that_cannot_be_read_costs_only_itself():
    notes = []
    found = inherit(["--novel", "value", "--max-nodes-total=$(MOST)", "--consolidate"], [], notes.append)
    assert found.settings.consolidate
    assert len(notes) == 2


def test_a_pod_is_found_in_any_namespace_unless_several_have_it():
    keys = ["shop/web", "blog/web", "shop/db"]
    assert [find_pod(name, "", keys) for name in ("db", "pod/db", "blog/web")] == ["shop/db", "shop/db", "blog/web"]
    assert find_pod("web", "shop", keys) == "shop/web"
    with pytest.raises(BadInput, match="choose with -n"):
        find_pod("web", "", keys)
