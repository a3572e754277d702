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
    if not len(weights):  # the loop reads the first weight for an absent column
        return csr_array((len(bounds) - 1, 0), dtype=np.float32)
    entries = _weigh(values, columns, bounds, weights, sublinear, unit_length)
    return csr_array(entries, shape=(len(bounds) - 1, len(weights)))


@compiled
def _weigh(
    values: Array, columns: Array, bounds: Array, weights: Array, sublinear: bool, unit_length: bool
) -> tuple[Array, Array, Array]:
    new_values = np.empty(len(values), np.float32)
    new_columns = np.empty(len(values), np.int32)
    new_bounds = np.zeros(len(bounds), np.int32)
    kept = np.uint64(0)  # Numba checks a signed index for being negative, at each use
    for row in range(len(bounds) - 1):
        first = kept
        for entry in range(np.uint64(bounds[row]), np.uint64(bounds[row + 1])):
            value, column = values[entry], columns[entry]
            if sublinear:
                is_usual = value < len(_SUBLINEAR)
                value = _SUBLINEAR[np.uint32(value)] if is_usual else _ONE + np.log(value)
            # Always write, and advance only to keep it: an `if` here is often mispredicted.
            new_values[kept], new_columns[kept] = value * weights[np.uint32(max(column, 0))], column
            kept += np.uint64(column != ABSENT)
        new_bounds[row + 1] = kept
        if unit_length:
            squares = np.float32(0)
            for entry in range(first, kept):
                squares += new_values[entry] * new_values[entry]
            inverse_length = np.float32(1 / np.sqrt(squares)) if squares > 0 else _ONE
            for entry in range(first, kept):
                new_values[entry] *= inverse_length
    return new_values[:kept], new_columns[:kept], new_bounds
