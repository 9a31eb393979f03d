import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reconciler.core.vertical.admission import admit, reshaped
from reconciler.core.vertical.rulebook import Rulebook
from reconciler.model.changes import Changed
from reconciler.model.pods import Owner, Shape
from reconciler.model.quantities import GIB
from reconciler.model.vertical import Vpa
from reconciler.model.workloads import Quota, StatefulSet
from tests.support.vertical import bounds, container, pod, read_vpa, recommending, vpa


def cpu(millicores):
    return {"cpu": f"{millicores}m"} if millicores else {}


def sized(request, limit, target, *items, **policy):
    before = pod(container("main", cpu(request), cpu(limit))).sizing
    (after,) = admit(before, read_vpa(recommending(vpa("web", **policy), main=cpu(target))), bounds(*items)).containers
    return after.requests.get("cpu"), after.limits.get("cpu")


ONLY = {"controlledValues": "RequestsOnly"}
CASES = {
    "a limit keeps its ratio": (sized(100, 300, 500), (500, 1500)),
    "an absent limit stays absent": (sized(100, 0, 500), (500, None)),
    "a limit with no request stays equal to it": (sized(0, 200, 500), (500, 500)),
    "an absent request is set": (sized(0, 0, 500), (500, None)),
    "RequestsOnly stops at the limit": (sized(100, 300, 500, **ONLY), (300, 300)),
    "a policy newer than the status holds": (sized(100, 0, 500, maxAllowed=cpu(400)), (400, None)),
    "an uncontrolled resource is left alone": (sized(100, 0, 500, controlledResources=["memory"]), (100, None)),
    "the scaled limit fits a LimitRange": (sized(100, 300, 500, {"type": "Container", "max": cpu(900)}), (300, 900)),
    "a LimitRange's minimum holds": (sized(100, 0, 20, {"type": "Container", "min": cpu(50)}), (50, None)),
    "a LimitRange beats the policy, or the pod would be refused": (
        sized(100, 100, 500, {"type": "Container", "max": cpu(200)}, minAllowed=cpu(400)),
        (200, 200),
    ),
    "a fixed limit stays within a LimitRange's ratio": (
        sized(400, 800, 50, {"type": "Container", "maxLimitRequestRatio": {"cpu": "4"}}, **ONLY),
        (200, 800),
    ),
}


@pytest.mark.parametrize(("found", "expected"), CASES.values(), ids=list(CASES))
def test_admission(found, expected):
    assert found == expected


def test_containers_share_a_pods_maximum_in_proportion():
    before = pod(container("a", cpu(100), cpu(100)), container("b", cpu(100), cpu(100))).sizing
    rule = read_vpa(recommending(vpa("web"), a=cpu(3000), b=cpu(1000)))
    after = admit(before, rule, bounds({"type": "Pod", "max": cpu(2000)}))
    assert [one.limits["cpu"] for one in after.containers] == pytest.approx([1500, 500], abs=2)


@pytest.mark.parametrize(("own", "expected"), [({"requests": cpu(200)}, 100), ({}, 500)])
def test_a_pod_with_resources_of_its_own_is_left_alone(own, expected):
    before = pod(container("main", cpu(100)), resources=own).sizing
    assert admit(before, read_vpa(recommending(vpa("web"), main=cpu(500)))).request("cpu") == expected


def test_a_request_in_thousandths_of_a_byte_gives_no_ratio_to_keep():
    before = pod(container("main", {"memory": "100m"}, {"memory": "64Gi"})).sizing
    after = admit(before, read_vpa(recommending(vpa("web"), main={"memory": "1Gi"})))
    assert (after.request("memory"), after.limit("memory")) == (GIB, 64 * GIB)


@pytest.mark.parametrize("scoped", [False, True])
def test_growth_past_a_quota_is_noticed_even_if_the_quota_has_scopes(scoped):
    rulebook, (small, large) = Rulebook(), (pod(container("main", cpu(n))).sizing for n in (100, 500))
    quota = Quota(key="default/q", namespace="default", hard={"requests.cpu": 400}, scoped=scoped)
    rulebook.apply(Changed(Quota, [quota]))
    assert rulebook.breaks_quota("default", small, large)
    assert not rulebook.breaks_quota("default", large, small)


