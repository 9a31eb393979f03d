"""Finds the nodes that have to go, and marks each in its turn. The drain does the rest."""

from reconciler.core.orders.dispatch import Orders

__all__ = ["Orders"]
