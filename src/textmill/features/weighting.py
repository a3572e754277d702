"""One pass over a sparse table that renumbers, drops, weighs and normalises its columns."""

import numpy as np
from scipy.sparse import csr_array

from textmill.arrays import Array
from textmill.compiled import compiled
from textmill.features.term_index import ABSENT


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
        squares = 0.0
        for entry in range(bounds[row], bounds[row + 1]):
            column, value = columns[entry], values[entry]
            if column == ABSENT:
                continue
            if sublinear and value > 1:
                value = np.float32(1) + np.log(value)
            value *= weights[column]
            new_values[kept], new_columns[kept] = value, column
            squares += value * value
            kept += 1
        if unit_length and squares > 0:
            inverse_length = np.float32(1 / np.sqrt(squares))
            for entry in range(new_bounds[row], kept):
                new_values[entry] *= inverse_length
        new_bounds[row + 1] = kept
    return new_values[:kept], new_columns[:kept], new_bounds
