"""Stands in for pulumi-resource-aws, by forwarding to the Terraform provider that it wraps."""

# ruff: noqa: N802  # The protocol names the methods.

import base64
import importlib
import re
import threading
from typing import NamedTuple

import grpc
import msgpack
from google.protobuf import empty_pb2
from pulumi import _types as sdk_types
from pulumi.runtime.proto import provider_pb2

from tests.support.pulumi_offline import bridge, terraform
from tests.support.pulumi_offline.plugin import (
    NO_CHANGES,
    SOME_CHANGES,
    Plugin,
    from_wire,
    generated_name,
    to_wire,
    type_token,
)
from tests.support.pulumi_offline.terraform import pack, unpack

STATE_KEY = "__terraform"  # The output in which Terraform's own state is kept between commands.
IRREGULAR_NAMES = {"aws:autoscaling/getAmiIds:getAmiIds": "aws_autoscaling_groups"}
# The provider deletes these at once, then spends up to two minutes seeing that they stay deleted.
SLOW_TO_CONFIRM, SLOW_TO_CONFIRM_SECONDS = ("aws_sqs_queue", "aws_sqs_queue_policy"), 5


class Kind(NamedTuple):
    """A resource type or a data source, as both sides know it."""

    name: str
    type: terraform.Type
    sdk_fields: dict


