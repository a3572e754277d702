"""One pass over a sparse table that renumbers, drops, weighs and normalises its columns."""

import numpy as np
from scipy.sparse import csr_array

from textmill.arrays import Array
from textmill.features.term_index import ABSENT
from textmill.system.compiled import compiled

_ONE = np.float32(1)
_SUBLINEAR = _ONE + np.log(np.arange(64, dtype=np.float32).clip(min=1))  # of the usual counts


def weigh(
    values: Array,
    columns: Array,
    bounds: Array,
    weights: Array,
    *,
    sublinear: bool = False,
    unit_length: bool = False,
) -> csr_array:
    """Multiply each entry by its column's weight. Entries whose column is `ABSENT` are dropped."""
    entries = _weigh(values, columns, bounds, weights, sublinear, unit_length)
    return csr_array(entries, shape=(len(bounds) - 1, len(weights)))


@compiled
def _weigh(
    values: Array, columns: Array, bounds: Array, weights: Array, sublinear: bool, unit_length: bool
) -> tuple[Array, Array, Array]:
    new_values = np.empty(len(values), np.float32)
    new_columns = np.empty(len(values), np.int32)
    new_bounds = np.zeros(len(bounds), np.int32)
    kept = 0
    for row in range(len(bounds) - 1):
        squares = np.float32(0)
        for entry in range(bounds[row], bounds[row + 1]):
            # Always write, and advance only to keep it: an `if` here is often mispredicted.
            new_values[kept], new_columns[kept] = values[entry], columns[entry]
            kept += columns[entry] != ABSENT
        row_values = new_values[new_bounds[row] : kept]
        row_columns = new_columns[new_bounds[row] : kept]
        for entry in range(len(row_values)):
            value = row_values[entry]
            if sublinear:
                value = _SUBLINEAR[int(value)] if value < len(_SUBLINEAR) else _ONE + np.log(value)
            row_values[entry] = value * weights[np.uint32(row_columns[entry])]
            squares += row_values[entry] * row_values[entry]
        if unit_length and squares > 0:
            inverse_length = np.float32(1 / np.sqrt(squares))
            for entry in range(len(row_values)):
                row_values[entry] *= inverse_length
        new_bounds[row + 1] = kept
    return new_values[:kept], new_columns[:kept], new_bounds
