"""Serves a Python object's methods as AWS operations on loopback, encoded from botocore's own service models.

Operations that the object lacks go to moto, except those of Auto Scaling.
"""

import json
import logging
import re
import threading
from functools import cache, cached_property
from urllib.parse import parse_qsl
from xml.sax.saxutils import escape

import botocore.session
from botocore import xform_name
from werkzeug import Request, Response
from werkzeug.serving import make_server


class AwsError(Exception):
    def __init__(self, code, message, status=400):
        super().__init__(message)
        self.code, self.status = code, status


@cache
def model_of(service):
    return botocore.session.get_session().get_service_model(service)


def decode(shape, form, key, ec2):
    if shape.type_name == "structure":
        members = {}
        for name, member in shape.members.items():
            wire = member.serialization.get("queryName") or member.serialization.get("name", name)
            value = decode(member, form, f"{key}.{wire[0].upper()}{wire[1:]}".lstrip("."), ec2)
            if value not in (None, [], {}):
                members[name] = value
        return members
    if shape.type_name == "list":
        prefix = key if ec2 else f"{key}.member"
        indices = {int(found[1]) for name in form if (found := re.match(rf"{re.escape(prefix)}\.(\d+)", name))}
        return [decode(shape.member, form, f"{prefix}.{index}", ec2) for index in sorted(indices)]
    if key not in form:
        return None
    return {"integer": int, "boolean": lambda text: text == "true"}.get(shape.type_name, str)(form[key])


def encode(shape, value):
    def element(member, default_tag, item):
        tag = member.serialization.get("name", default_tag)
        return f"<{tag}>{encode(member, item)}</{tag}>"

    if shape.type_name == "structure":
        return "".join(element(member, name, value[name]) for name, member in shape.members.items() if name in value)
    if shape.type_name == "list":
        return "".join(element(shape.member, "member", item) for item in value)
    if shape.type_name == "timestamp":
        return value.strftime("%Y-%m-%dT%H:%M:%S.%f")[:-3] + "Z"
    return str(value).lower() if shape.type_name == "boolean" else escape(str(value))


class AwsServer:
    def __init__(self, cloud):
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        self.cloud = cloud
        self.actions = set()  # What the cloud was asked for, as IAM names it.
        self._server = make_server("127.0.0.1", 0, self._serve, threaded=True)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        self._server.shutdown()
        self._server.server_close()

    @cached_property
    def _moto(self):
        from moto.moto_server.werkzeug_app import DomainDispatcherApplication, create_backend_app

        return DomainDispatcherApplication(create_backend_app)

    def _serve(self, environ, start_response):
        request = Request(environ)
        if response := self._answer(request):
            return response(environ, start_response)
        copy = Request.from_values(
            path=request.full_path,
            base_url=self.url,
            method=request.method,
            headers=list(request.headers),
            data=request.get_data(),
        )
        return self._moto(copy.environ, start_response)

    def _answer(self, request):
        scope = re.search(r"/([^/]+)/aws4_request", request.headers.get("Authorization", ""))
        service, body = scope[1] if scope else "", request.get_data()
        if service == "pricing":
            return self._answer_json(service, request.headers["X-Amz-Target"].partition(".")[2], json.loads(body))
        if service == "eks" and (path := re.fullmatch("/clusters/([^/]+)/node-groups/([^/]+)", request.path)):
            return self._answer_json(service, "DescribeNodegroup", {"clusterName": path[1], "nodegroupName": path[2]})
        form = dict(parse_qsl(body.decode())) if service in ("autoscaling", "ec2") else {}
        if service == "autoscaling" or (form and hasattr(self.cloud, xform_name(form["Action"]))):
            return self._answer_xml(service, form)
        return None

    def _perform(self, service, action, arguments):
        self.actions.add(f"{service}:{action}")
        return self.cloud.perform(action, arguments)

    def _answer_json(self, service, action, arguments):
        try:
            reply, status = self._perform(service, action, arguments), 200
        except AwsError as error:
            reply, status = {"__type": error.code, "message": str(error)}, error.status
        return Response(json.dumps(reply), status, content_type="application/x-amz-json-1.1")

    def _answer_xml(self, service, form):
        action, ec2 = form["Action"], service == "ec2"
        operation = model_of(service).operation_model(action)
        try:
            result = self._perform(service, action, decode(operation.input_shape, form, "", ec2))
        except AwsError as error:
            detail = f"<Error><Code>{error.code}</Code><Message>{escape(str(error))}</Message></Error>"
            envelope = "<Response><Errors>{}</Errors></Response>" if ec2 else "<ErrorResponse>{}</ErrorResponse>"
            return Response(envelope.format(detail), error.status, content_type="text/xml")
        text = encode(operation.output_shape, result) if operation.output_shape else ""
        if operation.output_shape and not ec2:
            text = f"<{action}Result>{text}</{action}Result>"
        namespace = model_of(service).metadata["xmlNamespace"]
        return Response(f'<{action}Response xmlns="{namespace}">{text}</{action}Response>', content_type="text/xml")
