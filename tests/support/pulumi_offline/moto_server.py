"""`python -m tests.support.pulumi_offline.moto_server PORT`: moto on loopback, with the gaps that we meet filled.

It echoes what it is told, by the documentation. It is no evidence of how AWS behaves.
"""

import base64
import io
import json
import re
import sys
import threading
import uuid
from contextlib import nullcontext
from urllib.parse import unquote

from moto.autoscaling import models as autoscaling
from moto.autoscaling.responses import AutoScalingResponse
from moto.core.responses import ActionResult
from moto.ec2.models import launch_templates
from moto.server import DomainDispatcherApplication, create_backend_app
from werkzeug import Request, Response, run_simple

FIRST_IMAGE, SECOND_IMAGE = "ami-12c6146b", "ami-1812c061"  # Both are in moto's catalogue.
CERTIFICATE_AUTHORITY = base64.b64encode(b"not a certificate").decode()
SERVICE_CIDR = "172.20.0.0/16"
CLUSTER_SECURITY_GROUP = "sg-0c1c1c1c1c1c1c1c1"

# What hangs from an EKS cluster: its path, the member that holds it in a reply, and the field that names it.
EKS_CHILDREN = {
    "access-entries": ("accessEntry", "principalArn"),
    "addons": ("addon", "addonName"),
    "pod-identity-associations": ("association", "associationId"),
}


def around(owner, name):
    """Replace a method of moto's with a function that is given the original first."""

    def install(replacement):
        original = getattr(owner, name)
        setattr(owner, name, lambda *args, **kwargs: replacement(original, *args, **kwargs))

    return install


def patch_launch_templates():
    @around(launch_templates.LaunchTemplateBackend, "create_launch_template")
    def keep_its_own_tags_out_of_its_launch_data(original, backend, name, description, data, tags):
        given = data.get("TagSpecifications", [])
        given[:] = [each for each in given if each["ResourceType"] != "launch-template"]
        return original(backend, name, description, data, tags)

    @around(launch_templates.LaunchTemplateVersion, "__init__")
    def keep_user_data_launchable(original, version, *args, **kwargs):
        original(version, *args, **kwargs)
        if type(version.data.get("UserData")) is str:
            version.data["UserData"] = launch_templates.Base64EncodedString(version.data["UserData"])


def patch_auto_scaling():
    @around(autoscaling.FakeAutoScalingGroup, "update")
    def keep_what_an_update_leaves_out(original, group, *args, **kwargs):
        policy = group.mixed_instances_policy
        original(group, *args, **kwargs)
        group.mixed_instances_policy = group.mixed_instances_policy or policy

    @around(autoscaling.AutoScalingBackend, "delete_auto_scaling_group")
    def end_protected_instances_too(original, backend, name):
        for state in backend.autoscaling_groups[name].instance_states:
            state.protected_from_scale_in = False
        original(backend, name)

    @around(AutoScalingResponse, "delete_auto_scaling_group")
    def refuse_to_delete_instances_unless_forced(original, response):
        if _group_of(response).instance_states and not response._get_bool_param("ForceDelete"):
            raise autoscaling.AutoscalingClientError("ResourceInUse", "The group still has instances.")
        return original(response)

    @around(autoscaling.LifecycleHook, "__init__")
    def invent_no_notification_target(original, hook, *args, **kwargs):
        original(hook, *args, **kwargs)
        hook.role_arn = hook.notification_target_arn = None

    @around(autoscaling.InstanceState, "__init__")
    def remember_the_template_that_launched_it(original, state, *args, **kwargs):
        original(state, *args, **kwargs)
        state.launch_template = state.auto_scaling_group.launch_template

    del autoscaling.InstanceState.launch_template
    AutoScalingResponse.describe_scaling_activities = lambda _: ActionResult({"Activities": []})
    AutoScalingResponse.launch_instances = _launch_instances


def _group_of(response):
    return response.autoscaling_backend.autoscaling_groups[response._get_param("AutoScalingGroupName")]


def _launch_instances(response):
    group, count = _group_of(response), response._get_int_param("RequestedCapacity")
    group.set_desired_capacity(group.desired_capacity + count)
    ids = [state.instance.id for state in group.instance_states[-count:]]
    launched = {"AvailabilityZone": group.availability_zones[0], "InstanceType": group.instance_type}
    return ActionResult({"Instances": [launched | {"InstanceIds": ids}], "Errors": []})


def _json(body, status=200, headers=None):
    return Response(json.dumps(body), status, headers, content_type="application/json")


