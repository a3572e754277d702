"""What a search leaves behind for MLflow, the summary and the report."""

from dataclasses import dataclass, field
from typing import Any, Literal

from textmill.arrays import Rows
from textmill.evaluation.metrics import Predictions
from textmill.models.model import Model

TrialState = Literal["complete", "pruned", "failed"]
Form = Literal["encoder", "checkpoint"]  # of a pretrained model: ready to run, or to train


@dataclass(frozen=True)
class TrialRecord:
    number: int
    variant: str  # the job's name for it, or else the kind of model
    state: TrialState
    settings: dict[str, Any]  # flat: `model`, `k`, `C` and so on; `k` is the number of terms kept
    first_fold_score: float | None  # every trial that did not fail has one, so these compare
    score: float | None  # over all its folds, if it completed
    started: float  # seconds since the epoch
    seconds: float
    curves: dict[str, list[float]] = field(default_factory=dict)  # a network's, by epoch
    error: str | None = None


@dataclass(frozen=True)
class FittedModel:
    """The best model of one kind or variant, fitted and measured."""

    name: str
    model: Model
    validation_score: float  # on the rows that every contender was validated on
    latency_ms: float  # of one text alone
    megabytes: float
    chosen: bool = False


@dataclass(frozen=True)
class SearchResult:
    contenders: list[FittedModel]
    description: str  # of the chosen one, such as "a blend of 3 linear models"
    settings: dict[str, Any]  # of its best trial
    trials: list[TrialRecord]
    out_of_fold: Predictions
    out_of_fold_rows: Rows  # positions among the training rows
    notes: list[str]
    interrupted: bool = False
    # The pretrained models that it went without, for want of a network.
    unreachable: dict[Form, str] = field(default_factory=dict)

    @property
    def chosen(self) -> FittedModel:
        return next(each for each in self.contenders if each.chosen)
