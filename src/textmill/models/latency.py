"""Measures how long a model takes to score one text."""

import time
from collections.abc import Callable

import numpy as np

from textmill.data.batch import Batch

_TEXTS = 25


def latency_ms(predict: Callable[[Batch], object], batch: Batch) -> float:
    """The median time that one of these rows takes alone, once the model is warm."""
    predict(batch[:1])
    times = []
    for row in np.linspace(0, len(batch) - 1, _TEXTS, dtype=int).tolist():
        started = time.perf_counter()
        predict(batch[row : row + 1])
        times.append(time.perf_counter() - started)
    return 1000 * float(np.median(times))
