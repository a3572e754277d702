"""What every model family does."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any

from pydantic import Field, TypeAdapter, ValidationError

from textmill.arrays import Floats, Indicators, Matrix
from textmill.data.batch import Batch
from textmill.errors import InputError
from textmill.parts import Part

Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]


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
    row_weights: Floats | float = 1.0  # multiplied with the class weights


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

    fit: Callable[..., Any]  # (Problem, **params) -> Head, or (TextProblem, **params) -> Scorer
    parameters: Mapping[str, Parameter] = field(default_factory=dict)
    reads_text: bool = False  # it is a network, and takes a TextProblem
    linear: bool = False  # its head is a `Linear`, so several can be summed into one
    non_negative: bool = False  # it needs features of zero or more

    @property
    def defaults(self) -> dict[str, Any]:
        return {name: parameter.default for name, parameter in self.parameters.items()}
