import pytest
from hypothesis import given
from hypothesis import strategies as st

from reconciler.model import names
from reconciler.model.manifests import read, read_template
from reconciler.model.pods import AffinityTerm, Handling, HostPort, Owner, Spread
from reconciler.model.selectors import NOTHING, Requirement

AUTOSCALER = "cluster-autoscaler.kubernetes.io/"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
DAEMON = {"ownerReferences": [{"kind": "DaemonSet", "name": "logs", "uid": "u", "controller": True}]}


def pod(metadata=None, status=None, warn=pytest.fail, **spec):
    manifest = {"kind": "Pod", "metadata": {"name": "web"} | (metadata or {}), "spec": spec, "status": status}
    return read(manifest, warn)


def asks(cpu, name="main", **more):
    return {"name": name, "resources": {"requests": {"cpu": cpu}}} | more


def sidecar(cpu, **more):
    return asks(cpu, restartPolicy="Always", **more)


def one_of(key, *values):
    return Requirement(key, "In", values)


def on_nodes(*terms):
    return {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": list(terms)}}}


def named(node):
    return {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}


MILLICORES = {
    "containers add up": ({"containers": [asks("250m"), asks(1), asks(0.5)]}, 1750),
    "a limit with no request is the request": ({"containers": [{"resources": {"limits": {"cpu": 2}}}]}, 2000),
    "a request of zero beats a limit": (
        {"containers": [asks(1), {"resources": {"requests": {"cpu": 0}, "limits": {"cpu": 2}}}]},
        1000,
    ),
    "a large init container decides": ({"containers": [asks(1)], "initContainers": [asks(3), asks(2)]}, 3000),
    "a sidecar runs beside the containers": ({"containers": [asks(1)], "initContainers": [sidecar(2)]}, 3000),
    "an init container runs beside earlier sidecars only": (
        {"containers": [asks(1)], "initContainers": [sidecar(1), asks(5), sidecar(2)]},
        6000,
    ),
    "a pod-level request replaces the sum": ({"containers": [asks(1)], "resources": {"requests": {"cpu": 4}}}, 4000),
    "a pod-level limit stands in when nobody asks": ({"containers": [{}], "resources": {"limits": {"cpu": 4}}}, 4000),
    "a pod-level limit yields to containers": ({"containers": [asks(1)], "resources": {"limits": {"cpu": 4}}}, 1000),
    "overhead comes last": ({"resources": {"requests": {"cpu": 4}}, "overhead": {"cpu": "100m"}}, 4100),
}


@pytest.mark.parametrize(("spec", "millicores"), MILLICORES.values(), ids=list(MILLICORES))
def test_requests_are_counted_as_the_scheduler_counts_them(spec, millicores):
    assert pod(**spec).shape.requests == {"cpu": millicores, "pods": 1}


@pytest.mark.parametrize(
    ("asked", "granted", "actual", "reason", "millicores"),
    [(3, 1, 1, "Deferred", 3000), (1, 2, 1, "", 2000), (1, 1, 4, "", 4000), (64, 1, 2, "Infeasible", 2000)],
)
def test_a_resizing_container_holds_its_largest_feasible_size(asked, granted, actual, reason, millicores):
    status = {
        "conditions": [{"type": "PodResizePending", "status": "True", "reason": reason}],
        "containerStatuses": [asks(actual, allocatedResources={"cpu": granted})],
    }
    assert pod(status=status, containers=[asks(asked)]).shape.requests["cpu"] == millicores


@given(st.lists(st.tuples(st.integers(0, 9), st.booleans()), max_size=5), st.lists(st.integers(0, 9), max_size=3))
def test_the_request_is_the_peak_of_starting_the_containers_in_order(inits, containers):
    running, peak = 0, 0
    for cores, stays in inits:
        peak = max(peak, running + cores)
        running += cores * stays
    shape = pod(
        initContainers=[sidecar(cores) if stays else asks(cores) for cores, stays in inits],
        containers=[asks(cores) for cores in containers],
    ).shape
    assert shape.requests.get("cpu", 0) == 1000 * max(peak, running + sum(containers))
    assert all(shape.requests.values())


def test_host_ports_come_from_containers_and_sidecars_but_not_init_containers():
    shape = pod(
        containers=[{"ports": [{"containerPort": 80}, {"hostPort": 53, "protocol": "UDP", "hostIP": "127.0.0.2"}]}],
        initContainers=[sidecar(1, ports=[{"hostPort": 90}]), asks(1, ports=[{"hostPort": 91}])],
    ).shape
    assert shape.host_ports == (HostPort(53, "UDP", "127.0.0.2"), HostPort(90))


def test_on_the_host_network_every_port_is_a_host_port():
    assert pod(hostNetwork=True, containers=[{"ports": [{"containerPort": 80}]}]).shape.host_ports == (HostPort(80),)


def test_the_node_selector_is_part_of_every_term():
    affinity = on_nodes(named("a"), {"matchExpressions": [{"key": "gpu", "operator": "Exists"}]}, {})
    assert pod(nodeSelector={"os": "linux"}, affinity=affinity).shape.node_terms == (
        (one_of(names.NODE_NAME, "a"), one_of("os", "linux")),
        (Requirement("gpu", "Exists"), one_of("os", "linux")),
    )


@pytest.mark.parametrize("terms", [[], [{}]])
def test_an_empty_node_affinity_matches_nothing(terms):
    assert pod(affinity=on_nodes(*terms)).shape.node_terms == (NOTHING,)


def repelled_by(**term):
    affinity = {"podAntiAffinity": {REQUIRED: [{"topologyKey": "zone"} | term]}}
    return pod({"labels": {"hash": "1", "team": "a"}}, affinity=affinity).shape.anti_affinity[0]


def test_label_keys_narrow_an_affinity_term_to_the_pods_own_values():
    assert repelled_by(labelSelector={}, matchLabelKeys=["hash", "absent"], mismatchLabelKeys=["team"]) == AffinityTerm(
        topology_key="zone",
        selector=(one_of("hash", "1"), Requirement("team", "NotIn", ("a",))),
        namespaces=("default",),
    )


def test_a_key_that_the_api_server_merged_keeps_the_value_it_had_then():
    merged = {"matchExpressions": [{"key": "hash", "operator": "In", "values": ["0"]}]}
    assert repelled_by(labelSelector=merged, matchLabelKeys=["hash"]).selector == (one_of("hash", "0"),)


def test_a_term_with_no_selector_matches_nothing_and_an_empty_namespace_selector_everything():
    term = repelled_by(matchLabelKeys=["hash"], namespaceSelector={})
    assert (term.selector, term.namespaces, term.namespace_selector) == (NOTHING, (), ())


def test_only_hard_spreads_count():
    hard = {"topologyKey": "zone", "maxSkew": 2, "minDomains": 3, "labelSelector": {}, "matchLabelKeys": ["app"]}
    policies = {"nodeAffinityPolicy": "Ignore", "nodeTaintsPolicy": "Honor"}
    soft = {"topologyKey": "rack", "whenUnsatisfiable": "ScheduleAnyway"}
    assert pod({"labels": {"app": "web"}}, topologySpreadConstraints=[hard | policies, soft]).shape.spreads == (
        Spread(
            topology_key="zone",
            selector=(one_of("app", "web"),),
            max_skew=2,
            min_domains=3,
            honors_node_affinity=False,
            honors_taints=True,
        ),
    )


def test_an_ephemeral_volume_is_a_claim_named_for_the_pod():
    volumes = [{"name": "a", "persistentVolumeClaim": {"claimName": "db"}}, {"name": "tmp", "ephemeral": {}}]
    assert pod({"namespace": "shop"}, volumes=volumes).shape.claims == ("shop/db", "shop/web-tmp")


@pytest.mark.parametrize(
    ("spec", "named_as"),
    [
        ({"resourceClaims": [{"name": "gpu"}]}, "resource claims"),
        ({"volumes": [{"name": "a", "awsElasticBlockStore": {"volumeID": "vol-1"}}]}, "disk"),
        ({"tolerations": [{"key": "sla", "operator": "Gt", "value": "9"}]}, "Gt"),
    ],
)
def test_a_constraint_beyond_the_model_is_named(spec, named_as):
    assert named_as in pod(**spec).shape.unmodelled


def test_siblings_share_their_shape_handling_and_owner():
    first, second = (
        pod(
            DAEMON | {"name": f"logs-{node}"},
            nodeName=node,
            affinity=on_nodes(named(node)),
            volumes=[{"name": f"kube-api-access-{node}", "projected": {}}],
        )
        for node in "ab"
    )
    assert first.shape is second.shape
    assert first.handling is second.handling
    assert first.owner is second.owner
    assert (first.shape.daemon, first.owner) == (True, Owner("DaemonSet", "logs", "u"))


def test_a_pending_daemon_pod_keeps_the_affinity_that_names_its_node():
    assert pod(DAEMON, affinity=on_nodes(named("a"))).shape.node_terms == ((one_of(names.NODE_NAME, "a"),),)


def test_a_template_gives_the_shape_and_handling_of_its_pods():
    metadata = {"labels": {"app": "web"}, "annotations": {AUTOSCALER + "safe-to-evict": "true"}}
    spec = {"containers": [asks(1)], "priorityClassName": "system-node-critical"}
    made = pod(metadata | {"namespace": "shop"}, **spec, priority=2_000_001_000, nodeName="a")
    assert read_template({"metadata": metadata, "spec": spec}, "shop") == (made.shape, made.handling)


def test_a_malformed_template_is_an_error_that_names_the_field():
    with pytest.raises(ValueError, match=r"spec\.containers"):
        read_template({"spec": {"containers": "web"}}, "shop")


def test_the_status_says_where_a_pod_stands():
    refused = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
    waiting = pod({"creationTimestamp": "1970-01-01T00:01:00Z"}, {"conditions": [refused], "nominatedNodeName": "a"})
    assert (waiting.unschedulable, waiting.started, waiting.nominated_node, waiting.created_at) == (
        True,
        False,
        "a",
        60,
    )
    running = pod(status={"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}, nodeName="a")
    assert (running.unschedulable, running.started, running.ready) == (False, True, True)
    assert pod({"deletionTimestamp": "2027-01-01T00:00:00Z"}).shape.terminating
    assert pod(status={"phase": "Succeeded"}) is None


DISK = {"volumes": [{"name": "a", "emptyDir": {}}, {"name": "b", "hostPath": {"path": "/b"}}]}
HANDLINGS = [
    ({AUTOSCALER + "safe-to-evict": "on-completion"}, {}, Handling(safe_to_evict="on-completion")),
    (
        {AUTOSCALER + "safe-to-evict": "true", "karpenter.sh/do-not-disrupt": "true"},
        {},
        Handling(safe_to_evict="false"),
    ),
    ({"karpenter.sh/do-not-disrupt": "false"}, {}, Handling()),
    ({AUTOSCALER + "pod-scale-up-delay": "1m30s"}, {}, Handling(scale_up_delay_seconds=90)),
    ({AUTOSCALER + "enable-ds-eviction": "true"}, {}, Handling(evict_daemon=True)),
    ({AUTOSCALER + "enable-ds-eviction": "true", "kubernetes.io/config.mirror": ""}, {}, Handling(evict_daemon=False)),
    ({AUTOSCALER + "safe-to-evict-local-volumes": "a"}, DISK, Handling(local_storage=True)),
    ({AUTOSCALER + "safe-to-evict-local-volumes": "b"}, DISK, Handling(local_storage=True)),
    ({AUTOSCALER + "safe-to-evict-local-volumes": "a, b"}, DISK, Handling()),
    ({}, {"volumes": [{"name": "a", "emptyDir": {"medium": "Memory"}}]}, Handling()),
    (
        {},
        {"schedulerName": "batch", "schedulingGates": [{"name": "quota"}], "terminationGracePeriodSeconds": 0},
        Handling(scheduler="batch", gated=True, grace_seconds=0),
    ),
]


@pytest.mark.parametrize(("annotations", "spec", "handling"), HANDLINGS)
def test_annotations_and_spec_decide_the_handling(annotations, spec, handling):
    assert pod({"annotations": annotations}, **spec).handling == handling


@pytest.mark.parametrize("annotation", [AUTOSCALER + "daemonset-pod", "kubernetes.io/config.mirror"])
def test_an_annotation_can_make_a_pod_a_daemon(annotation):
    assert pod({"annotations": {annotation: "true"}}).shape.daemon


@pytest.mark.parametrize(
    ("annotation", "handling"),
    [
        (AUTOSCALER + "safe-to-evict", Handling(safe_to_evict="false")),
        ("karpenter.sh/do-not-disrupt", Handling(safe_to_evict="false")),
        (AUTOSCALER + "enable-ds-eviction", Handling(evict_daemon=False)),
        (AUTOSCALER + "pod-scale-up-delay", Handling()),
        (AUTOSCALER + "daemonset-pod", Handling()),
    ],
)
def test_a_malformed_annotation_falls_to_the_safe_side_with_a_warning(annotation, handling):
    warnings = []
    value = pod({"annotations": {annotation: "yes"}}, warn=warnings.append)
    assert (value.handling, value.shape.daemon) == (handling, False)
    [warning] = warnings
    assert "default/web" in warning
    assert annotation in warning


@pytest.mark.parametrize(
    "spec",
    [{"containers": [asks("lots")]}, {"containers": 3}, {"affinity": on_nodes({"matchFields": [{"key": "spec.x"}]})}],
)
def test_a_malformed_pod_still_stands_on_its_node(spec):
    warnings = []
    value = pod({"labels": {"app": "web"}}, nodeName="a", warn=warnings.append, **spec)
    assert (value.node_name, value.shape.labels) == ("a", {"app": "web"})
    assert "cannot be read" in value.shape.unmodelled
    assert len(warnings) == 1


def test_a_malformed_pod_still_takes_its_room():
    novel = [{"topologyKey": "a", "whenUnsatisfiable": "Novel"}]
    value = pod(containers=[asks("2")], topologySpreadConstraints=novel, warn=[].append)
    assert "cannot be read" in value.shape.unmodelled
    assert value.shape.requests["cpu"] == 2000