@pytest.mark.parametrize("target", [10, 5000])
def test_the_predicted_shape_is_that_of_the_pod_as_admitted(target):
    starting = [container("proxy", cpu(70), restartPolicy="Always"), container("migrate", cpu(900))]
    rest = {"initContainers": starting, "overhead": cpu(5)}
    before = pod(container("main", cpu(100)), container("other", cpu(30)), **rest)
    after = admit(before.sizing, read_vpa(recommending(vpa("web"), main=cpu(target))))
    assert (
        reshaped(before.shape, after) == pod(container("main", cpu(target)), container("other", cpu(30)), **rest).shape
    )


amounts = st.integers(1, 4000)


@settings(max_examples=150)
@given(
    st.lists(st.tuples(amounts, amounts, amounts), min_size=1, max_size=3),
    amounts,
    amounts,
    st.booleans(),
    st.booleans(),
)
def test_a_pod_that_a_limit_range_allowed_is_still_allowed(sizes, below, above, per_pod, requests_only):
    containers = [container(f"c{n}", cpu(request), cpu(request + more)) for n, (request, more, _) in enumerate(sizes)]
    before = pod(*containers).sizing

    def totals(sizing):
        each = [(one.requests["cpu"], one.limits["cpu"]) for one in sizing.containers]
        assert all(0 < request <= limit for request, limit in each)
        return [tuple(map(sum, zip(*each, strict=True)))] if per_pod else each

    least = max(min(request for request, _ in totals(before)) - below, 1)
    most = max(limit for _, limit in totals(before)) + above
    targets = {f"c{n}": cpu(target) for n, (_, _, target) in enumerate(sizes)}
    rule = read_vpa(recommending(vpa("web", **ONLY if requests_only else {}), **targets))
    after = admit(
        before, rule, bounds({"type": "Pod" if per_pod else "Container", "min": cpu(least), "max": cpu(most)})
    )
    assert all(least <= request and limit <= most for request, limit in totals(after))


def governing(one, *rules, operated=()):
    rulebook = Rulebook()
    rulebook.apply(Changed(Vpa, [read_vpa(rule) for rule in rules]))
    rulebook.apply(Changed(StatefulSet, operated))
    found = rulebook.governing(one.shape, one.owner)
    return found and found.key


def test_a_pod_is_traced_to_its_topmost_controller():
    of_deployment = pod(owner=("ReplicaSet", "web-5d8f"), labels={"pod-template-hash": "5d8f"})
    assert governing(of_deployment, vpa("web")) == "default/web"
    assert governing(of_deployment, vpa("web", namespace="other")) is None
    assert governing(pod(owner=("ReplicaSet", "web-canary")), vpa("web")) is None
    assert governing(pod(owner=("Job", "report-29000001")), vpa("report", kind="CronJob")) == "default/report"
    operated = StatefulSet(key="default/web", uid="", wanted=1, template=Shape(), owner=Owner("Prometheus", "main", ""))
    assert governing(pod(), vpa("main", kind="Prometheus"), operated=[operated]) == "default/main"


def test_tidepools_own_pods_and_pods_with_no_controller_have_no_vpa():
    rule = vpa("web", kind="StatefulSet")
    assert governing(pod(), rule)
    assert not governing(pod(labels={"app.kubernetes.io/name": "tidepool"}), rule)
    assert not governing(pod(owner=None), rule)


def test_of_vpas_of_one_age_the_first_by_name_wins_unless_it_is_off():
    a, b, c = (
        vpa(name, mode, target="web", kind="StatefulSet")
        for name, mode in zip("abc", ("Off", "Initial", "Auto"), strict=True)
    )
    assert governing(pod(), a, b, c) == governing(pod(), c, b, a) == "default/b"


@pytest.mark.parametrize(
    ("manifest", "problem"),
    [
        (vpa("w", minAllowed=cpu(900), maxAllowed=cpu(100)), "containerPolicies[0]: minAllowed cpu (900m) is above"),
        (vpa("w", maxAllowed={"memory": "4 GB"}), "'4 GB' is not a quantity of memory"),
        (vpa("w", update={"minReplicas": 0}), "minReplicas is 0"),
        (vpa("w", containerName=""), "containerName is required"),
        (vpa("w", "Sometimes"), "updateMode"),
        (vpa("w", kind=""), "targetRef needs a kind"),
    ],
)
def test_a_vpa_at_fault_does_nothing_and_says_why(manifest, problem):
    found = read_vpa(manifest)
    assert (found.mode, problem in found.problem) == ("Off", True), found.problem
