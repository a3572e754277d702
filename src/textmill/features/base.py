"""The interface of a feature block."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from typing import Any, ClassVar, Self

from textmill.arrays import Matrix
from textmill.data.batch import Batch
from textmill.parts import Part


class Block(Part, ABC):
    """Turns rows into feature columns.

    A search calls `extract` once, and the cheaper `fit` and `encode` for each fold.
    A block is a frozen dataclass of settings, plus fitted fields whose names end in `_`.
    """

    reads_raw_text: ClassVar[bool] = False  # else it sees the text after the job's text steps

    @property
    @abstractmethod
    def extraction(self) -> Hashable:
        """A cache key, equal for blocks whose `extract` gives the same result."""

    @abstractmethod
    def extract(self, batch: Batch) -> Any:
        """The slow work that needs no fitting, such as counting. The result is indexed by row."""

    def fit(self, extracted: Any) -> Self:
        """A copy that has learned (a vocabulary, IDF, means) from these training rows alone."""
        return self

    @abstractmethod
    def encode(self, extracted: Any) -> Matrix:
        """The feature matrix. A row's features must depend on that row alone."""

    def transform(self, batch: Batch) -> Matrix:
        return self.encode(self.extract(batch))
