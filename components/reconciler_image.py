"""Builds the reconciler's image and pushes it to a repository of the cluster's own."""

import json
import os
import re
from pathlib import Path

import pulumi
import pulumi_aws as aws
import pulumi_docker_build as docker_build

from components.component import Component
from reconciler.model.config import ConfigError

CHECKOUT = Path(__file__).resolve().parent.parent
_KEPT_IMAGES = 30


def find_source(given: str) -> str:
    """The folder to build, as a relative path, so that the stack's state is the same on every machine."""
    folder = Path(given) if given else CHECKOUT
    if not ((folder / "Dockerfile").is_file() and (folder / "reconciler").is_dir()):
        problem = f"{folder} is not a clone of Tidepool; give the path of one, or name a ready image in image"
        raise ConfigError("autoscaler.source", problem)
    return os.path.relpath(folder)


def build_image(owner: Component, cluster_name: str, source: str, architecture: str) -> pulumi.Output[str]:
    """The image's address, by digest."""
    repository = aws.ecr.Repository(
        owner.prefix,
        name="tidepool/" + "-".join(re.findall("[a-z0-9]+", cluster_name.lower())),
        force_delete=True,
        opts=owner.child(),
    )
    oldest = {"tagStatus": "any", "countType": "imageCountMoreThan", "countNumber": _KEPT_IMAGES}
    expiry = aws.ecr.LifecyclePolicy(
        owner.prefix,
        repository=repository.name,
        policy=json.dumps({"rules": [{"rulePriority": 1, "selection": oldest, "action": {"type": "expire"}}]}),
        opts=owner.child(),
    )
    login = aws.ecr.get_authorization_token_output(opts=owner.lookup)
    url = repository.repository_url
    image = docker_build.Image(
        owner.prefix,
        context={"location": source},
        platforms=[docker_build.Platform(f"linux/{architecture}")],
        tags=[pulumi.Output.concat(url, ":latest")],
        push=True,
        build_on_preview=False,
        registries=[{"address": url, "username": login.user_name, "password": pulumi.Output.secret(login.password)}],
        opts=owner.child(depends_on=[expiry], retain_on_delete=True),  # It goes with its repository.
    )
    return pulumi.Output.concat(url, "@", image.digest)
