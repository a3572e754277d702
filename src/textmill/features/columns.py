"""Feature blocks over number, category, date, time and list columns."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from textmill.arrays import Array, Floats, Matrix
from textmill.config.reading import ColumnKind
from textmill.data.batch import Batch
from textmill.errors import InputError
from textmill.features.base import Block
from textmill.features.column_encoders import FEWEST_ROWS, OneHot, Scale, encode_side_by_side
from textmill.features.column_parts import NUMERIC_PARTS
from textmill.features.length import text_shapes
from textmill.parts import hash_name
from textmill.text.normal_forms import plain_form

_TEXT_PARTS = {"category": ("category",), "list": ("items",)}
_SCALED_PARTS = {"value", "trend", "count"}  # the other parts are one-hot encoded
_ONLY_ON_REQUEST = {"day"}  # 31 columns, which are mostly noise
_LARGEST = np.finfo(np.float32).max


def column_block(name: str, kind: ColumnKind, parts: Sequence[str] = ()) -> Block:
    """The block for one column. `parts` narrows what is derived from it."""
    known = (*NUMERIC_PARTS[kind], *_TEXT_PARTS.get(kind, ()))
    for part in parts:
        if part not in known:
            raise InputError(
                f"The {kind} column {name!r} has no part {part!r}. Choose from: {', '.join(known)}."
            )
    chosen = set(parts) or set(known) - _ONLY_ON_REQUEST
    return Column(name, kind, tuple(part for part in known if part in chosen))


@dataclass(frozen=True, eq=False)
class Column(Block, kind="column"):
    """One column as sparse features between 0 and 1."""

    name: str
    column_kind: ColumnKind
    parts: tuple[str, ...]
    encoders_: tuple[Scale | OneHot, ...] = ()

    @property
    def extraction(self) -> Hashable:
        return self.kind, self.name, self.column_kind, self.parts

    def extract(self, batch: Batch) -> Array:
        """A record for each row, with a field for each part."""
        fields = [(part, float if part in _SCALED_PARTS else object) for part in self.parts]
        records = np.empty(len(batch), fields)
        for part in self.parts:
            records[part] = self._derive(part, batch.columns[self.name])
        return records

    def fit(self, extracted: Array) -> Self:
        encoders = (
            Scale.fit(extracted[part]) if part in _SCALED_PARTS else OneHot.fit(extracted[part])
            for part in self.parts
        )
        return replace(self, encoders_=tuple(encoders))

    def encode(self, extracted: Array) -> Matrix:
        return encode_side_by_side(self.encoders_, [extracted[part] for part in self.parts])

    def _derive(self, part: str, values: Array) -> Array:
        """Numbers for a `Scale`, or tuples of names for a `OneHot`."""
        if part == "items":
            return np.fromiter((tuple(map(_folded, each)) for each in values), object, len(values))
        if part == "category":
            values = np.array([*map(_folded, values)], object)
        else:
            numbers = NUMERIC_PARTS[self.column_kind][part](values)
            if part in _SCALED_PARTS:
                return numbers
            values = np.where(np.isnan(numbers), "", np.nan_to_num(numbers).astype(int).astype(str))
        return np.fromiter(zip(values.tolist()), object, len(values))


@dataclass(frozen=True, eq=False)
class TreeColumns(Block, kind="tree_columns"):
    """The columns and the text's statistics, as a dense matrix for trees. Missing is NaN."""

    reads_raw_text: ClassVar[bool] = True

    kinds: dict[str, ColumnKind]
    counts_: dict[str, dict[str, int]] = field(default_factory=dict)  # commonest first
    hashed: bool = False  # whether `counts_` holds the values' hashes

    @property
    def extraction(self) -> Hashable:
        return self.kind, *self.kinds.items()

    @property
    def categorical(self) -> list[int]:
        """The positions of the category codes, which come first."""
        return list(range(len(self._categories)))

    def extract(self, batch: Batch) -> Array:
        """A record for each row: its categories as they came, and all else as numbers."""
        numbers = [
            derive(batch.columns[name])
            for name, kind in self.kinds.items()
            for derive in NUMERIC_PARTS[kind].values()
        ]
        numbers.extend(text_shapes(batch.texts).T)
        records = np.empty(
            len(batch),
            [("names", object, (len(self._categories),)), ("numbers", np.float32, (len(numbers),))],
        )
        records["numbers"] = np.column_stack(numbers).clip(-_LARGEST, _LARGEST)
        for position, name in enumerate(self._categories):
            records["names"][:, position] = [*map(_folded, batch.columns[name])]
        return records

    def fit(self, extracted: Array) -> Self:
        columns = zip(self._categories, extracted["names"].T, strict=True)
        counts = {name: dict(Counter[str](values).most_common()) for name, values in columns}
        return replace(self, counts_=counts)

    def redacted(self) -> Self:
        counts = {
            name: {hash_name(value): rows for value, rows in each.items()}
            for name, each in self.counts_.items()
        }
        return self if self.hashed else replace(self, counts_=counts, hashed=True)

    def encode(self, extracted: Array) -> Floats:
        codes, counts = [], []
        for name, cells in zip(self._categories, extracted["names"].T, strict=True):
            values = [*map(hash_name, cells)] if self.hashed else cells
            codes.append([self._codes[name].get(value, np.nan) for value in values])
            # An unseen value counts as 1, which is what a unique value looked like in training.
            counts.append([self.counts_[name].get(value, 1) for value in values])
        return np.column_stack([*codes, *counts, extracted["numbers"]]).astype(np.float32)

    @cached_property
    def _categories(self) -> list[str]:
        return [name for name, kind in self.kinds.items() if kind == "category"]

    @cached_property
    def _codes(self) -> dict[str, dict[str, int]]:
        return {
            name: {value: code for code, value in enumerate(counts) if counts[value] >= FEWEST_ROWS}
            for name, counts in self.counts_.items()
        }


def _folded(name: str) -> str:
    """The name in a standard form, so that North and north are one category."""
    return plain_form(name).casefold()
