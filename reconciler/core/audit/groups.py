"""Groups that would mislead an autoscaler, or undo its work."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from reconciler.core.fleet import Roster
from reconciler.core.situation import Situation
from reconciler.core.templates import lasting_taints
from reconciler.model.audit import Finding, Rival
from reconciler.model.groups import Group
from reconciler.model.machines import find_machine
from reconciler.model.pods import Pod
from reconciler.model.prediction import AUTOMATIC_LABELS
from reconciler.model.tags import LABEL_PREFIX, TAINT_PREFIX

ALIKE_MEMORY_RATIO = 1.1  # An m4.large and an m5.large, say, differ by less.
_OTHER_OWNERS = ("karpenter.sh/nodepool", "eks.amazonaws.com/compute-type")
_DELETIONS = {"scaling policy": "delete-policy", "scheduled action": "delete-scheduled-action"}


def judge_groups(situation: Situation) -> Iterator[Finding]:
    shapes = {pod.shape for pod in situation.snapshot.all(Pod).values() if not pod.shape.daemon}
    selected = {each.key for shape in shapes for term in shape.node_terms for each in term} - AUTOMATIC_LABELS
    for roster in situation.fleet:
        for judge in (_unusable, _spans_zones, _mixes_shapes, _unprotected):
            yield from judge(roster.group)
        yield from _missing_tags(situation, roster, selected)
    yield from _undiscovered(situation)


def judge_rivals(rivals: Iterable[Rival]) -> Iterator[Finding]:
    names = defaultdict(list)
    for rival in rivals:
        names[rival.group, rival.kind].append(rival.name)
    for (group, kind), its_names in names.items():
        yield Finding(
            check="competing-policy",
            severity="error",
            subject=group,
            problem=f"{kind} {', '.join(its_names)} also resizes it, and AWS drains no node that it removes",
            fix=f"Remove it where it is declared, or with `aws autoscaling {_DELETIONS[kind]}`.",
        )


def _unusable(group: Group) -> Iterator[Finding]:
    if group.unusable:
        fix = "Put that right. Until then the group is neither grown nor shrunk."
        yield Finding(check="unusable-group", severity="error", subject=group.name, problem=group.unusable, fix=fix)


def _spans_zones(group: Group) -> Iterator[Finding]:
    if len(group.zones) > 1:
        yield Finding(
            check="spans-zones",
            severity="warning",
            subject=group.name,
            problem=f"spans {len(group.zones)} zones, so a launch may miss the zone that a pod or its volume needs",
            fix="Use one group for each zone. Until then suspend AZRebalance, which terminates nodes undrained.",
        )


def _mixes_shapes(group: Group) -> Iterator[Finding]:
    machines = [machine for name in group.instance_types if (machine := find_machine(name))]
    sizes = [machine.memory_mib for machine in machines]
    kinds = {(machine.cores, machine.gpus, machine.architecture) for machine in machines}
    if len(kinds) > 1 or (sizes and max(sizes) > min(sizes) * ALIKE_MEMORY_RATIO):
        yield Finding(
            check="mixed-shapes",
            severity="warning",
            subject=group.name,
            problem=f"mixes unlike types ({', '.join(group.instance_types)}), so only the least can be counted on",
            fix="Keep types of the same cores, memory, GPUs and architecture together, and give the rest new groups.",
        )


def _unprotected(group: Group) -> Iterator[Finding]:
    if exposed := sum(not instance.protected for instance in group.live):
        yield Finding(
            check="unprotected-instances",
            severity="warning" if group.policy.declared else "advice",
            subject=group.name,
            problem=f"{exposed} of {len(group.live)} instances lack scale-in protection",
            fix="If anything lowers the desired capacity, AWS terminates them undrained. Protect new ones with "
            "`aws autoscaling update-auto-scaling-group --new-instances-protected-from-scale-in`, and these with "
            "`set-instance-protection`. Leave EKS managed node groups as they are.",
        )


def _missing_tags(situation: Situation, roster: Roster, selected: set[str]) -> Iterator[Finding]:
    """What all of its nodes have, and nothing would tell of once they are gone. Of labels, those that pods select."""
    group, nodes = roster.group, roster.ready
    if group.min_size or not nodes:
        return
    first, known = nodes[0], group.template
    tags = [
        f"{LABEL_PREFIX}{key}={value}"
        for key, value in first.labels.items()
        if key in selected and known.labels.get(key) != value and all(n.labels.get(key) == value for n in nodes)
    ] + [
        f"{TAINT_PREFIX}{taint.key}={taint.value}:{taint.effect}"
        for taint in lasting_taints(first.taints, situation.settings)
        if taint not in known.taints and all(taint in node.taints for node in nodes)
    ]
    if tags:
        yield Finding(
            check="missing-tags",
            severity="warning",
            subject=group.name,
            problem="its nodes have labels or taints that its tags lack, so growing it from zero may go wrong",
            fix=f"Tag it {' and '.join(tags)}",
        )


def _undiscovered(situation: Situation) -> Iterator[Finding]:
    for node in situation.fleet.foreign:
        is_stray = node.instance_id and node.ready and situation.snapshot.group_of(node) is None
        if is_stray and not any(label in node.labels for label in _OTHER_OWNERS):
            yield Finding(
                check="undiscovered-node",
                severity="advice",
                subject=node.name,
                problem="is in none of the groups that were found, so it is never scaled",
                fix="If it should be, give its group the tags that --node-group-auto-discovery names.",
            )
