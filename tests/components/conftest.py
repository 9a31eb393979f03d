import gc

import pytest

from tests.support.pulumi_mocks import Account, run_stack

# Pulumi's SDKs load millions of lasting objects, and at the default the collector spends seconds walking them.
gc.set_threshold(200_000)

# As many options as go together, since each run of a whole cluster's program takes a moment.
CLUSTER_STACK = """
aws:profile: work
cluster:
  name: demo
  version: 1.40
  zones: [b, us-east-1a]
  scheduler: MostAllocated
  admins: [arn:aws:iam::123456789012:role/ops]
pools:
  system: {instanceTypes: [m7g.large], minSize: 3, maxSize: 4}
  web: {instanceTypes: [m6i.xlarge], zones: [a], minSize: 1, maxSize: 30}
workloads: {shop: {horizontal: {maxReplicas: 5}, vertical: {}}}
"""


@pytest.fixture(scope="session")
def cluster_stack():
    declared = run_stack(CLUSTER_STACK)
    gc.freeze()  # The SDKs are loaded by now.
    return declared


@pytest.fixture(scope="session")
def pool_stack():
    """Declares a stack with one pool, `work`, for a cluster that is running."""

    def declare(settings, **account):
        return run_stack(f"cluster: {{name: running, existing: true}}\npools:\n  work: {settings}", Account(**account))

    return declare
