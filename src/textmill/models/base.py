"""The interfaces of a model family, and of the scorers and heads that it fits."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any

from pydantic import Field, TypeAdapter, ValidationError

from textmill.arrays import Floats, Indicators, Matrix
from textmill.data.batch import Batch
from textmill.errors import InputError
from textmill.features.base import Block
from textmill.parts import Part

Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
# Given a block and its matrix for some rows, returns a number for each row, or None to skip it.
Measure = Callable[[Block, Matrix], Floats | None]
Measurements = dict[Block, Floats]  # for every row; NaN for one that did not reach the block


class Scorer(Part, ABC):
    """A fitted model that gives rows their raw scores."""

    @abstractmethod
    def scores(self, batch: Batch) -> Floats:
        """Rows x classes, on a scale like log-odds. Calibration gives probabilities."""

    def measured(self, batch: Batch, measure: Measure) -> tuple[Floats, Measurements]:
        """The scores, and the result of calling `measure` on each block's feature matrix.

        This lets familiarity reuse an encoder's vectors. By default there are no measurements.
        """
        return self.scores(batch), {}


class Head(Part, ABC):
    """The last step of a pipeline, which turns the feature blocks' matrices into raw scores."""

    @abstractmethod
    def scores(self, features: list[Matrix]) -> Floats: ...


@dataclass(frozen=True)
class Problem:
    """The training data of a family that learns from a feature matrix."""

    features: Matrix  # every block side by side, as one CSR array
    targets: Indicators
    multilabel: bool
    class_weights: Floats  # of a positive example of each class
    seed: int
    row_weights: Floats | float = 1.0  # multiplied with the class weights


@dataclass(frozen=True)
class TextProblem:
    """The training data of a network, which reads the text itself."""

    texts: list[str]
    targets: Indicators
    validation_texts: list[str]
    multilabel: bool
    class_weights: Floats
    seed: int
    deadline: float  # by `time.monotonic`, which processes share; may be infinite


# Called with an epoch's number, training loss and validation scores. It returns the job's metric
# (higher is better) for early stopping, or raises to prune the trial.
OnEpoch = Callable[[int, float, Floats], float]


@dataclass(frozen=True)
class Parameter:
    """A hyperparameter of a model family."""

    type: Any  # anything that pydantic can validate
    default: Any  # if this is None, a job may give None too
    search_range: tuple[float, float] | None = None  # searched on a log scale

    def parse(self, name: str, value: Any) -> Any:
        """`value` converted to this parameter's type. A job file gives every number as text."""
        if value is None and self.default is None:
            return None
        try:
            return self._adapter.validate_python(value)
        except ValidationError as error:
            rule = error.errors()[0]["msg"].removeprefix("Input ")
            raise InputError(f"The search's `{name}` {rule}. It was given {value!r}.") from None

    @property
    def is_integer(self) -> bool:
        return self._adapter.json_schema().get("type") == "integer"

    @cached_property
    def _adapter(self) -> TypeAdapter[Any]:
        return TypeAdapter(self.type)


@dataclass(frozen=True)
class Family:
    """A kind of model: how to fit it, and its hyperparameters."""

    # (Problem, **params) -> Head, or for a network (TextProblem, OnEpoch, **params) -> Scorer
    fit: Callable[..., Any]
    parameters: Mapping[str, Parameter] = field(default_factory=dict)
    reads_text: bool = False  # it is a network
    linear: bool = False  # its head is a `Linear`, so several can be summed into one
    non_negative: bool = False  # it needs features of zero or more

    @property
    def defaults(self) -> dict[str, Any]:
        return {name: parameter.default for name, parameter in self.parameters.items()}
