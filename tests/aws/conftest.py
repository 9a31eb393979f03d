import boto3
import botocore.loaders
import pytest

from reconciler.aws.cloud import AwsCloud
from reconciler.aws.discovery import parse_discovery
from tests.support.aws.cloud import ZONES, Cloud, Group
from tests.support.aws.wire import AwsServer


class Account:
    """The stand-in, and ports that reach it over HTTP."""

    def __init__(self, server):
        self.server, self.cloud, self.ports = server, server.cloud, []

    def add(self, name="web", instance_type="m6i.large", tags=None, **traits):
        """A group that is ours, with its desired instances running."""
        group = Group(name, instance_type, ZONES[0], tags={"ours": ""} | (tags or {}), **traits)
        self.cloud.groups[name] = group
        self.cloud.converge()
        return group

    def port(self, auto_discovery=("asg:tag=ours",), nodes=()):
        self.ports.append(AwsCloud(parse_discovery(auto_discovery, nodes)))
        return self.ports[-1]

    def read(self):
        """The only group, as a port that has just started sees it."""
        (group,) = self.port().groups()
        return group


@pytest.fixture(scope="package")
def _shared_service_models():
    """Each new session would spend a fifth of a second loading them again."""
    loader = botocore.loaders.create_loader()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(botocore.session, "create_loader", lambda _: loader)
        patch.setattr(boto3.Session, "_setup_loader", lambda _: None)
        yield


@pytest.fixture
def aws(monkeypatch, _shared_service_models):
    account = Account(AwsServer(Cloud()))
    monkeypatch.setenv("AWS_ENDPOINT_URL", account.server.url)
    yield account
    for port in account.ports:
        port.close()
    account.server.stop()
