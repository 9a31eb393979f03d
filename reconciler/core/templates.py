"""The node that a group will give next: what its real nodes showed, or else what its launch template predicts."""

from msgspec.structs import replace

from reconciler.core.fleet import Roster, is_startup_taint
from reconciler.core.memory import Sample
from reconciler.core.situation import Situation
from reconciler.model.groups import MANAGED_LABEL, Group, NodeTemplate
from reconciler.model.names import CANDIDATE_TAINT, HOSTNAME, INSTANCE_TYPE, REMOVAL_TAINT
from reconciler.model.nodes import Node, Taint
from reconciler.model.objects import AttachLimits
from reconciler.model.settings import Settings

PASSING_PREFIXES = (
    "node.kubernetes.io/",
    "node.cloudprovider.kubernetes.io/",
    "status-taint.cluster-autoscaler.kubernetes.io/",
    "aws-node-termination-handler/",
    MANAGED_LABEL,
    REMOVAL_TAINT,
    CANDIDATE_TAINT,
)
SETTLING_SECONDS = 120  # After a node turns Ready, agents are still adding labels and resources and lifting taints.
NOTHING_PROMISED = NodeTemplate(labels={}, allocatable={})
TYPE_LABELS = (INSTANCE_TYPE, "beta.kubernetes.io/instance-type")


def learn_templates(situation: Situation) -> None:
    samples = ((name, _sample(situation, roster)) for name, roster in situation.fleet.rosters.items())
    situation.lasting.samples = {name: sample for name, sample in samples if sample}


def template_of(situation: Situation, group: Group) -> NodeTemplate:
    predicted, sample = group.template, situation.lasting.samples.get(group.name)
    if sample is None or sample.template_version != group.template_version:
        twin = _twin(situation, group)
        template = replace(predicted, allocatable=twin.template.allocatable) if twin else predicted
    elif group.instance_types == (sample.instance_type,):
        template = sample.template
    else:  # Another of its types may come, so count on no more than both promise.
        seen = sample.template
        least = {
            name: min(amount, predicted.allocatable.get(name, amount)) for name, amount in seen.allocatable.items()
        }
        labels = {key: value for key, value in seen.labels.items() if key not in TYPE_LABELS}
        template = replace(seen, allocatable=least, labels=labels, attach_limits=predicted.attach_limits)
    return replace(template, taints=lasting_taints(template.taints, situation.settings))


def lasting_taints(taints: tuple[Taint, ...], settings: Settings) -> tuple[Taint, ...]:
    return tuple(
        taint
        for taint in taints
        if not is_startup_taint(taint, settings)
        and not taint.key.startswith(PASSING_PREFIXES)
        and taint.key not in settings.status_taints
    )


def _twin(situation: Situation, group: Group) -> Sample | None:
    """A sample of the same type and template from another zone."""
    for name, sample in situation.lasting.samples.items():
        same = sample.template_version == group.template_version and (sample.instance_type,) == group.instance_types
        other = situation.fleet.rosters.get(name)
        if same and other and other.group.template.allocatable == group.template.allocatable:
            return sample
    return None


def _sample(situation: Situation, roster: Roster) -> Sample | None:
    group, known = roster.group, situation.lasting.samples.get(roster.group.name)
    if known and known.template_version != group.template_version:
        known = None
    types = {instance.id: instance.instance_type for instance in group.instances if not instance.outdated}
    nodes = [node for node in roster.ready or roster.starting if node.instance_id in types and not node.cordoned]
    if not nodes:
        return known
    settled = [node for node in nodes if node.ready and situation.now >= node.ready_changed_at + SETTLING_SECONDS]
    newest = max(settled or nodes, key=lambda node: (node.created_at, node.name))
    # What a settled node lacks will not come, whatever the tags promise.
    promised = NOTHING_PROMISED if settled else known.template if known else group.template
    # A taint that some node lacks, or ever lacked, was put there by hand.
    taints = () if group.policy.declared else known.template.taints if known else newest.taints
    common = [taint for taint in taints if all(taint in node.taints for node in nodes)]
    limits = situation.snapshot.all(AttachLimits).get(newest.name)
    template = NodeTemplate(
        labels={**promised.labels, **newest.labels, HOSTNAME: ""},
        taints=tuple(dict.fromkeys((*group.template.taints, *common))),
        allocatable={**promised.allocatable, **_after_static_pods(situation, newest)},
        attach_limits={**group.template.attach_limits, **(limits.volumes_by_driver if limits else {})},
    )
    return Sample(template_version=group.template_version, instance_type=types[newest.instance_id], template=template)


def _after_static_pods(situation: Situation, node: Node) -> dict[str, int]:
    left = {name: amount for name, amount in node.allocatable.items() if amount}
    for pod in situation.snapshot.pods_on(node.name):
        if pod.shape.daemon and not (pod.owner and pod.owner.kind == "DaemonSet"):
            left |= {name: left.get(name, 0) - amount for name, amount in pod.shape.requests.items()}
    return left
