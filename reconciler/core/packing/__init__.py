"""Choose the cheapest nodes that hold a set of pods. Pure arithmetic: the same problem gives the same packing."""

from reconciler.core.packing.problem import Bin, Packing, Problem
from reconciler.core.packing.solver import DEFAULT_EFFORT, fill, lower_bound, pack

__all__ = ["DEFAULT_EFFORT", "Bin", "Packing", "Problem", "fill", "lower_bound", "pack"]
