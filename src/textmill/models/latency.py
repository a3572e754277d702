"""Measures how long a model takes to score a text."""

import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from textmill.data.batch import Batch
from textmill.models.model import Model
from textmill.models.staged import Staged

_TEXTS = 25
_TEXTS_FOR_A_MEAN = 300  # enough to include the few that reach a last stage


def latency_ms(predict: Callable[[Batch], object], batch: Batch) -> float:
    """The median time that one of these rows takes alone, once the model is warm."""
    predict(batch[:1])
    times = []
    for row in np.linspace(0, len(batch) - 1, _TEXTS, dtype=int).tolist():
        started = time.perf_counter()
        predict(batch[row : row + 1])
        times.append(time.perf_counter() - started)
    return 1000 * float(np.median(times))


def cost_ms(predict: Callable[[Batch], object], batch: Batch, texts: int) -> float:
    """The processor time for each of about this many of the rows, scored together."""
    sample = batch[:: max(1, len(batch) // texts)][:texts]
    started = time.process_time()
    predict(sample)
    return 1000 * (time.process_time() - started) / len(sample)


def slowest_path(model: Model) -> Model:
    """The model as its hardest texts find it: if it has stages, every text passes through all."""
    if isinstance(model.scorer, Staged):
        return replace(model, scorer=model.scorer.slowest_path())
    return model


def slowest_path_ms(model: Model, batch: Batch) -> float:
    """The median time that one of these rows takes alone, if it passes through every stage."""
    return latency_ms(slowest_path(model).answers, batch)


def mean_cost_ms(model: Model, batch: Batch) -> float:
    """The processor time for each of these rows, scored together.

    Give it held-out rows: a first stage is sure of the rows that it learned, and passes none on.
    """
    slowest_path(model).probabilities(batch[:1])  # loads every stage
    return cost_ms(model.probabilities, batch, _TEXTS_FOR_A_MEAN)
