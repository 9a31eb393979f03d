"""Replays a saved cluster on the pools of a stack file."""
