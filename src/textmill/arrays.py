"""Names for the array types that the library passes around."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.floating[Any]]
Rows: TypeAlias = NDArray[np.intp]  # positions in a table
Indicators: TypeAlias = NDArray[np.bool_]  # rows x classes; one True a row unless multi-label
Matrix: TypeAlias = Any  # rows x features, float32: a scipy.sparse.csr_array or a NumPy array
