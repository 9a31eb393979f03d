"""Each feature adds one random constraint to a pod, and names the scheduler's words for a node that fails it."""

from tests.support.kubelets import HOSTNAME, ZONE

ZONES = ["a", "b", "c"]
APPS = ["web", "db", "cache", "queue"]
NAMESPACES = {"default": {}, "red": {"team": "red", "paid": "yes"}, "blue": {"team": "blue", "paid": "yes"}}
NODE_LABELS = {"rack": ["r1", "r2", "r3", "r4"], "disk": ["ssd", "hdd"], "generation": ["3", "5", "12", "new"]}
TAINT_KEYS, TAINT_VALUES, EFFECTS = ["gpu", "team"], ["", "x"], ["NoSchedule", "NoExecute", "PreferNoSchedule"]
WIDGET = "example.com/widget"
RUNTIME_CLASS = {"metadata": {"name": "heavy"}, "handler": "heavy", "overhead": {"podFixed": {"cpu": "750m"}}}
SMALL_CLAIM = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"

FEATURES = {}


def feature(refusal):
    def register(add):
        FEATURES[add] = refusal
        return add

    return register


def some(draw, choices, most=2):
    return draw.sample(list(choices), draw.randint(1, min(most, len(choices))))


def container(name, **fields):
    return {"name": name, "image": "registry.example/app:1"} | fields


def _append(pod, field, *values):
    pod["spec"].setdefault(field, []).extend(values)


# Resources. Amounts are round, so that many pods fit exactly or miss by one step.


def _millicores(draw, most=2000):
    return {"requests": {"cpu": f"{draw.randrange(250, most + 1, 250)}m"}}


@feature("Insufficient cpu")
def cpu(draw, pod, _):
    _append(pod, "containers", *(container(f"cpu{n}", resources=_millicores(draw)) for n in range(draw.randint(1, 2))))


@feature("Insufficient memory")
def memory(draw, pod, _):
    amount = {"memory": draw.choice(["512Mi", "1Gi", "1.5Gi", "2Gi", "2147483649", "3G", "4e9", "4Gi"])}
    _append(pod, "containers", container("memory", resources={draw.choice(["requests", "limits"]): amount}))


@feature("Insufficient ephemeral-storage")
def disk(draw, pod, _):
    amount = {"ephemeral-storage": f"{draw.choice([5, 10, 20])}Gi"}
    _append(pod, "containers", container("disk", resources={"requests": amount}))


@feature(f"Insufficient {WIDGET}")
def extended_resource(draw, pod, _):
    _append(pod, "containers", container("widget", resources={"limits": {WIDGET: str(draw.randint(1, 2))}}))


@feature("Too many pods")
def pod_count(*_):
    """Every pod takes a slot."""


@feature("Insufficient cpu")
def init_containers(draw, pod, _):
    _append(pod, "containers", container("after-init", resources=_millicores(draw, 1000)))
    _append(pod, "initContainers", *(container(f"init{n}", resources=_millicores(draw, 3000)) for n in range(2)))


@feature("Insufficient cpu")
def sidecars(draw, pod, _):
    sidecar = container("sidecar", restartPolicy="Always", resources=_millicores(draw, 1000))
    _append(pod, "containers", container("beside", resources=_millicores(draw, 1000)))
    _append(pod, "initContainers", *draw.sample([sidecar, container("setup", resources=_millicores(draw))], 2))


@feature("Insufficient cpu")
def overhead(draw, pod, _):
    pod["spec"]["runtimeClassName"] = RUNTIME_CLASS["metadata"]["name"]
    _append(pod, "containers", container("sandboxed", resources=_millicores(draw)))


@feature("Insufficient cpu")
def pod_level_resources(draw, pod, _):
    """At least the containers' sum, or the API server would refuse it; so it comes after the other CPU features."""
    _append(pod, "containers", container("within", resources=_millicores(draw, 500)))
    everything = pod["spec"]["containers"] + pod["spec"].get("initContainers", [])
    asked = sum(int(c.get("resources", {}).get("requests", {}).get("cpu", "0m")[:-1]) for c in everything)
    pod["spec"]["resources"] = {"requests": {"cpu": f"{asked + draw.choice([0, 1000, 2000])}m"}}


