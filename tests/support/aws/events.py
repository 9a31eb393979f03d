"""EventBridge's events, as message bodies."""

import json


def event(source, detail_type, detail):
    envelope = {"version": "0", "id": "7bf73129", "time": "2027-01-02T09:00:00Z", "region": "us-east-1"}
    return json.dumps(envelope | {"source": source, "detail-type": detail_type, "resources": [], "detail": detail})


def warning(instance_id):
    detail = {"instance-id": instance_id, "instance-action": "terminate"}
    return event("aws.ec2", "EC2 Spot Instance Interruption Warning", detail)


def advice(instance_id):
    return event("aws.ec2", "EC2 Instance Rebalance Recommendation", {"instance-id": instance_id})


def state_change(instance_id, state):
    return event("aws.ec2", "EC2 Instance State-change Notification", {"instance-id": instance_id, "state": state})


def hook(instance_id):
    detail = {"EC2InstanceId": instance_id, "AutoScalingGroupName": "web", "LifecycleHookName": "tidepool-drain"}
    return event("aws.autoscaling", "EC2 Instance-terminate Lifecycle Action", detail)


def health(*instance_ids, **fields):
    detail = {
        "service": "EC2",
        "eventTypeCategory": "scheduledChange",
        "startTime": "Sat, 02 Jan 2027 09:00:00 GMT",
        "affectedEntities": [{"entityValue": each} for each in instance_ids],
    }
    return event("aws.health", "AWS Health Event", detail | fields)
