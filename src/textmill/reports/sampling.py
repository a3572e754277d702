"""Reports work on a sample where the whole would be slow."""

import numpy as np

from textmill.arrays import Rows


def sample_rows(rows: int, most: int) -> Rows:
    """Positions in order: every one, or else `most` at random, the same each time."""
    if rows <= most:
        return np.arange(rows)
    return np.sort(np.random.default_rng(0).choice(rows, most, replace=False))