class Aws:
    """Answers what moto cannot, and passes it the rest. `/test/...` is for the tests themselves."""

    def __init__(self):
        self._moto = DomainDispatcherApplication(create_backend_app)
        self._lock = threading.Lock()  # moto is not safe across threads.
        self._recommended_image = FIRST_IMAGE
        self._cluster_requests = {}
        self._eks_children = {}
        self._calls = {}  # By access key.

    @Request.application
    def __call__(self, request):
        is_long_poll = request.headers.get("X-Amz-Target") == "AmazonSQS.ReceiveMessage"
        with nullcontext() if is_long_poll else self._lock:
            request.environ["wsgi.input"] = io.BytesIO(request.get_data())
            self._note_call(request)
            return self._for_tests(request) or self._image(request) or self._eks(request) or self._from_moto(request)

    def _from_moto(self, request):
        return Response.from_app(self._moto, request.environ, buffered=True)

    def _note_call(self, request):
        signed = re.search(r"Credential=([^/]+)/[^/]+/[^/]+/([^/]+)/", request.headers.get("Authorization", ""))
        if signed:
            action = request.form.get("Action") or request.headers.get("X-Amz-Target", request.path).split(".")[-1]
            self._calls.setdefault(signed[1], set()).add(f"{signed[2]}:{action}")

    def _for_tests(self, request):
        if request.path == "/test/release-image":
            self._recommended_image = SECOND_IMAGE
            return _json({})
        if request.path.startswith("/test/calls/"):
            return _json(sorted(self._calls.get(request.path.rpartition("/")[2], ())))
        return None

    def _image(self, request):
        if request.headers.get("X-Amz-Target") != "AmazonSSM.GetParameter":
            return None
        name = json.loads(request.get_data())["Name"]
        if not name.startswith("/aws/service/eks/"):
            return None
        parameter = {"Name": name, "ARN": f"arn:aws:ssm:us-east-1::parameter{name}", "Type": "String", "Version": 1}
        return _json({"Parameter": parameter | {"Value": self._recommended_image}})

    def _eks(self, request):
        if request.path == "/addons/supported-versions":
            default = {"clusterVersion": request.args["kubernetesVersion"], "defaultVersion": True}
            versions = [{"addonVersion": "v1.0.0-eksbuild.1", "compatibilities": [default]}]
            return _json({"addons": [{"addonName": request.args["addonName"], "addonVersions": versions}]})
        if child := re.fullmatch(f"/clusters/([^/]+)/({'|'.join(EKS_CHILDREN)})(?:/(.+))?", request.path):
            return self._eks_child(request, child[1], child[2], unquote(child[3] or ""))
        return self._cluster(request) if request.path.startswith("/clusters") else None

    def _eks_child(self, request, cluster, kind, name):
        member, naming_field = EKS_CHILDREN[kind]
        if request.method == "POST" and not name:
            made = {"clusterName": cluster, "status": "ACTIVE", "associationId": f"a-{uuid.uuid4().hex[:17]}"}
            child = json.loads(request.get_data()) | made | {"createdAt": 0, "modifiedAt": 0}
            self._add_identities(cluster, child)
            self._eks_children[cluster, kind, child[naming_field]] = child
            return _json({member: child})
        find = self._eks_children.pop if request.method == "DELETE" else self._eks_children.get
        if child := find((cluster, kind, name), None):
            return _json({member: child})
        return _json({"message": "not found"}, 404, {"X-Amzn-ErrorType": "ResourceNotFoundException"})

    def _add_identities(self, cluster, add_on):
        """An add-on is asked for with its Pod Identity associations, and described with their ARNs."""
        arns = []
        for association in add_on.pop("podIdentityAssociations", []):
            name = f"a-{uuid.uuid4().hex[:17]}"
            self._eks_children[cluster, "pod-identity-associations", name] = association
            arns.append(f"arn:aws:eks:us-east-1:123456789012:podidentityassociation/{cluster}/{name}")
        add_on["podIdentityAssociations"] = arns

    def _cluster(self, request):
        """moto forgets some of what a cluster is made with, and leaves out some of what EKS adds."""
        response = self._from_moto(request)
        cluster = json.loads(response.get_data()).get("cluster") if response.status_code == 200 else None
        if not cluster:
            return response
        if request.path == "/clusters":
            self._cluster_requests[cluster["name"]] = json.loads(request.get_data())
        cluster["accessConfig"] = self._cluster_requests[cluster["name"]].get("accessConfig")
        cluster["certificateAuthority"] = {"data": CERTIFICATE_AUTHORITY}
        cluster["kubernetesNetworkConfig"] = {"ipFamily": "ipv4", "serviceIpv4Cidr": SERVICE_CIDR}
        cluster["resourcesVpcConfig"]["clusterSecurityGroupId"] = CLUSTER_SECURITY_GROUP
        return _json({"cluster": cluster})


if __name__ == "__main__":
    patch_launch_templates()
    patch_auto_scaling()
    run_simple("127.0.0.1", int(sys.argv[1]), Aws(), threaded=True)
