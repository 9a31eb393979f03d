"""Resizes the node pools of an EKS cluster."""
