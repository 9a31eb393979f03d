import json
import re

import msgspec
import pulumi
import pytest

from infra.config import read_stack_config
from reconciler.model import manifests
from reconciler.model.config import ConfigError
from reconciler.model.horizontal import Metric, RatePolicy
from reconciler.model.manifests.vertical import VpaObject, read_vpa
from tests.support.pulumi_mocks import engine_config, run_stack

RUNNING = "cluster: {name: running, existing: true}\n"
STACK = """
workloads:
  shop:
    horizontal:
      minReplicas: 2
      maxReplicas: 20
      cpu: 50%
      lookAhead: false
      metrics:
        - type: External
          external:
            metric: {name: queue, selector: {matchLabels: {queue_name: orders}}}
            target: {type: AverageValue, averageValue: 30}
      behavior: {scaleDown: {policies: [{type: Pods, value: 1, periodSeconds: 60}]}}
    vertical: {maxAllowed: {memory: 4Gi}, skipContainers: [proxy]}
  kube-system/logs:
    kind: DaemonSet
    vertical: {mode: Off}
"""


@pytest.fixture(scope="module")
def stack():
    return run_stack(RUNNING + "autoscaler: {image: example/tidepool}" + STACK)


def test_the_hpa_reads_back_as_it_was_declared(stack):
    declared = stack.one("HorizontalPodAutoscaler")
    hpa = manifests.read(json.loads(re.sub(r"\.0\b", "", json.dumps(declared.inputs))), pytest.fail)
    assert (hpa.workload, hpa.min_replicas, hpa.max_replicas) == ("Deployment/default/shop", 2, 20)
    assert hpa.metrics == (
        Metric(source="External", name="queue", target_type="AverageValue", target=30_000),
        Metric(source="Resource", name="cpu", target_type="Utilization", target=50),
    )
    assert (hpa.behavior.down.policies, hpa.look_ahead) == ((RatePolicy("Pods", 1, 60),), False)
    assert declared["spec"]["metrics"][0]["external"]["metric"]["selector"] == {"matchLabels": {"queue_name": "orders"}}


def test_the_vpa_takes_the_resources_that_the_hpa_leaves(stack):
    shop, logs = (
        read_vpa(msgspec.convert(stack.one("VerticalPodAutoscaler", name).inputs, VpaObject), pytest.fail)
        for name in ("shop", "logs")
    )
    assert (shop.policy("main").resources, shop.policy("main").max_allowed) == (("memory",), {"memory": 4 * 2**30})
    assert (shop.mode, shop.policy("proxy").resources) == ("InPlaceOrRecreate", ())
    assert (logs.target, logs.mode, logs.problem) == ("DaemonSet/kube-system/logs", "Off", "")


def test_a_vpa_waits_for_the_reconciler_that_installs_its_kind(stack):
    assert stack.one("Deployment") in stack.one("VerticalPodAutoscaler", "shop").prerequisites


def hpa(settings):
    return f"{{horizontal: {{maxReplicas: 5, {settings}}}}}"


def pods(target):
    return hpa(f"metrics: [{{type: Pods, pods: {{metric: {{name: hits}}, target: {target}}}}}]")


MISTAKES = [
    ("{}", "shop: scales nothing"),
    ("{namespace: web, vertical: {}}", "shop.namespace: a workload is named by its key"),
    ("{horizontal: {}}", "horizontal.maxReplicas: is required"),
    ("{kind: DaemonSet, horizontal: {maxReplicas: 5}}", "horizontal: a DaemonSet has one pod a node"),
    (hpa("minReplicas: 6"), "horizontal.maxReplicas: is 5; give at least minReplicas, 6"),
    (hpa("minReplicas: 0"), "horizontal.minReplicas: with no pods there is nothing to measure"),
    (hpa("cpu: 50"), "horizontal.cpu: is 50; give a share of the request like 50%"),
    (hpa("cpu: 0%"), "horizontal.cpu: is 0%"),
    (hpa("memory: lots"), "horizontal.memory: 'lots' is not a quantity"),
    (
        hpa("metrics: [{type: Resource, resource: {name: cpu, targetAverageUtilization: 50}}]"),
        "resource.targetAverageUtilization: unknown key",
    ),
    (
        hpa("metrics: [{type: Resource, resource: {name: disk, target: {type: AverageValue, averageValue: 1}}}]"),
        "does not measure 'disk'",
    ),
    (hpa("metrics: [{type: Pods}]"), "metrics[0].pods: is required"),
    (pods("{type: Value, value: 3}"), "pods.target.type: 'Value' is not a choice"),
    (pods("{type: AverageValue, value: 3}"), "pods.target.averageValue: a target of type AverageValue needs this"),
    (hpa("behavior: {scaleup: {}}"), "behavior.scaleup: unknown key; did you mean scaleUp?"),
    (hpa("behavior: {scaleUp: {policies: [{type: Pod, value: 1, periodSeconds: 9}]}}"), "did you mean Pods?"),
    (
        hpa("behavior: {scaleUp: {stabilizationWindowSeconds: 9999}}"),
        "stabilizationWindowSeconds: Expected `int` <= 3600",
    ),
    (hpa("behavior: {scaleUp: {selectPolicy: Disabled}, scaleDown: {selectPolicy: Disabled}}"), "disables both"),
    ("{horizontal: {maxReplicas: 5}, vertical: {resources: [cpu]}}", "vertical: would resize cpu"),
    ("{horizontal: {maxReplicas: 5, cpu: 50%, memory: 70%}, vertical: {}}", "vertical: would resize cpu"),
    ("{horizontal: {maxReplicas: 1}, vertical: {mode: Recreate}}", "vertical.minReplicas: no pod is evicted"),
    ("{vertical: {minAllowed: {cpu: 2}, maxAllowed: {cpu: 500m}}}", "minAllowed.cpu: is above maxAllowed"),
    ("{vertical: {maxAllowed: {mem: 1Gi}}}", "maxAllowed.mem: unknown key; did you mean memory?"),
    ("{vertical: {}}, default/shop: {vertical: {}}", "default/shop: is listed twice"),
]


@pytest.mark.parametrize(("settings", "message"), MISTAKES, ids=[message for _, message in MISTAKES])
def test_what_cannot_work_is_refused_by_name(settings, message):
    with pytest.raises(ConfigError, match=re.escape(message)):
        read_stack_config(engine_config(f"{RUNNING}workloads: {{shop: {settings}}}"))


def test_a_vpa_needs_a_reconciler():
    cluster = (
        "cluster: {name: demo, version: '1.36'}\npools: {system: {instanceTypes: [m6i.large], minSize: 1, maxSize: 2}}"
    )
    with pytest.raises(pulumi.RunError, match=r"workloads\.default/shop\.vertical: nothing would act on it"):
        run_stack(f"{cluster}\nautoscaler: false\nworkloads: {{shop: {{vertical: {{}}}}}}")