# Nodes


def _node_requirement(draw):
    operator = draw.choice(["In", "In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"])
    if operator in ("Gt", "Lt"):
        return {"key": "generation", "operator": operator, "values": [draw.choice(["3", "5", "10"])]}
    key, values = draw.choice([*NODE_LABELS.items(), (ZONE, ZONES)])
    return {"key": key, "operator": operator} | ({"values": some(draw, values)} if operator.endswith("In") else {})


def _add_node_terms(pod, *terms):
    required = pod["spec"].setdefault("affinity", {}).setdefault("nodeAffinity", {}).setdefault(REQUIRED, {})
    required.setdefault("nodeSelectorTerms", []).extend(terms)


@feature("didn't match Pod's node affinity/selector")
def node_selector(draw, pod, _):
    pod["spec"]["nodeSelector"] = {key: draw.choice(NODE_LABELS[key]) for key in some(draw, NODE_LABELS)}


@feature("didn't match Pod's node affinity/selector")
def node_affinity(draw, pod, _):
    sizes = draw.choices([0, 1, 1, 2], k=draw.randint(1, 2))
    _add_node_terms(pod, *({"matchExpressions": [_node_requirement(draw) for _ in range(size)]} for size in sizes))


@feature("didn't satisfy plugin(s) [NodeAffinity]")
def match_fields(draw, pod, cluster):
    for name in some(draw, cluster.node_names):
        field = {"key": "metadata.name", "operator": draw.choice(["In", "In", "NotIn"]), "values": [name]}
        _add_node_terms(
            pod, {"matchFields": [field], "matchExpressions": [_node_requirement(draw)][: draw.randint(0, 1)]}
        )


@feature("untolerated taint")
def tolerations(draw, pod, _):
    def toleration():
        effect = {"effect": draw.choice(["", "", *EFFECTS])}
        return effect | draw.choice(
            [
                {"operator": "Exists"},
                {"key": draw.choice(TAINT_KEYS), "operator": "Exists"},
                {"key": draw.choice(TAINT_KEYS), "value": draw.choice(TAINT_VALUES)},
            ]
        )

    pod["spec"]["tolerations"] = [toleration() for _ in range(draw.randint(1, 3))]


@feature("were unschedulable")
def cordons(draw, pod, _):
    cordon = {"key": "node.kubernetes.io/unschedulable", "operator": "Exists", "effect": draw.choice(["", *EFFECTS])}
    pod["spec"]["tolerations"] = [cordon, *({"key": key, "operator": "Exists"} for key in TAINT_KEYS)]


@feature("didn't have free ports")
def host_ports(draw, pod, _):
    port = {
        "containerPort": 8080,
        "hostPort": draw.choice([80, 80, 443]),
        "protocol": draw.choice(["TCP", "TCP", "UDP"]),
        "hostIP": draw.choice(["", "0.0.0.0", "127.0.0.1", "127.0.0.2"]),
    }
    field, more = draw.choice(
        [
            ("containers", {}),
            ("containers", {}),
            ("initContainers", {}),
            ("initContainers", {"restartPolicy": "Always"}),
        ]
    )
    _append(pod, field, container("listener", ports=[port], **more))


# Other pods


def _pod_selector(draw, pod):
    """Often one that the pod itself matches, as in real manifests."""
    own = {"labelSelector": {"matchLabels": {"app": pod["metadata"]["labels"]["app"]}}}
    expression = draw.choice(
        [
            {"key": "app", "operator": draw.choice(["In", "NotIn"]), "values": some(draw, APPS)},
            {"key": "version", "operator": draw.choice(["Exists", "DoesNotExist"])},
        ]
    )
    others = [{"matchLabels": {"app": draw.choice(APPS)}}, {"matchExpressions": [expression]}, {}]
    return draw.choices([own, *({"labelSelector": other} for other in others), {}], weights=[8, 4, 4, 1, 1])[0]