class AwsPlugin(Plugin):
    name = "aws"
    version = "7.51.1"

    def __init__(self, provider):
        self._provider = provider
        self._kinds = {}
        self._regions = set()
        self._lock = threading.RLock()  # pulumi_aws loads its modules lazily, which is not safe across threads.

    def Configure(self, request, context):
        region = from_wire(request.args)["region"]
        with self._lock:
            if region not in self._regions:
                config = {"region": region, "skipMetadataApiCheck": "true", "maxRetries": 1}
                declared = terraform.type_of(self._provider.config_block)
                self._provider.call("Configure", version="1.9.0", config=pack(bridge.to_terraform(config, declared)))
                self._regions = {region}
        return super().Configure(request, context)

    def Check(self, request, context):
        kind, inputs = self._kind(type_token(request.urn)), from_wire(request.news)
        name_field = kind.type.fields.get("name")
        if name_field and name_field.settable and not {"name", "namePrefix"} & inputs.keys():
            inputs["name"] = from_wire(request.olds).get("name") or generated_name(request)
        try:
            config = pack(bridge.to_terraform(inputs, kind.type))
            self._provider.call("ValidateResourceTypeConfig", type=kind.name, config=config)
        except terraform.TerraformError as error:
            return provider_pb2.CheckResponse(failures=[provider_pb2.CheckFailure(reason=str(error))])
        return provider_pb2.CheckResponse(inputs=to_wire(inputs))

    def Diff(self, request, context):
        kind = self._kind(type_token(request.urn))
        prior, _, plan = self._plan(kind, request.olds, request.news)
        planned = unpack(plan.state)
        changed = {
            name
            for name, field in kind.type.fields.items()
            if bridge.canonical(prior[name], field.type) != bridge.canonical(planned[name], field.type)
        }
        replacing = changed & {path.steps[0].name for path in plan.replacing} - {"id"}
        pulumi_names = {bridge.terraform_name(key, kind.type.fields): key for key in kind.sdk_fields}
        named_by_program = bool(prior.get("name")) and not re.search("-[0-9a-f]{7}$", prior["name"])
        return provider_pb2.DiffResponse(
            changes=SOME_CHANGES if changed else NO_CHANGES,
            diffs=[pulumi_names.get(name, name) for name in changed],
            replaces=[pulumi_names.get(name, name) for name in replacing],
            deleteBeforeReplace=bool(replacing) and named_by_program,
        )

    def Create(self, request, context):
        kind = self._kind(type_token(request.urn))
        result = self._apply(kind, None, request.properties, preview=request.preview)
        state = unpack(result.state)
        identifier = "" if request.preview else state.get("id") or state["arn"]
        return provider_pb2.CreateResponse(id=identifier, properties=self._outputs(kind, result))

    def Update(self, request, context):
        kind = self._kind(type_token(request.urn))
        result = self._apply(kind, request.olds, request.news, preview=request.preview)
        return provider_pb2.UpdateResponse(properties=self._outputs(kind, result))

    def Read(self, request, context):
        kind = self._kind(type_token(request.urn))
        prior, private = _stored(request.properties)
        result = self._provider.call("ReadResource", type=kind.name, state=pack(prior), private=private)
        if not unpack(result.state):
            return provider_pb2.ReadResponse()
        return provider_pb2.ReadResponse(id=request.id, properties=self._outputs(kind, result), inputs=request.inputs)

    def Delete(self, request, context):
        prior, private = _stored(request.properties)
        kind = self._kind(type_token(request.urn))
        fields = {"prior": pack(prior), "planned": pack(None), "config": pack(None), "private": private}
        seconds = SLOW_TO_CONFIRM_SECONDS if kind.name in SLOW_TO_CONFIRM else None
        try:
            self._provider.call("ApplyResourceChange", seconds, type=kind.name, **fields)
        except grpc.RpcError as error:
            if error.code() is not grpc.StatusCode.DEADLINE_EXCEEDED:
                raise
        return empty_pb2.Empty()

    def Invoke(self, request, context):
        kind = self._kind(request.tok)
        config = pack(bridge.to_terraform(from_wire(request.args), kind.type))
        result = self._provider.call("ReadDataSource", type=kind.name, config=config)
        return provider_pb2.InvokeResponse(**{"return": to_wire(self._to_pulumi(kind, unpack(result.state)))})

    def _plan(self, kind, old_outputs, inputs):
        prior, private = _stored(old_outputs) if old_outputs else (None, b"")
        config = bridge.to_terraform(from_wire(inputs), kind.type)
        plan = self._provider.call(
            "PlanResourceChange",
            type=kind.name,
            prior=pack(prior),
            proposed=pack(bridge.proposed(prior, config, kind.type)),
            config=pack(config),
            private=private,
        )
        return prior, config, plan

    def _apply(self, kind, old_outputs, inputs, *, preview):
        prior, config, plan = self._plan(kind, old_outputs, inputs)
        if preview:
            return plan
        return self._provider.call(
            "ApplyResourceChange",
            type=kind.name,
            prior=pack(prior),
            planned=plan.state,
            config=pack(config),
            private=plan.private,
        )

    def _outputs(self, kind, result):
        state = unpack(result.state)
        stored = base64.b64encode(msgpack.packb([state, result.private])).decode()
        return to_wire(self._to_pulumi(kind, state) | {STATE_KEY: stored})

    def _to_pulumi(self, kind, state):
        with self._lock:
            return bridge.to_pulumi(state, kind.type, kind.sdk_fields)

    def _kind(self, token):
        with self._lock:
            if token not in self._kinds:
                self._kinds[token] = self._find_kind(token)
            return self._kinds[token]

    def _find_kind(self, token):
        """A token is like `aws:ec2/natGateway:NatGateway` or `aws:ssm/getParameter:getParameter`."""
        _, path, member = token.split(":")
        service = path.split("/")[0]
        module = importlib.import_module("pulumi_aws" if service == "index" else f"pulumi_aws.{service}")
        noun = member.removeprefix("get")
        if noun == member:
            blocks, sdk_fields = self._provider.resource_blocks, sdk_types.resource_types(getattr(module, member))
        else:
            blocks = self._provider.data_source_blocks
            sdk_fields = sdk_types.output_type_types(getattr(module, f"Get{noun}Result"))
        by_letters = {name.replace("_", ""): name for name in blocks}
        spellings = (f"aws{prefix}{noun.lower()}" for prefix in (service, "", "vpc"))
        name = IRREGULAR_NAMES.get(token) or next(by_letters[each] for each in spellings if each in by_letters)
        return Kind(name, terraform.type_of(blocks[name]), sdk_fields)


def _stored(outputs):
    """Terraform's state and private data."""
    return msgpack.unpackb(base64.b64decode(from_wire(outputs)[STATE_KEY]))
