"""Lowers the bill by moves: some nodes go, and a cheaper set, perhaps none, is bought first."""
