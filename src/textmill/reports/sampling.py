"""Random samples of rows, for the parts of a report that would be slow on all of them."""

import numpy as np

from textmill.arrays import Rows


def sample_rows(rows: int, most: int) -> Rows:
    """The sorted positions of at most `most` random rows, the same on every call."""
    if rows <= most:
        return np.arange(rows)
    return np.sort(np.random.default_rng(0).choice(rows, most, replace=False))
