"""Vertical scaling's decisions. The webhook imports `admission` and `rulebook`, so those two stay clear of NumPy."""
