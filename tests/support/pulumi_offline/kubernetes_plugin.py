"""Stands in for pulumi-resource-kubernetes, with server-side apply on a test's own API server."""

# ruff: noqa: N802  # The protocol names the methods.

import json
import subprocess

from google.protobuf import empty_pb2
from pulumi.runtime.proto import provider_pb2

from tests.support import tools
from tests.support.pulumi_offline.plugin import Plugin, from_wire, to_wire


class KubernetesPlugin(Plugin):
    name = "kubernetes"
    version = "4.34.2"

    def __init__(self, control_plane):
        self._command = [
            tools.bin_folder("control-plane") / "kubectl",
            f"--kubeconfig={control_plane.kubeconfig}",
            f"--cache-dir={control_plane.folder / 'kubectl-cache'}",
        ]

    def Diff(self, request, context):
        response = super().Diff(request, context)
        if _identifier(from_wire(request.old_inputs)) != _identifier(from_wire(request.news)):
            response.replaces.append("metadata")
        return response

    def Create(self, request, context):
        if request.preview:
            return provider_pb2.CreateResponse(properties=request.properties)
        manifest = from_wire(request.properties)
        return provider_pb2.CreateResponse(id=_identifier(manifest), properties=self._apply(manifest))

    def Update(self, request, context):
        outputs = request.news if request.preview else self._apply(from_wire(request.news))
        return provider_pb2.UpdateResponse(properties=outputs)

    def Read(self, request, context):
        live = self._kubectl(from_wire(request.inputs), "get", "--ignore-not-found", "--output=json")
        if not live:
            return provider_pb2.ReadResponse()
        return provider_pb2.ReadResponse(id=request.id, properties=to_wire(json.loads(live)), inputs=request.inputs)

    def Delete(self, request, context):
        self._kubectl(from_wire(request.properties), "delete", "--wait=false", "--ignore-not-found")
        return empty_pb2.Empty()

    def _apply(self, manifest):
        flags = ("--server-side", "--validate=strict", "--field-manager=pulumi-kubernetes", "--output=json")
        return to_wire(json.loads(self._kubectl(manifest, "apply", *flags)))

    def _kubectl(self, manifest, *arguments):
        command = [*self._command, *arguments, "--filename=-"]
        result = subprocess.run(command, input=json.dumps(manifest), text=True, capture_output=True)
        if result.returncode:
            raise RuntimeError(result.stderr.strip())
        return result.stdout


def _identifier(manifest):
    metadata = manifest["metadata"]
    return "/".join(filter(None, (metadata.get("namespace"), metadata["name"])))
