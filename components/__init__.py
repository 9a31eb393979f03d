"""Pulumi components for an EKS cluster whose node pools Tidepool resizes."""
