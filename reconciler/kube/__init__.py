"""The Kubernetes port: it translates, and never decides."""
