"""Names for the array types used in annotations."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Mask: TypeAlias = NDArray[np.bool_]
Matrix: TypeAlias = Any  # a NumPy array of any numeric type, or a SciPy sparse array
