"""What every feature block does."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from typing import Any, ClassVar, Self

from textmill.arrays import Matrix
from textmill.data.batch import Batch
from textmill.parts import Part


class Block(Part, ABC):
    """Turns rows into feature columns, in three stages so that a search repeats only the cheap two.

    A block is a frozen dataclass of settings, plus fitted fields whose names end in `_`.
    """

    reads_raw_text: ClassVar[bool] = False  # else it sees the text after the job's text steps

    @property
    @abstractmethod
    def extraction(self) -> Hashable:
        """Equal for blocks whose `extract` gives the same result."""

    @abstractmethod
    def extract(self, batch: Batch) -> Any:
        """The costly work that learns nothing, run once. The result can be indexed by rows."""

    def fit(self, extracted: Any) -> Self:
        """A copy that has learned (a vocabulary, IDF, means) from these training rows alone."""
        return self

    @abstractmethod
    def encode(self, extracted: Any) -> Matrix:
        """The features. Each row's depend on that row alone."""

    def transform(self, batch: Batch) -> Matrix:
        return self.encode(self.extract(batch))
