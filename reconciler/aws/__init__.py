"""The AWS port: it translates, and never decides."""
