import re
from pathlib import Path

import reconciler.aws
from reconciler.model.lifecycle import HOOK_NAME, Report
from reconciler.model.permissions import (
    CHECK_ACTIONS,
    GROUP_ACTIONS,
    OPERATOR_ACTIONS,
    QUEUE_ACTIONS,
    READ_ACTIONS,
    REPORT_ACTIONS,
)
from tests.support.aws.waiting import eventually


def test_the_table_lists_every_call_that_the_port_makes_and_no_other(aws):
    aws.cloud.instance_types["m99.large"] = aws.cloud.instance_types["m6i.large"] | {"InstanceType": "m99.large"}
    aws.cloud.node_groups["apps"] = {}
    aws.add("web", spot=True, hook=HOOK_NAME, tags={"eks:cluster-name": "demo", "eks:nodegroup-name": "apps"})
    aws.add("old", "m99.large", launch_configuration=True)
    port = aws.port()

    port.groups()
    port.launch_failure("web", since=0)
    eventually(lambda: "ec2:DescribeSpotPriceHistory" in aws.server.actions)
    assert aws.server.actions == set(READ_ACTIONS)

    aws.server.actions.clear()
    ((instance_id, _),) = port.launch("web", 1, "token").instances
    port.set_desired("web", 2)
    port.protect("web", [instance_id], protected=True)
    port.terminate(instance_id, decrement=True)
    assert [instance.held for instance in port.groups(["web"])[0].instances] == [True]
    port.let_go("web", instance_id)
    port.report("web", Report(at=0, nodes=0, pods=0))
    assert aws.server.actions - set(READ_ACTIONS) == {*GROUP_ACTIONS, *REPORT_ACTIONS}


def test_the_source_names_no_action_that_the_table_lacks():
    source = "".join(path.read_text() for path in Path(reconciler.aws.__file__).parent.glob("*.py"))
    listed = {*READ_ACTIONS, *GROUP_ACTIONS, *REPORT_ACTIONS, *QUEUE_ACTIONS, *OPERATOR_ACTIONS, *CHECK_ACTIONS}
    assert set(re.findall(r'"([a-z0-9]+:[A-Z]\w+)"', source)) == listed
