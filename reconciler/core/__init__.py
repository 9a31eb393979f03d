"""Every decision, as pure functions: no client, clock, thread or log."""
