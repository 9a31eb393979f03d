"""Gathers the facts for `check`, and has each judged. A judgement whose facts cannot be read is noted and skipped."""

import time
from collections.abc import Iterator
from functools import partial
from typing import get_args

from reconciler.aws.survey import AwsSurvey
from reconciler.cli.inspection import Inspection
from reconciler.core.audit.groups import judge_groups, judge_rivals
from reconciler.core.audit.rights import judge_actions, judge_rights, rights_wanted
from reconciler.core.audit.workloads import judge_workloads
from reconciler.core.fleet import survey
from reconciler.core.insight.sight import Answer
from reconciler.core.memory import Memory
from reconciler.core.situation import Situation
from reconciler.kube.survey import Installation, annotated_role, denied_rights
from reconciler.model.audit import Finding, Severity
from reconciler.model.groups import Group
from reconciler.model.pods import Pod


class Audit(Answer, frozen=True, kw_only=True):
    groups: int
    pods: int
    complete: bool  # Every check could be made.
    findings: list[Finding]  # The gravest first.


def audit(seen: Inspection, namespace: str) -> Audit:
    findings = list(judge_workloads(seen.state, namespace))
    if seen.cloud:
        findings += _of_groups(seen, seen.cloud)
    if seen.installations:
        findings += _of_permissions(seen, seen.installations[0])
    else:
        seen.notes.add("Could not check the autoscaler's permissions, without its Deployment.")
    return Audit(
        groups=len(seen.state.all(Group)),
        pods=sum(namespace in ("", pod.shape.namespace) for pod in seen.state.all(Pod).values()),
        complete=not any(line.startswith("Could not") for line in seen.notes.lines),
        findings=sorted(findings, key=lambda f: (get_args(Severity).index(f.severity), f.check, f.fix, f.subject)),
    )


def _of_groups(seen: Inspection, cloud: AwsSurvey) -> Iterator[Finding]:
    memory, now = Memory(), time.time()
    fleet = survey(seen.state, memory.lasting, seen.settings, now)
    yield from judge_groups(Situation(seen.state, fleet, memory, seen.settings, now))
    for what, read in (("scaling policies", cloud.policies), ("scheduled actions", cloud.schedules)):
        seen.say(f"Reading {what}")
        yield from judge_rivals(seen.attempt(f"read {what}", partial(read, fleet.rosters)) or ())


def _of_permissions(seen: Inspection, installation: Installation) -> Iterator[Finding]:
    seen.say("Checking permissions")
    wanted = rights_wanted(seen.options)
    denied = seen.attempt("check the autoscaler's roles", lambda: denied_rights(seen.api, installation, wanted))
    yield from judge_rights(f"{installation.namespace}/{installation.account}", denied or (), seen.options)
    if seen.cloud and (groups := list(seen.state.all(Group))):
        read = partial(_of_iam_role, seen, seen.cloud, installation, groups[0])
        yield from seen.attempt("check the autoscaler's IAM role", read) or ()


def _of_iam_role(seen: Inspection, cloud: AwsSurvey, installation: Installation, group: str) -> list[Finding]:
    role = annotated_role(seen.api, installation) or cloud.pod_identity_role(
        group, installation.namespace, installation.account
    )
    if not role:
        seen.notes.add("Could not check the autoscaler's IAM role: it has none by IRSA or Pod Identity.")
        return []
    return list(judge_actions(role, cloud.denied_actions(role, group)))
