"""The model families that read the text itself."""

import math
import time
from typing import Annotated, Any, Literal

from pydantic import Field, PositiveInt

from textmill.data.batch import Batch
from textmill.errors import TextmillError, require_extra
from textmill.models.base import Family, Parameter, Scorer, TextProblem
from textmill.neural.child import run_in_child
from textmill.neural.config import TrainingConfig
from textmill.neural.hub import encoders_to_fine_tune, find_trainable

_PATIENCE = 3  # epochs without a better score...
_PATIENT_ROWS = 20_000  # ...and rows, since a small set's epochs are only a few steps each


def _fit_lstm(problem: TextProblem, **params: Any) -> Scorer:
    require_extra("deep", "tensorflow", "The LSTM")
    return _best_epoch(problem, "textmill.neural.lstm:train", _config(problem), params)


def _fit_fine_tuned(
    problem: TextProblem, *, encoder: str | None, learning_rate: float | None, epochs: int | None
) -> Scorer:
    """A setting of None is chosen to suit the data, the model and the time."""
    config = _config(problem)  # first, so that a download counts against the time
    name = encoder or encoders_to_fine_tune(problem.texts, problem.seconds)[0]
    arguments = (config, find_trainable(name), learning_rate, epochs)
    # Its learning rate falls to zero, so a later epoch is better unless clearly shown to be worse.
    return _best_epoch(problem, "textmill.neural.fine_tuning:train", *arguments, leeway=1)


def _config(problem: TextProblem) -> TrainingConfig:
    return TrainingConfig(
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


_LearningRate = Annotated[float, Field(gt=0, le=1)]

LSTM = Family(
    _fit_lstm,
    {
        "vocabulary": Parameter(Annotated[int, Field(ge=3)], 5000),
        "units": Parameter(PositiveInt, 100),
        "activation": Parameter(Literal["sigmoid", "softmax", "tanh"], "sigmoid"),
        "vectors": Parameter(str, None),
        "epochs": Parameter(PositiveInt, 12),
        "learning_rate": Parameter(_LearningRate, 0.002, (0.0005, 0.005)),
    },
    reads_text=True,
)
FINE_TUNED = Family(
    _fit_fine_tuned,
    {
        "encoder": Parameter(str, None),
        "learning_rate": Parameter(_LearningRate, None),
        "epochs": Parameter(PositiveInt, None),
    },
    reads_text=True,
)
