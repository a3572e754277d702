"""The results of a search: its trials, the models that it fitted, and the one that it chose."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from textmill.arrays import Floats, Rows
from textmill.evaluation.metrics import Predictions
from textmill.models.base import Scorer
from textmill.models.model import Model

EncoderUse = Literal["encoder", "checkpoint"]  # frozen, or to be fine-tuned


@dataclass(frozen=True)
class TrialRecord:
    """What is logged of a trial, for MLflow and the report."""

    number: int
    variant: str  # one of the job's `variants`, or else "sparse", "encoder" or "fine-tuned"
    state: Literal["complete", "pruned", "failed"]
    settings: dict[str, Any]  # flat: `model`, `k`, `C` and so on; `k` is the number of terms kept
    first_fold_score: float | None  # for comparing trials, since a pruned one runs only this fold
    score: float | None  # over all its folds, if it completed
    started: float  # seconds since the epoch
    seconds: float
    curves: dict[str, list[float]] = field(default_factory=dict)  # a network's, by epoch
    error: str | None = None


@dataclass(frozen=True)
class ValidatedModel:
    """A fitted scorer, with its raw scores from cross-validation. It is not yet calibrated."""

    name: str
    description: str
    settings: dict[str, Any]  # of the trial that it came from
    scorer: Scorer
    rows: Rows  # positions among the training rows
    scores: Floats  # out of fold, for those rows
    answered_by: Rows | None = None  # for a cascade, the index of the model that answered each row

    def scores_on(self, rows: Rows) -> Floats:
        order = np.argsort(self.rows)
        return self.scores[order[np.searchsorted(self.rows, rows, sorter=order)]]


@dataclass(frozen=True)
class FittedModel:
    """A calibrated model that is ready to save, with its score, latency and size."""

    name: str
    model: Model
    validation_score: float  # on the rows that every model was validated on
    latency_ms: float  # of one text alone
    megabytes: float
    chosen: bool = False


@dataclass(frozen=True)
class SearchResult:
    """Everything that a search found."""

    contenders: list[FittedModel]  # the best model of each kind or variant; one is `chosen`
    description: str  # of the chosen one, such as "a blend of 3 linear models"
    settings: dict[str, Any]  # of its best trial
    trials: list[TrialRecord]
    out_of_fold: Predictions
    out_of_fold_rows: Rows  # positions among the training rows
    notes: list[str]
    interrupted: bool = False
    # The encoders that could not be downloaded.
    unreachable: dict[EncoderUse, str] = field(default_factory=dict)

    @property
    def chosen(self) -> FittedModel:
        return next(each for each in self.contenders if each.chosen)
