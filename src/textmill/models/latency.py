"""Measures how long a model takes to score a text."""

import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from textmill.data.batch import Batch
from textmill.models.model import Model
from textmill.models.staged import Staged

_TEXTS = 25
_SAMPLE_SECONDS = 0.3  # a sample that takes this long is large enough to time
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


def seconds_for_all(predict: Callable[[Batch], object], batch: Batch) -> float:
    """An estimate of the time that all these rows take, from a small sample of them."""
    predict(batch[:1])
    size = 8
    while True:
        sample, started = batch[:: max(1, len(batch) // size)], time.perf_counter()
        predict(sample)
        seconds = time.perf_counter() - started
        if seconds > _SAMPLE_SECONDS or len(sample) == len(batch):
            return seconds * len(batch) / max(len(sample), 1)
        size *= 3


def first_stage(model: Model) -> Model:
    """A copy of the model in which the first stage, if it has stages, answers every text."""
    if isinstance(model.scorer, Staged):
        return replace(model, scorer=model.scorer.only(0))
    return model


def slowest_path(model: Model) -> Model:
    """A copy of the model in which every text passes through all the stages, if it has any."""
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
    slowest_path(model).classify(batch[:1])  # loads every stage
    sample = batch[:: max(1, len(batch) // _TEXTS_FOR_A_MEAN)][:_TEXTS_FOR_A_MEAN]
    started = time.process_time()
    model.classify(sample)
    return 1000 * (time.process_time() - started) / len(sample)