def _add_spread(draw, pod, **fields):
    taken = [constraint["topologyKey"] for constraint in pod["spec"].get("topologySpreadConstraints", [])]
    for key in some(draw, [ZONE, HOSTNAME, "rack"]):
        if key not in taken:
            rule = {"topologyKey": key, "maxSkew": draw.choice([1, 1, 2]), "whenUnsatisfiable": "DoNotSchedule"}
            _append(pod, "topologySpreadConstraints", rule | _pod_selector(draw, pod) | fields)


SKEWED = "didn't match pod topology spread constraints"


@feature(SKEWED)
def spread(draw, pod, _):
    _add_spread(draw, pod, whenUnsatisfiable=draw.choice(["DoNotSchedule"] * 4 + ["ScheduleAnyway"]))


@feature(SKEWED)
def spread_min_domains(draw, pod, _):
    _add_spread(draw, pod, minDomains=draw.randint(2, 5))


@feature(SKEWED)
def spread_affinity_policy(draw, pod, _):
    pod["spec"]["nodeSelector"] = {"disk": draw.choice(NODE_LABELS["disk"])}
    _add_spread(draw, pod, nodeAffinityPolicy=draw.choice(["Honor", "Ignore"]))


@feature(SKEWED)
def spread_taints_policy(draw, pod, _):
    pod["spec"]["tolerations"] = []
    _add_spread(draw, pod, nodeTaintsPolicy=draw.choice(["Honor", "Honor", "Ignore"]))


@feature(SKEWED)
def spread_match_label_keys(draw, pod, _):
    _add_spread(
        draw, pod, labelSelector={"matchLabels": {"fleet": "main"}}, matchLabelKeys=some(draw, ["app", "version"])
    )


def _add_terms(draw, pod, kind, **fields):
    terms = pod["spec"].setdefault("affinity", {}).setdefault(kind, {}).setdefault(REQUIRED, [])
    for _ in range(draw.choice([1, 1, 2])):
        terms.append(
            {"topologyKey": draw.choice([ZONE, HOSTNAME, HOSTNAME, "rack"])} | _pod_selector(draw, pod) | fields
        )


def _either_kind(draw):
    return draw.choice(["podAffinity", "podAntiAffinity"])


@feature("didn't match pod affinity rules")
def pod_affinity(draw, pod, _):
    _add_terms(draw, pod, "podAffinity")


@feature("didn't match pod affinity rules")
def affinity_for_the_first_of_its_kind(draw, pod, _):
    pod["metadata"]["labels"]["novel"] = draw.choice(["yes", "yes", "no"])
    _add_terms(draw, pod, "podAffinity", labelSelector={"matchLabels": {"novel": "yes"}})


@feature("didn't match pod anti-affinity rules")
def pod_anti_affinity(draw, pod, _):
    _add_terms(draw, pod, "podAntiAffinity")


@feature("didn't satisfy existing pods anti-affinity rules")
def residents_anti_affinity(draw, pod, _):
    pod["metadata"]["labels"]["noisy"] = "yes"


@feature("affinity rules")
def affinity_label_keys(draw, pod, _):
    keys = {draw.choice(["matchLabelKeys", "mismatchLabelKeys"]): some(draw, ["app", "version"])}
    _add_terms(draw, pod, _either_kind(draw), labelSelector={"matchLabels": {"fleet": "main"}}, **keys)


@feature("affinity rules")
def affinity_namespaces(draw, pod, _):
    _add_terms(draw, pod, _either_kind(draw), namespaces=some(draw, NAMESPACES))


@feature("affinity rules")
def affinity_namespace_selector(draw, pod, _):
    labels = draw.choice([{}, {"team": "red"}, {"paid": "yes"}, {"kubernetes.io/metadata.name": "default"}])
    also = {"namespaces": [draw.choice(list(NAMESPACES))]} if draw.random() < 0.3 else {}
    _add_terms(draw, pod, _either_kind(draw), namespaceSelector={"matchLabels": labels}, **also)


def repel_noisy_pods(draw, pod, _):
    """For residents only."""
    scope = draw.choice(
        [{}, {"namespaces": some(draw, NAMESPACES)}, {"namespaceSelector": {"matchLabels": {"paid": "yes"}}}]
    )
    _add_terms(draw, pod, "podAntiAffinity", labelSelector={"matchLabels": {"noisy": "yes"}}, **scope)


