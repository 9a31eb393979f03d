"""Frozen values, and the contract between the components and the reconciler."""
