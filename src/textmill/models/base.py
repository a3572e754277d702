"""What every model family does."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from textmill.arrays import Floats, Indicators, Matrix
from textmill.data.batch import Batch
from textmill.parts import Part


class Scorer(Part, ABC):
    """A fitted way from rows to raw scores."""

    @abstractmethod
    def scores(self, batch: Batch) -> Floats:
        """Rows x classes, on a scale like log-odds. Calibration makes probabilities of them."""


class Head(Part, ABC):
    """The fitted end of a pipeline: from the feature blocks' matrices to raw scores."""

    @abstractmethod
    def scores(self, features: list[Matrix]) -> Floats: ...


@dataclass(frozen=True)
class Problem:
    """What a family that learns from feature columns is given."""

    features: Matrix  # every block side by side, as one CSR array
    targets: Indicators
    multilabel: bool
    class_weights: Floats  # of a positive example of each class
    seed: int


@dataclass(frozen=True)
class TextProblem:
    """What a network, which reads the text itself, is given."""

    texts: list[str]
    targets: Indicators
    validation_texts: list[str]
    validation_targets: Indicators
    multilabel: bool
    class_weights: Floats
    seed: int
    seconds: float  # for everything, import and export included; may be infinite
    # Called with the epoch, its training loss and the validation scores. It answers the job's
    # metric (higher is better) for early stopping, and raises to prune the trial.
    on_epoch: Callable[[int, float, Floats], float]


@dataclass(frozen=True)
class Family:
    """A kind of model: how to fit it, and its parameters' defaults and search ranges."""

    fit: Callable[..., Any]  # (Problem, **params) -> Head, or (TextProblem, **params) -> Scorer
    defaults: Mapping[str, Any] = field(default_factory=dict)
    space: Mapping[str, Any] = field(default_factory=dict)  # as under a job's `search` key
    reads_text: bool = False
    linear: bool = False  # its head is a `Linear`, so several fold into one
    non_negative: bool = False  # it needs features of zero or more
