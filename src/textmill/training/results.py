"""The result of a training run."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from textmill.data.summary import DataSummary

if TYPE_CHECKING:  # it loads SciPy, and `import textmill` must be quick
    from textmill.evaluation.intervals import Answered


@dataclass(frozen=True)
class ModelSummary:
    """The best model of one kind or variant."""

    name: str
    validation_score: float | None
    score: float | None
    latency_ms: float
    megabytes: float
    chosen: bool


@dataclass(frozen=True)
class TrainResult:
    """What `textmill.train` returns, and `train --json` prints."""

    name: str
    version: int | None  # None if the data and the job were unchanged, so nothing was trained
    promoted: bool
    reason: str
    metric: str
    score: float | None  # a fraction: on the held-out rows or test file, or else cross-validated
    trials: int
    run_id: str
    champion: int | None = None  # the champion's version after this run
    description: str | None = None
    training_rows: int = 0
    held_out_rows: int = 0
    standings: list[ModelSummary] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    run_url: str | None = None
    report: str | None = None  # its path, or its URI in a remote store
    read: DataSummary | None = None  # what was read from the data
    answered: "Answered | None" = None  # of the scored rows, if the model can withhold answers
    low: float | None = None  # the score's 95% interval
    high: float | None = None
    scored_rows: int = 0
    cross_validated: bool = False  # whether the score is, as no rows were held out
    stored_labels: int = 0  # how many were used
    unlabelled_rows: int = 0  # how many the search was given
    waiting: bool = False  # whether the version passed the gate, and waits as the challenger

    @property
    def outcome(self) -> str:
        return describe_outcome(self.promoted, self.waiting)


def describe_outcome(promoted: bool, waiting: bool) -> str:
    return "promoted" if promoted else "waiting" if waiting else "not promoted"
