"""What the stand-in plugins share: Pulumi's wire values, and a server for its provider protocol."""

# ruff: noqa: N802  # The protocol names the methods.

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc
from google.protobuf import empty_pb2, json_format, struct_pb2
from pulumi.runtime import rpc
from pulumi.runtime.proto import plugin_pb2, provider_pb2, provider_pb2_grpc

UNKNOWN = rpc.UNKNOWN  # Stands for any value that a preview cannot know yet.
NO_CHANGES = provider_pb2.DiffResponse.DIFF_NONE
SOME_CHANGES = provider_pb2.DiffResponse.DIFF_SOME


def from_wire(struct):
    """Plain values: secrets unwrapped, and whole numbers as integers."""
    return _plain(json_format.MessageToDict(struct))


def to_wire(values):
    return json_format.ParseDict(values, struct_pb2.Struct())


def _plain(value):
    if isinstance(value, dict):
        if rpc.is_rpc_secret(value):
            return _plain(rpc.unwrap_rpc_secret(value))
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def type_token(urn):
    return urn.split("::")[2].split("$")[-1]


def generated_name(check_request):
    """The logical name and a random suffix, as Pulumi's own plugins make."""
    return f"{check_request.urn.split('::')[-1]}-{check_request.randomSeed.hex()[:7]}"


class Plugin(provider_pb2_grpc.ResourceProviderServicer):
    """Accepts any configuration and inputs, and sees a change wherever the inputs differ."""

    name = ""
    version = ""

    def GetPluginInfo(self, request, context):
        return plugin_pb2.PluginInfo(version=self.version)

    def CheckConfig(self, request, context):
        return provider_pb2.CheckResponse(inputs=request.news)

    def DiffConfig(self, request, context):
        return provider_pb2.DiffResponse(changes=NO_CHANGES)

    def Configure(self, request, context):
        return provider_pb2.ConfigureResponse(supportsPreview=True)

    def Check(self, request, context):
        return provider_pb2.CheckResponse(inputs=request.news)

    def Diff(self, request, context):
        same = from_wire(request.old_inputs) == from_wire(request.news)
        return provider_pb2.DiffResponse(changes=NO_CHANGES if same else SOME_CHANGES)

    def Cancel(self, request, context):
        return empty_pb2.Empty()


@contextmanager
def installed(plugin, bin_folder):
    """Serve the plugin from this process, and put a program in `bin_folder` that tells the engine where.

    One server thus outlives many commands, and none of them pays for its start.
    """
    server = grpc.server(ThreadPoolExecutor(64))
    provider_pb2_grpc.add_ResourceProviderServicer_to_server(plugin, server)
    program = bin_folder / f"pulumi-resource-{plugin.name}"
    program.write_text(f"#!/bin/sh\necho {server.add_insecure_port('127.0.0.1:0')}\nexec sleep 900\n")
    program.chmod(0o755)
    server.start()
    try:
        yield
    finally:
        server.stop(grace=None)
