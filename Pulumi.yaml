name: tidepool
description: An EKS cluster with per-zone node pools, and the reconciler that resizes them
runtime:
  name: python
  options:
    # Pulumi makes this environment from requirements.txt when it is missing.
    virtualenv: .venv-pulumi
