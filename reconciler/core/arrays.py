"""Names for the vectors that have one entry for each node."""

import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.bool_]
Ints = NDArray[np.int64]
Floats = NDArray[np.float64]

UNLIMITED = 10**9


def padded(column: Ints, size: int) -> Ints:
    return np.concatenate([column, np.zeros(size - len(column), np.int64)])
