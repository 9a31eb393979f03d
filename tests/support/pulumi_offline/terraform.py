"""A client for Terraform's plugin protocol, version 5, with only the fields that we use."""

import json
import re
import time
from typing import NamedTuple

import grpc
import msgpack
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from tests.support.processes import Child

UNKNOWN = msgpack.ExtType(0, b"\0")
START_SECONDS = 120

# A plugin starts only if it finds this well-known value, which is no secret.
HANDSHAKE = {
    "TF_PLUGIN_MAGIC_COOKIE": "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2",
    "PLUGIN_PROTOCOL_VERSIONS": "5",
}
QUIET = {"TF_LOG_SDK": "off", "TF_LOG_PROVIDER": "off"}

# Each field's number and type. A type in a list is repeated.
MESSAGES = {
    "Value": {"msgpack": (1, "bytes")},
    "Step": {"name": (1, "string")},
    "Path": {"steps": (1, ["Step"])},
    "Diagnostic": {"severity": (1, "int64"), "summary": (2, "string"), "detail": (3, "string"), "path": (4, "Path")},
    "Attribute": {
        "name": (1, "string"),
        "type": (2, "bytes"),
        "required": (4, "bool"),
        "optional": (5, "bool"),
        "computed": (6, "bool"),
    },
    "NestedBlock": {"name": (1, "string"), "block": (2, "Block"), "nesting": (3, "int64")},
    "Block": {"attributes": (2, ["Attribute"]), "blocks": (3, ["NestedBlock"])},
    "Schema": {"block": (2, "Block")},
    "NamedSchema": {"name": (1, "string"), "schema": (2, "Schema")},
    "GetSchemaRequest": {},
    "GetSchemaResponse": {
        "provider": (1, "Schema"),
        "resources": (2, ["NamedSchema"]),
        "data_sources": (3, ["NamedSchema"]),
        "diagnostics": (4, ["Diagnostic"]),
    },
    "ConfigureRequest": {"version": (1, "string"), "config": (2, "Value")},
    "ConfigureResponse": {"diagnostics": (1, ["Diagnostic"])},
    "ValidateResourceTypeConfigRequest": {"type": (1, "string"), "config": (2, "Value")},
    "ValidateResourceTypeConfigResponse": {"diagnostics": (1, ["Diagnostic"])},
    "ReadResourceRequest": {"type": (1, "string"), "state": (2, "Value"), "private": (3, "bytes")},
    "ReadResourceResponse": {"state": (1, "Value"), "diagnostics": (2, ["Diagnostic"]), "private": (3, "bytes")},
    "PlanResourceChangeRequest": {
        "type": (1, "string"),
        "prior": (2, "Value"),
        "proposed": (3, "Value"),
        "config": (4, "Value"),
        "private": (5, "bytes"),
    },
    "PlanResourceChangeResponse": {
        "state": (1, "Value"),
        "replacing": (2, ["Path"]),
        "private": (3, "bytes"),
        "diagnostics": (4, ["Diagnostic"]),
    },
    "ApplyResourceChangeRequest": {
        "type": (1, "string"),
        "prior": (2, "Value"),
        "planned": (3, "Value"),
        "config": (4, "Value"),
        "private": (5, "bytes"),
    },
    "ApplyResourceChangeResponse": {"state": (1, "Value"), "private": (2, "bytes"), "diagnostics": (3, ["Diagnostic"])},
    "ReadDataSourceRequest": {"type": (1, "string"), "config": (2, "Value")},
    "ReadDataSourceResponse": {"state": (1, "Value"), "diagnostics": (2, ["Diagnostic"])},
}
ERROR_SEVERITY = 1
COLLECTION_BY_NESTING = {2: "list", 3: "set"}


class TerraformError(Exception):
    pass


class Type(NamedTuple):
    kind: str  # "string", "number", "bool", "dynamic", "list", "set", "map" or "object".
    element: "Type | None" = None
    fields: "dict[str, Field] | None" = None


class Field(NamedTuple):
    type: Type
    settable: bool = True
    computed: bool = False
    block: bool = False  # When absent it is empty, not null.


def pack(value):
    return {"msgpack": msgpack.packb(value)}


def unpack(value):
    return msgpack.unpackb(value.msgpack, ext_hook=lambda *_: UNKNOWN)


def type_of(block):
    fields = {
        each.name: Field(_parse_type(json.loads(each.type)), each.required or each.optional, each.computed)
        for each in block.attributes
    }
    for nested in block.blocks:
        inner, collection = type_of(nested.block), COLLECTION_BY_NESTING.get(nested.nesting)
        fields[nested.name] = Field(Type(collection, inner), block=True) if collection else Field(inner)
    return Type("object", fields=fields)


def _parse_type(spelling):
    if isinstance(spelling, str):
        return Type(spelling)
    kind, inner = spelling
    if kind == "object":
        return Type(kind, fields={name: Field(_parse_type(each)) for name, each in inner.items()})
    return Type(kind, _parse_type(inner))


def _message_classes():
    proto_field = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="terraform.proto", syntax="proto3")
    for message_name, fields in MESSAGES.items():
        message = file.message_type.add(name=message_name)
        for name, (number, declared) in fields.items():
            repeated = isinstance(declared, list)
            kind = declared[0] if repeated else declared
            field = message.field.add(name=name, number=number)
            field.label = proto_field.LABEL_REPEATED if repeated else proto_field.LABEL_OPTIONAL
            if kind in MESSAGES:
                field.type, field.type_name = proto_field.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = getattr(proto_field, f"TYPE_{kind.upper()}")
    return message_factory.GetMessages([file], descriptor_pool.DescriptorPool())


class Provider:
    """A running provider binary. Use it as a context manager."""

    def __init__(self, binary, log_path, environment):
        self._messages = _message_classes()
        self._child = Child([binary], log_path, environment | HANDSHAKE | QUIET)

    def __enter__(self):
        self._channel = grpc.insecure_channel(f"unix:{self._socket()}", [("grpc.max_receive_message_length", -1)])
        schemas = self.call("GetSchema")
        self.config_block = schemas.provider.block
        self.resource_blocks = {each.name: each.schema.block for each in schemas.resources}
        self.data_source_blocks = {each.name: each.schema.block for each in schemas.data_sources}
        return self

    def __exit__(self, *_):
        self._channel.close()
        self._child.kill()

    def call(self, method, seconds=None, /, **fields):
        request, response = self._messages[f"{method}Request"], self._messages[f"{method}Response"]
        send = self._channel.unary_unary(
            f"/tfplugin5.Provider/{method}", request.SerializeToString, response.FromString
        )
        answer = send(request(**fields), timeout=seconds)
        errors = [
            f"{'.'.join(step.name for step in each.path.steps if step.name)}: {each.summary} {each.detail}"
            for each in answer.diagnostics
            if each.severity == ERROR_SEVERITY
        ]
        if errors:
            raise TerraformError("; ".join(errors))
        return answer

    def _socket(self):
        deadline = time.monotonic() + START_SECONDS
        while self._child.alive and time.monotonic() < deadline:
            if announced := re.search(r"\|unix\|([^|]+)\|", self._child.log()):
                return announced[1]
            time.sleep(0.1)
        raise RuntimeError(f"the Terraform provider did not start:\n{self._child.log()[-2000:]}")
