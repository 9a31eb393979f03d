"""The AWS stand-in, with the calls that only the deletion guards make."""
# ruff: noqa: N803  Arguments are named as AWS names them.

import json
import re
from urllib.parse import parse_qsl

from tests.support.aws.cloud import Cloud, require
from tests.support.aws.wire import AwsError, AwsServer

ACCOUNT_ID = "123456789012"
CLUSTER_ARN = f"arn:aws:eks:us-east-1:{ACCOUNT_ID}:cluster/demo"


class GuardedCloud(Cloud):
    def __init__(self):
        super().__init__()
        self.cluster_tags = {}  # None once the cluster is gone.
        self.detached = []

    def update_auto_scaling_group(self, AutoScalingGroupName, **sizes):
        group = self._group(AutoScalingGroupName)
        group.min_size, group.max_size = sizes.get("MinSize", group.min_size), sizes.get("MaxSize", group.max_size)
        self._resize(group, sizes.get("DesiredCapacity", min(max(group.desired, group.min_size), group.max_size)))
        return {}

    def detach_instances(self, AutoScalingGroupName, InstanceIds, ShouldDecrementDesiredCapacity):
        require(len(InstanceIds) <= 20, "at most 20 instances a call")
        group = self._group(AutoScalingGroupName)
        self._resize(group, group.desired - len(InstanceIds) * ShouldDecrementDesiredCapacity)
        group.instances = [instance for instance in group.instances if instance.id not in InstanceIds]
        self.detached += InstanceIds
        return {}

    def get_caller_identity(self, account):
        return {"Account": account}

    def assume_role(self, RoleArn, **_):
        """The key that it gives is the number of the role's account."""
        return {"Credentials": {"AccessKeyId": RoleArn.split(":")[4], "SecretAccessKey": "x", "SessionToken": "x"}}

    def describe_cluster(self):
        if self.cluster_tags is None:
            raise AwsError("ResourceNotFoundException", "No cluster found for name: demo.", 404)
        return {"cluster": {"tags": self.cluster_tags}}

    def tag_resource(self, tags):
        self.cluster_tags |= tags
        return {}

    def untag_resource(self, key):
        del self.cluster_tags[key]
        return {}


class GuardedServer(AwsServer):
    def _answer(self, request):
        key, service = re.search("Credential=([^/]+)/.*/([^/]+)/aws4_", request.headers["Authorization"]).groups()
        if service == "sts":
            self._account = key if key.isdigit() else ACCOUNT_ID
            return self._answer_xml(service, dict(parse_qsl(request.get_data().decode())))
        if service != "eks":
            return super()._answer(request)
        if request.method == "POST":
            return self._answer_json(service, "TagResource", {"tags": json.loads(request.get_data())["tags"]})
        if request.method == "DELETE":
            return self._answer_json(service, "UntagResource", {"key": request.args["tagKeys"]})
        return self._answer_json(service, "DescribeCluster", {})

    def _perform(self, service, action, arguments):
        caller = {"account": self._account} if action == "GetCallerIdentity" else {}
        return super()._perform(service, action, arguments | caller)
