"""Stands in for pulumi-resource-docker-build. It builds and pushes nothing."""

# ruff: noqa: N802  # The protocol names the methods.

from google.protobuf import empty_pb2
from pulumi.runtime.proto import provider_pb2

from tests.support.pulumi_offline.plugin import UNKNOWN, Plugin, from_wire, to_wire

DIGEST = "sha256:" + "d1" * 32


class DockerPlugin(Plugin):
    name = "docker-build"
    version = "0.0.22"

    def Diff(self, request, context):
        # Like the real plugin, overlook a registry's password, which is new each time.
        for inputs in (request.old_inputs, request.news):
            inputs.fields.pop("registries", None)
        return super().Diff(request, context)

    def Create(self, request, context):
        return provider_pb2.CreateResponse(id=DIGEST, properties=_outputs(request.properties, request.preview))

    def Update(self, request, context):
        return provider_pb2.UpdateResponse(properties=_outputs(request.news, request.preview))

    def Read(self, request, context):
        return provider_pb2.ReadResponse(id=request.id, properties=request.properties, inputs=request.inputs)

    def Delete(self, request, context):
        return empty_pb2.Empty()


def _outputs(inputs, preview):
    return to_wire(from_wire(inputs) | {"digest": UNKNOWN if preview else DIGEST})
