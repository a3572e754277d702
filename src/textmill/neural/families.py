"""The model families that read the text itself."""

import math
import time
from functools import partial
from typing import Any

from textmill.data.batch import Batch
from textmill.errors import InputError, TextmillError, require_extra
from textmill.models.base import Family, Scorer, TextProblem
from textmill.neural.child import run_in_child
from textmill.neural.hub import encoders_to_fine_tune, find_trainable
from textmill.neural.lesson import Lesson

_ACTIVATIONS = ("sigmoid", "softmax", "tanh")
_PATIENCE = 3  # epochs without a better score...
_PATIENT_ROWS = 20_000  # ...and rows, since a small set's epochs are only a few steps each


def _fit_lstm(
    problem: TextProblem,
    *,
    vocabulary: int,
    units: int,
    activation: str,
    vectors: str | None,
    epochs: int,
    learning_rate: float,
) -> Scorer:
    require_extra("deep", "tensorflow", "The LSTM")
    if activation not in _ACTIVATIONS:
        raise InputError(f"`activation` must be one of {', '.join(_ACTIVATIONS)}: {activation!r}.")
    _check_count("vocabulary", vocabulary, least=3)
    _check_count("units", units)
    _check_count("epochs", epochs)
    _check_rate(learning_rate)
    settings = (vocabulary, units, activation, vectors, epochs, learning_rate)
    return _best_epoch(problem, "textmill.neural.lstm:train", _lesson(problem), *settings)


def _fit_fine_tuned(
    problem: TextProblem, *, encoder: str | None, learning_rate: float | None, epochs: int | None
) -> Scorer:
    """A setting of None is chosen to suit the data, the model and the time."""
    if epochs is not None:
        _check_count("epochs", epochs)
    if learning_rate is not None:
        _check_rate(learning_rate)
    lesson = _lesson(problem)  # first, so that a download counts against the time
    name = encoder or encoders_to_fine_tune(problem.texts, problem.seconds)[0]
    arguments = (lesson, find_trainable(name), learning_rate, epochs)
    # Its learning rate falls to zero, so a later epoch is better unless clearly shown to be worse.
    return _best_epoch(problem, "textmill.neural.fine_tuning:train", *arguments, leeway=1)


def _lesson(problem: TextProblem) -> Lesson:
    return Lesson(
        problem.texts,
        problem.targets,
        problem.multilabel,
        problem.class_weights,
        problem.seed,
        deadline=time.monotonic() + problem.seconds,
        validation_rows=len(problem.validation_texts),
    )


def _best_epoch(problem: TextProblem, trainer: str, *arguments: Any, leeway: float = 0) -> Scorer:
    """Train in a child process, judging each epoch's exported model: the one that is served.

    Scores within `leeway` standard errors of the best count as its equals.
    """
    patience = max(_PATIENCE, _PATIENT_ROWS // len(problem.texts))
    best: Scorer | None = None
    best_score, improved = -math.inf, 0
    with run_in_child(trainer, *arguments) as epochs:
        for epoch, (loss, scorer) in enumerate(epochs, start=1):
            if not math.isfinite(loss):
                break
            score = problem.on_epoch(epoch, loss, scorer.scores(Batch(problem.validation_texts)))
            noise = leeway * math.sqrt(abs(score * (1 - score)) / len(problem.validation_texts))
            if score > best_score - noise:
                improved = epoch
            if not score < best_score - noise:  # of equals, the one that has trained longer
                best, best_score = scorer, max(best_score, score)
            if epoch - improved >= patience:
                break
    if best is None:
        raise TextmillError("The network's training diverged. Lower its `learning_rate`.")
    return best


def _check_count(key: str, value: object, least: int = 1) -> None:
    if not isinstance(value, int) or value < least:
        raise InputError(f"`{key}` must be a whole number, at least {least}: {value!r}.")


def _check_rate(value: object) -> None:
    if not isinstance(value, int | float) or not 0 < value <= 1:
        raise InputError(f"`learning_rate` must be a number above 0 and at most 1: {value!r}.")


_LSTM_DEFAULTS: dict[str, Any] = {
    "vocabulary": 5000,
    "units": 100,
    "activation": "sigmoid",
    "vectors": None,
    "epochs": 12,
    "learning_rate": 0.002,
}
_FINE_TUNED_DEFAULTS: dict[str, Any] = {"encoder": None, "learning_rate": None, "epochs": None}

LSTM = Family(
    partial(_fit_lstm, **_LSTM_DEFAULTS),
    defaults=_LSTM_DEFAULTS,
    space={"learning_rate": {"low": 0.0005, "high": 0.005, "log": True}},
    reads_text=True,
)
FINE_TUNED = Family(
    partial(_fit_fine_tuned, **_FINE_TUNED_DEFAULTS), defaults=_FINE_TUNED_DEFAULTS, reads_text=True
)
