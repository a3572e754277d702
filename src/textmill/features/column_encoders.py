"""Encodes numbers and categories as features from 0 to 1, for linear models and naive Bayes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, repeat
from typing import ClassVar, NamedTuple, Self

import numpy as np
from scipy import sparse

from textmill.arrays import Array, Floats, Matrix
from textmill.parts import Part, hash_name

FEWEST_ROWS = 3  # a value seen in fewer rows is rare
_MOST_VALUES = 10_000
_QUANTILES = np.linspace(0, 1, 41)
_LEVELS = ("very low", "low", "middling", "high", "very high")


class Cells(NamedTuple):
    """The entries of a sparse matrix."""

    rows: Array
    columns: Array
    values: Floats


@dataclass(frozen=True, eq=False)
class Scale(Part, kind="column_scale"):
    """Encodes a number as weights on the two nearest of five levels, or as missing.

    The levels go by rank among the training rows, so units and outliers do not matter, and a
    linear model can learn an effect that peaks in the middle.
    """

    labels: ClassVar[tuple[str, ...]] = (*_LEVELS, "missing")

    quantiles: Floats

    @classmethod
    def fit(cls, numbers: Floats) -> Self:
        known = numbers[np.isfinite(numbers)]
        return cls(np.unique(np.quantile(known if len(known) else 0.0, _QUANTILES, method="lower")))

    def cells(self, numbers: Floats) -> Cells:
        levels = np.linspace(0, len(_LEVELS) - 1, len(self.quantiles))
        level = np.where(
            np.isnan(numbers), len(_LEVELS), np.interp(numbers, self.quantiles, levels)
        )
        below = level.astype(np.intp)
        between = np.flatnonzero(level > below)
        return Cells(
            np.concatenate([np.arange(len(numbers)), between]),
            np.concatenate([below, below[between] + 1]),
            np.concatenate([1 - (level - below), (level - below)[between]]),
        )


@dataclass(frozen=True, eq=False)
class OneHot(Part, kind="column_one_hot"):
    """A column for each common value, and one for all the rare. An unseen value has none.

    Each row holds a tuple of values, whose weights make a vector of unit length.
    """

    common: tuple[str, ...]
    rare: tuple[str, ...]
    hashed: bool = False  # whether those hold the values' hashes

    @classmethod
    def fit(cls, rows: Array) -> Self:
        counts: Counter[str] = Counter()
        for row, repeats in Counter(rows.tolist()).items():
            for value in dict.fromkeys(row):
                counts[value] += repeats
        # A value that every row has, such as the hour of dates without times, tells nothing.
        informative = [value for value, count in counts.most_common() if count < len(rows)]
        common = min(sum(counts[value] >= FEWEST_ROWS for value in informative), _MOST_VALUES)
        return cls(tuple(informative[:common]), tuple(informative[common:]))

    def redacted(self) -> Self:
        common, rare = tuple(map(hash_name, self.common)), tuple(map(hash_name, self.rare))
        return self if self.hashed else replace(self, common=common, rare=rare, hashed=True)

    @cached_property
    def labels(self) -> tuple[str, ...]:
        return (*(value or "missing" for value in self.common), "rare")

    def cells(self, rows: Array) -> Cells:
        values, width = rows.tolist(), len(self.labels)
        names = chain.from_iterable(values)
        found = map(self._columns.get, map(hash_name, names) if self.hashed else names, repeat(-1))
        columns = np.fromiter(found, np.intp)
        owners = np.repeat(np.arange(len(values)), np.fromiter(map(len, values), np.intp))
        cells = np.sort((owners * width + columns)[columns >= 0])
        owners, columns = np.divmod(cells[np.diff(cells, prepend=-1) > 0], width)  # each one once
        return Cells(owners, columns, np.bincount(owners)[owners] ** -0.5)

    @cached_property
    def _columns(self) -> dict[str, int]:
        own = {value: column for column, value in enumerate(self.common)}
        return own | dict.fromkeys(self.rare, len(own))


def encode_side_by_side(encoders: Sequence[Scale | OneHot], inputs: Sequence[Array]) -> Matrix:
    """One sparse matrix from each encoder's cells. Stacking matrices is slow for a single row."""
    pieces, width = [], 0
    for encoder, values in zip(encoders, inputs, strict=True):
        cells = encoder.cells(values)
        pieces.append(cells._replace(columns=cells.columns + width))
        width += len(encoder.labels)
    rows, columns, weights = map(np.concatenate, zip(*pieces, strict=True))
    positions = rows.astype(np.int32), columns.astype(np.int32)
    return sparse.csr_array((weights, positions), (len(inputs[0]), width), dtype=np.float32)