# Volumes


def _mount(pod, claim):
    name = f"disk{len(pod['spec'].get('volumes', []))}"
    _append(pod, "volumes", {"name": name, "persistentVolumeClaim": {"claimName": claim}})


@feature("didn't match PersistentVolume's node affinity")
def volume_node_affinity(draw, pod, cluster):
    terms = [{"matchExpressions": [_node_requirement(draw)]} for _ in range(draw.randint(1, 2))]
    _mount(pod, cluster.bound_claim(pod, nodeAffinity={"required": {"nodeSelectorTerms": terms}}))


@feature("had no available volume zone")
def volume_zone_labels(draw, pod, cluster):
    key = draw.choice([ZONE, ZONE, "failure-domain.beta.kubernetes.io/zone"])
    _mount(pod, cluster.bound_claim(pod, labels={key: "__".join(some(draw, ZONES))}))


@feature("unbound immediate PersistentVolumeClaims")
def immediate_claims(draw, pod, cluster):
    if draw.random() < 0.4:
        _mount(pod, cluster.bound_claim(pod))
    else:
        _mount(
            pod, cluster.claim(pod, storageClassName=draw.choice(["", "absent", cluster.storage_class("Immediate")]))
        )


@feature("persistentvolumeclaim")
def lost_claims(draw, pod, cluster):
    claim = cluster.bound_claim(pod)
    if draw.random() < 0.3:
        cluster.delete_claim(pod, claim)
    _mount(pod, claim if draw.random() < 0.7 else "absent")


@feature("didn't find available persistent volumes to bind")
def waiting_claims(draw, pod, cluster):
    def topology():
        keys = some(draw, [ZONE, "rack"])
        values = NODE_LABELS | {ZONE: ZONES}
        return {"matchLabelExpressions": [{"key": key, "values": some(draw, values[key])} for key in keys]}

    allowed = [topology()][: draw.choice([0, 1, 1])]
    allowed += [{"matchLabelExpressions": [{"key": "disk", "values": ["ssd"]}]}][: draw.choice([0, 0, 1])]
    static = {"provisioner": "kubernetes.io/no-provisioner"} if draw.random() < 0.15 else {}
    storage_class = cluster.storage_class("WaitForFirstConsumer", allowedTopologies=allowed, **static)
    chosen = {"volume.kubernetes.io/selected-node": draw.choice(cluster.node_names)} if draw.random() < 0.2 else {}
    _mount(pod, cluster.claim(pod, annotations=chosen, storageClassName=storage_class))


@feature("didn't find available persistent volumes to bind")
def ephemeral_volumes(draw, pod, cluster):
    in_zones = [{"matchLabelExpressions": [{"key": ZONE, "values": some(draw, ZONES)}]}]
    spec = SMALL_CLAIM | {"storageClassName": cluster.storage_class("WaitForFirstConsumer", allowedTopologies=in_zones)}
    _append(pod, "volumes", {"name": "scratch", "ephemeral": {"volumeClaimTemplate": {"spec": spec}}})


@feature("ReadWriteOncePod")
def single_pod_claims(draw, pod, cluster):
    _mount(pod, cluster.shared_claim(pod, draw.randrange(3), accessModes=["ReadWriteOncePod"]))


@feature("exceed max volume count")
def attach_limits(draw, pod, cluster):
    """A volume counts once on a node however many pods mount it, and only against its own driver."""
    makers = [
        lambda: cluster.bound_claim(pod),
        lambda: cluster.bound_claim(pod, source={"awsElasticBlockStore": {"volumeID": cluster.new_name("vol")}}),
        lambda: cluster.bound_claim(pod, source={"csi": {"driver": "other.example.com", "volumeHandle": "share"}}),
        lambda: cluster.shared_claim(pod, draw.randrange(2), accessModes=["ReadWriteMany"]),
        lambda: cluster.claim(pod, storageClassName=cluster.storage_class("WaitForFirstConsumer")),
    ]
    for make in some(draw, makers, 3):
        _mount(pod, make())
