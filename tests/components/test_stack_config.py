import re
from pathlib import Path
from typing import get_args

import pulumi
import pytest
import yaml
from msgspec import structs

from components import PoolSpec, WorkloadSpec
from infra.config import StackConfig, read_stack_config
from reconciler.model.config import Section
from tests.support.pulumi_mocks import GROUP, ZONES, Account, engine_config, run_program, run_stack

DOCS = Path(__file__).parents[2] / "docs"
SYSTEM = "pools: {system: {instanceTypes: [m6i.large], minSize: 2, maxSize: 4}}"
RUNNING = "cluster: {name: running, existing: true}"


def new(cluster="", more=""):
    return f"cluster: {{name: demo, version: '1.36', {cluster}}}\n{SYSTEM}\n{more}"


def pool(settings, types="m6i.large"):
    return f"{RUNNING}\npools: {{web: {{instanceTypes: [{types}], maxSize: 3, {settings}}}}}"


def autoscaler(settings):
    return f"{RUNNING}\nautoscaler: {{{settings}}}"


MISTAKES = [
    (SYSTEM, "cluster: is required"),
    (f"{RUNNING}\npool: {{}}", "pool: unknown key; did you mean pools?"),
    (RUNNING, "pools: the stack would be empty"),
    (new("zone: 3"), "cluster.zone: unknown key; did you mean zones?"),
    (new().replace("demo", "my cluster"), "cluster.name: 'my cluster' cannot name a cluster"),
    (new().replace("version: '1.36',", ""), "cluster.version: is required"),
    (new().replace("1.36", "1.36.2"), "cluster.version: '1.36.2' is not a Kubernetes version"),
    (new().replace("1.36", "1.29"), "cluster.version: 1.29 is too old"),
    (new("scheduler: MostAllocated").replace("1.36", "1.30"), "cluster.scheduler: EKS offers this from 1.31"),
    (new("admins: [alice]"), "cluster.admins: 'alice' is not an IAM role or user"),
    (new("publicAccessCidrs: [office]"), "cluster.publicAccessCidrs[0]: 'office' is not an address range"),
    (new("publicAccessCidrs: [0.0.0.0/0, 192.168.1.5]"), "cluster.publicAccessCidrs: 192.168.1.5/32 is private"),
    (new("zones: 2").replace("m6i.large", "t3.micro"), "pools.system: t3.micro holds 4 pods"),
    (pool("", types="'m6i.large,m6a.large'"), "pools.web.instanceTypes: 'm6i.large,m6a.large' is one text"),
    (new("zones: 1"), "cluster.zones: is 1; give 2 to 5"),
    (new("zones: 6"), "cluster.zones: is 6; give 2 to 5"),
    (new("zones: [a, us-east-1a]"), "cluster.zones: EKS needs two zones"),
    (new("zones: [a, eu-west-1b]"), "cluster.zones: EKS has no zone eu-west-1b here"),
    (new().replace("system", "web"), "pools: a new cluster needs a pool named system"),
    (new(more="network: {cidr: 10.0.0.0/24}"), "network.cidr: 10.0.0.0/24 is the wrong size"),
    (new(more="network: {nat: singel}"), "network.nat: 'singel' is not a choice; did you mean single?"),
    (new(more="network: {subnetIds: [subnet-a], nat: single}"), "network.subnetIds: no VPC is made"),
    (new(more="network: {subnetIds: [subnet-a, subnet-a2]}"), "network.subnetIds: EKS needs two zones"),
    (new(more="network: {subnetIds: [subnet-a, subnet-x]}"), "network.subnetIds: this account and region have no"),
    (new(more="network: {subnetIds: [subnet-a, subnet-public]}"), "network.subnetIds: subnet-public is public"),
    (new(more="network: {subnetIds: [subnet-a, subnet-elsewhere]}"), "network.subnetIds: span vpc-1 and vpc-2"),
    (new("zones: 2", "network: {subnetIds: [subnet-a]}"), "cluster.zones: the zones are those of network.subnetIds"),
    (pool("").replace("running", "runing"), "cluster.name: this account and region have no cluster runing; did you"),
    (pool("").replace("true", "true, version: '1.36'"), "cluster.version: cannot be set for an existing cluster"),
    (pool("") + "\nnetwork: {nat: single}", "network: an existing cluster has its network already"),
    (pool("minSise: 1"), "pools.web.minSise: unknown key; did you mean minSize?"),
    (pool("minSize: 4"), "pools.web.minSize: 4 is above maxSize 3"),
    (pool("labels: {node-role.kubernetes.io/web: x}"), "pools.web.labels.node-role.kubernetes.io/web: a kubelet may"),
    (pool("labels: {a: 'x,b=$(id)'}"), "pools.web.labels.a: 'x,b=$(id)' is not a valid value"),
    (pool("taints: [batch=true]"), "pools.web.taints[0]: 'batch=true' is not a taint"),
    (pool("", types="m6i.large, m7g.large"), "pools.web.instanceTypes: mixes amd64 (m6i.large) and arm64"),
    (pool(f"tags: { ({f't{n}': 'x' for n in range(45)}) }"), "pools.web: needs "),
    (pool("ami: newest"), "pools.web.ami: 'newest' names no image"),
    (pool("securityGroups: [web]"), "pools.web.securityGroups: 'web' is not a security group's id"),
    (pool(f"userData: {'x' * 11_000}"), "pools.web.userData: with the node's own settings it passes EC2's 16384"),
    (autoscaler("settings: {expandr: price}"), "autoscaler.settings: unknown flag '--expandr': did you mean"),
    (autoscaler("settings: {scan-interval: soon}"), "autoscaler.settings: --scan-interval must be"),
    (autoscaler("settings: {leader-elect: false}"), "autoscaler.settings.leader-elect: the Deployment depends on"),
    (autoscaler("memory: lots"), "autoscaler.memory: 'lots' is not a quantity"),
    (autoscaler("source: nowhere"), "autoscaler.source: nowhere is not a clone of Tidepool"),
]

