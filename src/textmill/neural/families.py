"""The families of neural networks: an LSTM and a fine-tuned encoder."""

import math
import time
from typing import Annotated, Any, Literal

from pydantic import Field, PositiveInt

from textmill.data.batch import Batch
from textmill.errors import TextmillError, require_extra
from textmill.models.base import Family, OnEpoch, Parameter, Scorer, TextProblem
from textmill.neural.child import run_in_child
from textmill.neural.hub import encoders_to_fine_tune, find_trainable
from textmill.system.environment import cores

# Training stops when this many epochs, and this many rows, have brought no better score.
_PATIENCE = 3
_PATIENT_ROWS = 20_000  # a small data set's epochs are only a few steps each


def _fit_lstm(problem: TextProblem, on_epoch: OnEpoch, **params: Any) -> Scorer:
    require_extra("deep", "tensorflow", "The LSTM")
    return _best_epoch("textmill.neural.lstm:train", problem, on_epoch, params)


def _fit_fine_tuned(problem: TextProblem, on_epoch: OnEpoch, **params: Any) -> Scorer:
    """A parameter that is None is chosen to suit the data, the model and the time."""
    core_seconds = cores() * (problem.deadline - time.monotonic())
    name = params["encoder"] or encoders_to_fine_tune(problem.texts, core_seconds)[0]
    params["checkpoint"] = find_trainable(name)
    # Its learning rate falls to zero, so a later epoch is better unless clearly shown to be worse.
    return _best_epoch("textmill.neural.fine_tuning:train", problem, on_epoch, params, leeway=1)


def _best_epoch(
    trainer: str, problem: TextProblem, on_epoch: OnEpoch, params: dict[str, Any], leeway: float = 0
) -> Scorer:
    """Train in a child process, and return the exported model of the epoch that validates best.

    Scores within `leeway` standard errors of the best count as ties, which the later epoch wins.
    """
    patience = max(_PATIENCE, _PATIENT_ROWS // len(problem.texts))
    best: Scorer | None = None
    best_score, improved = -math.inf, 0
    with run_in_child(trainer, problem, params) as epochs:
        for epoch, (loss, scorer) in enumerate(epochs, start=1):
            if not math.isfinite(loss):
                break
            score = on_epoch(epoch, loss, scorer.scores(Batch(problem.validation_texts)))
            noise = leeway * math.sqrt(abs(score * (1 - score)) / len(problem.validation_texts))
            if score > best_score - noise:
                improved = epoch
            if not score < best_score - noise:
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
