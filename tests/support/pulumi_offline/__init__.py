"""Runs the real Pulumi engine with no network.

Pulumi's plugin binaries come from its download site, so each has a stand-in:

- `aws` forwards to the real terraform-provider-aws, which pulumi-aws wraps, aimed at moto on loopback;
- `kubernetes` applies objects to a real API server;
- `docker-build` builds nothing, and invents a digest.

They leave out the real bridge's defaults, readiness waits, the kubeconfig that the program builds, and the
minutes for which the AWS provider watches a deleted queue.
"""
