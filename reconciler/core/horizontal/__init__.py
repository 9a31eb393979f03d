"""The Horizontal Pod Autoscaler's own algorithm, and the room that is bought ahead of it."""