IN_ZONE_C = {
    "k8s.io/cluster-autoscaler/demo": "owned",
    "k8s.io/cluster-autoscaler/node-template/label/topology.ebs.csi.aws.com/zone": "us-east-1c",
}
CLASHES_WITH_THE_ACCOUNT = [
    (
        new("zones: [a, b]"),
        Account(group_tags={"ours": IN_ZONE_C | {"tidepool.io/stack": "tidepool/test"}, "theirs": IN_ZONE_C}),
        "cluster.zones: leaves out the zone of theirs",
    ),
    (new(), Account(not_offered={"m6i.large": ZONES[:3]}), "pools.system.instanceTypes: m6i.large is not offered in"),
    (autoscaler(""), Account(has_pod_identity=False), "autoscaler: needs the Pod Identity agent; run `aws eks"),
    (autoscaler(""), Account(cluster={"tags": {"tidepool.io/autoscaler": "true"}}), "autoscaler: running has one"),
    (pool(""), Account(cluster={"tags": {"tidepool.io/stack": "tidepool/test"}}), "cluster.existing: this stack made"),
    (
        pool(""),
        Account(group_tags={"theirs": {"k8s.io/cluster-autoscaler/running": "owned", "tidepool.io/pool": "web"}}),
        "pools.web: another stack has a pool of this name",
    ),
]
REFUSALS = [(text, Account(), message) for text, message in MISTAKES] + CLASHES_WITH_THE_ACCOUNT


@pytest.mark.parametrize(("text", "account", "message"), REFUSALS, ids=[message for *_, message in REFUSALS])
def test_a_mistake_is_refused_in_one_line_that_names_its_key(text, account, message):
    with pytest.raises(pulumi.RunError, match=f"^tidepool:{re.escape(message)}[^\n]*$"):
        run_stack(text, account)


@pytest.mark.parametrize(("written", "read"), [("1.30", "1.30"), ("1.36", "1.36"), ("1.40", "1.40"), ("v1.35", "1.35")])
def test_a_version_may_be_left_unquoted(written, read):
    assert read_stack_config(engine_config(new().replace("'1.36'", written))).cluster.version == read


def test_numbers_and_switches_may_be_text_as_pulumi_config_set_writes_them():
    config = read_stack_config(engine_config(new("zones: '2', existing: 'false'", "autoscaler: 'false'")))
    assert (config.cluster.zones, config.cluster.existing, config.autoscaler_spec) == (2, False, None)


def keys_of(section, prefix=""):
    for field in structs.fields(section):
        kinds = [field.type, *get_args(field.type)]
        if field.name == "pools":
            yield from keys_of(PoolSpec, "pools.NAME.")
        elif field.name == "workloads":
            yield from keys_of(WorkloadSpec, "workloads.NAME.")
        elif inner := [kind for kind in kinds if isinstance(kind, type) and issubclass(kind, Section)]:
            yield from keys_of(inner[0], f"{prefix}{field.encode_name}.")
        else:
            yield prefix + field.encode_name, field


def documented_defaults():
    """From each table under a heading like ``## `tidepool:cluster` ``."""
    prefix, defaults = "", {}
    for line in (DOCS / "configuration.md").read_text().splitlines():
        if line.startswith("#"):
            prefix = match[1] if (match := re.fullmatch(r"## `tidepool:(\S+)`", line)) else ""
        elif prefix and (row := re.match(r"\| `(\S+)` \|([^|]*)\|", line)):
            defaults[f"{prefix}.{row[1]}"] = row[2].strip()
    return defaults


def test_the_reference_lists_every_key_with_its_default():
    fields = dict(each for each in keys_of(StackConfig) if not re.search(r"NAME\.name(space)?$", each[0]))
    documented = documented_defaults()
    assert documented.keys() == fields.keys()
    for key, field in fields.items():
        if field.required:
            assert documented[key] == "required"
        elif isinstance(field.default, str | int) and field.default != "":
            assert yaml.safe_load(documented[key].strip("`")) == field.default, key


@pytest.mark.parametrize("page", ["getting-started.md", "configuration.md"])
def test_the_stack_files_in_the_docs_are_valid(page):
    blocks = re.findall(r"```yaml\n(config:.*?)```", (DOCS / page).read_text(), re.DOTALL)
    assert blocks
    for block in blocks:
        assert read_stack_config(engine_config(yaml.safe_dump(yaml.safe_load(block)["config"]))).cluster.name


def test_the_guide_shows_the_example_stack_file():
    example = (DOCS.parent / "Pulumi.example.yaml").read_text()
    assert example[example.index("config:") :] in (DOCS / "getting-started.md").read_text()


def test_the_guides_own_program_declares_a_cluster():
    (source,) = re.findall(r"```python\n(.*?)```", (DOCS / "getting-started.md").read_text(), re.DOTALL)
    declared = run_program(lambda: exec(source, {}))
    assert (len(declared.all(GROUP)), len(declared.all("Deployment"))) == (6, 1)
