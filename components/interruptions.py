"""The queue on which the reconciler hears of spot interruptions, maintenance and terminations."""

from __future__ import annotations

import json

import pulumi
import pulumi_aws as aws

from components.component import Component
from components.iam import name_prefix, policy_document
from reconciler.model.lifecycle import EVENT_TYPES

RETENTION_SECONDS = 3600  # Longer than a reconciler should ever be down.


def interruption_queue(owner: Component, cluster_name: str) -> aws.sqs.Queue:
    """EC2's events carry no tags, so it gets those of the whole account and region."""
    name, prefix = f"{owner.prefix}-interruptions", name_prefix(f"{cluster_name}-interruptions")
    pattern = {"source": list(EVENT_TYPES), "detail-type": [each for types in EVENT_TYPES.values() for each in types]}
    rule = aws.cloudwatch.EventRule(name, name_prefix=prefix, event_pattern=json.dumps(pattern), opts=owner.child())
    # SQS's own key, since EventBridge may not use the account's default one in KMS.
    queue = aws.sqs.Queue(
        name,
        name_prefix=prefix,
        sqs_managed_sse_enabled=True,
        message_retention_seconds=RETENTION_SECONDS,
        opts=owner.child(),
    )
    policy = pulumi.Output.all(queue.arn, rule.arn).apply(lambda arns: _queue_policy(*arns))
    admitted = aws.sqs.QueuePolicy(name, queue_url=queue.url, policy=policy, opts=owner.child())
    aws.cloudwatch.EventTarget(
        name, rule=rule.name, target_id="queue", arn=queue.arn, opts=owner.child(depends_on=[admitted])
    )
    return queue


def _queue_policy(queue_arn: str, rule_arn: str) -> str:
    """A message can drain a node, so no other account's rule may send one."""
    return policy_document(
        {
            "Principal": {"Service": "events.amazonaws.com"},
            "Action": "sqs:SendMessage",
            "Resource": queue_arn,
            "Condition": {"ArnEquals": {"aws:SourceArn": rule_arn}},
        },
        {
            "Effect": "Deny",
            "Principal": "*",
            "Action": "sqs:*",
            "Resource": queue_arn,
            "Condition": {"Bool": {"aws:SecureTransport": "false"}},
        },
    )
