"""The loop, and the operations that take time."""
