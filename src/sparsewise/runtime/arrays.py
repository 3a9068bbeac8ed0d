"""Names for the array types used in annotations, and storage that kernels read fastest."""

import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Mask: TypeAlias = NDArray[np.bool_]
Matrix: TypeAlias = Any  # a NumPy array of any numeric type, or a SciPy sparse array


def aligned_zeros(*shape: int) -> Floats:
    """Zeros that start on a cache line. A vector load that straddles two costs double."""
    size = math.prod(shape)
    storage = np.zeros(size + 8)
    return storage[-storage.ctypes.data % 64 // 8 :][:size].reshape(shape)
