"""Dynamic resources that stand between a delete and running nodes, or wait for nodes to start.

A stack's state holds each provider's module and class name, and the inputs that it was last given. A later release
loads them to delete what an earlier one declared: so no provider may move, and a new input needs a default.
"""
