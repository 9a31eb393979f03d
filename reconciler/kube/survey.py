"""What the read-only commands ask of Kubernetes besides the lists: how the autoscaler is run, and what it may do."""

import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from urllib.parse import quote

from msgspec import Struct

from reconciler.kube.api import Api, Json
from reconciler.model.audit import Right
from reconciler.model.options import Options

DISCOVERY_FLAGS = ("node-group-auto-discovery", "nodes")
ROLE_ANNOTATION = "eks.amazonaws.com/role-arn"
_PARALLEL_CALLS = 8


class Installation(Struct, frozen=True, kw_only=True):
    """A Deployment of Tidepool or of Cluster Autoscaler."""

    namespace: str
    name: str
    replicas: int
    account: str
    arguments: Sequence[str]

    @property
    def acts(self) -> bool:
        return self.replicas > 0 and not {"--dry-run", "--dry-run=true"} & set(self.arguments)


def flag_name(argument: str) -> str:
    return argument.lstrip("-").partition("=")[0].replace("_", "-") if argument.startswith("-") else ""


def find_installations(api: Api, namespace: str = "") -> list[Installation]:
    """Those that act come first. With no namespace, look in the usual one and only then in all."""
    scopes = [f"/namespaces/{quote(namespace or Options().namespace, safe='')}"] + [""] * (not namespace)
    for scope in scopes:
        deployments = api.call("GET", f"/apis/apps/v1{scope}/deployments?resourceVersion=0").json()["items"]
        if found := [each for deployment in deployments for each in _installations(deployment)]:
            return sorted(found, key=lambda each: not each.acts)
    return []


def annotated_role(api: Api, installation: Installation) -> str:
    path = f"/api/v1/namespaces/{installation.namespace}/serviceaccounts/{installation.account}"
    return str(api.call("GET", path).json()["metadata"].get("annotations", {}).get(ROLE_ANNOTATION, ""))


def denied_rights(api: Api, installation: Installation, rights: Sequence[Right]) -> list[Right]:
    """A SubjectAccessReview is a question: the server stores nothing."""
    with ThreadPoolExecutor(_PARALLEL_CALLS) as workers:
        answers = list(workers.map(partial(_is_allowed, api, installation), rights))
    return [right for right, allowed in zip(rights, answers, strict=True) if not allowed]


def _is_allowed(api: Api, installation: Installation, right: Right) -> bool:
    resource, _, subresource = right.resource.partition("/")
    what = {"verb": right.verb, "group": right.group, "resource": resource, "subresource": subresource}
    spec = {
        "user": f"system:serviceaccount:{installation.namespace}:{installation.account}",
        "groups": [
            "system:authenticated",
            "system:serviceaccounts",
            f"system:serviceaccounts:{installation.namespace}",
        ],
        "resourceAttributes": what | {"name": right.name, "namespace": right.namespace},
    }
    reply = api.call("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", {"spec": spec})
    return bool(reply.json()["status"]["allowed"])


def _installations(deployment: Json) -> Iterator[Installation]:
    metadata, pod = deployment["metadata"], deployment["spec"]["template"]["spec"]
    for container in pod["containers"]:
        words = [*container.get("command", ()), *container.get("args", ())]
        program = " ".join([container.get("image", ""), *words])
        if any(flag_name(word) in DISCOVERY_FLAGS for word in words) and re.search(
            "autoscaler|reconciler|tidepool", program
        ):
            first = next(index for index, word in enumerate(words) if word.startswith(("--", "-n")))
            yield Installation(
                namespace=metadata["namespace"],
                name=metadata["name"],
                replicas=deployment["spec"].get("replicas", 1),
                account=pod.get("serviceAccountName", "default"),
                arguments=[_expanded(word, container, metadata["namespace"]) for word in words[first:]],
            )


def _expanded(argument: str, container: Json, namespace: str) -> str:
    """As the kubelet expands `$(NAME)` and `$$`, for the values that the Deployment itself gives."""
    values = {}
    for variable in container.get("env", ()):
        if "value" in variable:
            values[variable["name"]] = variable["value"]
        elif variable.get("valueFrom", {}).get("fieldRef", {}).get("fieldPath") == "metadata.namespace":
            values[variable["name"]] = namespace
    return re.sub(r"\$\$|\$\(([^)]+)\)", lambda match: values.get(match[1], match[0]) if match[1] else "$", argument)
