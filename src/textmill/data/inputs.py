"""A model's input columns, and the conversion of texts, dicts and tables to a `Batch`."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self, TypeAlias

from textmill.config.limits import MAX_TEXT_CHARACTERS
from textmill.config.reading import ColumnKind, ReadOptions
from textmill.data.batch import Batch
from textmill.data.cells import TypedNumber, as_text
from textmill.data.column_names import match_column, plain_name
from textmill.data.columns import parse_cells
from textmill.data.columns.kinds import column_format, given_format
from textmill.errors import InputError
from textmill.parts import Part

if TYPE_CHECKING:
    import pandas as pd

Data: TypeAlias = "Sequence[str] | Sequence[Mapping[str, Any]] | pd.Series[Any] | pd.DataFrame"
DEFAULT_OPTIONS = ReadOptions()
# List columns of a social-media export whose items can be found in the text itself.
_FOUND_IN_TEXT = {
    "hashtags": re.compile(r"#(\w+)"),
    "mentions": re.compile(r"@(\w+)"),
    "cashtags": re.compile(r"\$([^\W\d]+)"),
    "urls": re.compile(r"https?://\S+"),
}
_EXAMPLE_TEXT = "Where is my parcel?"
_EXAMPLE_CELLS = {
    "number": 1.0,
    "category": "example",
    "date": "2024-01-31",
    "time": "13:45",
    "list": "example",
}


@dataclass(frozen=True)
class Inputs(Part, kind="inputs"):
    """The text and feature columns that a model reads. It is saved with the model."""

    text: list[str]
    features: dict[str, ColumnKind] = field(default_factory=dict)
    # The job's settings, if it had them.
    date_order: Literal["dmy", "mdy"] | None = None
    decimal: Literal[".", ","] | None = None
    # The decimal mark or date order that each column had in training, if it showed one.
    formats: dict[str, str] = field(default_factory=dict)

    @classmethod
    def from_table(
        cls,
        table: "pd.DataFrame",
        text: list[str],
        features: dict[str, ColumnKind],
        options: ReadOptions,
    ) -> Self:
        """The inputs of a model trained on this table, with each feature column's format."""
        formats = {
            name: found
            for name, kind in features.items()
            if (found := column_format(name, table[name].tolist(), kind, options))
        }
        return cls(text, features, options.date_order, options.decimal, formats)

    def with_formats_of(self, other: "Inputs") -> Self:
        """These inputs, set to read the table that `other` was made from."""
        shared = {
            name: found
            for name, found in other.formats.items()
            if self.features.get(name) == other.features[name]
        }
        return replace(self, formats=self.formats | shared)

    def default_options(self, options: ReadOptions) -> ReadOptions:
        """The options, with the training job's decimal mark and date order where they have none."""
        decimal, order = options.decimal or self.decimal, options.date_order or self.date_order
        return options.model_copy(update={"decimal": decimal, "date_order": order})

    def format_of(self, name: str, options: ReadOptions = DEFAULT_OPTIONS) -> str | None:
        """The decimal mark or date order for a feature column: the options', or else training's."""
        kind = self.features[name]
        saved = self.formats.get(name) or (self.date_order if kind == "date" else None)
        return given_format(kind, options) or saved

    def as_written(self, cells: Mapping[str, str]) -> dict[str, str]:
        """The cells as text for a table: a real number gets its column's decimal mark."""
        return {
            name: cell.replace(".", ",")
            if isinstance(cell, TypedNumber) and self.formats.get(name) == ","
            else cell
            for name, cell in cells.items()
        }

    @property
    def names(self) -> list[str]:
        return [*self.text, *self.features]

    @cached_property
    def log_prefix(self) -> str:
        """The prefix of the columns that a prediction log adds. No input column starts with it."""
        prefix = "textmill:"
        # A model may itself have been trained on such a log.
        while any(plain_name(name).startswith(prefix) for name in self.names):
            prefix += ":"
        return prefix

    @property
    def example(self) -> dict[str, Any]:
        """A made-up row that the model accepts."""
        features = {name: _EXAMPLE_CELLS[kind] for name, kind in self.features.items()}
        return dict.fromkeys(self.text, _EXAMPLE_TEXT) | features

    @property
    def defaults(self) -> dict[str, str]:
        """Where each feature's value comes from when only a text is given."""
        return {name: _default_source(name, kind) for name, kind in self.features.items()}

    def filled_in(self, row: Mapping[str, Any]) -> dict[str, Any]:
        """The row, with each feature that it lacks set as for a plain text."""
        text = "\n".join(_cell(row, name) for name in self.text)
        lacking = [name for name in self.features if match_column(name, row) is None]
        return {**row, **{name: _default_cell(name, self.features[name], text) for name in lacking}}

    def batch(self, data: Data, options: ReadOptions = DEFAULT_OPTIONS) -> Batch:
        """Parse a table, dicts or plain texts. How a row is read does not depend on the others.

        A table or a dict must hold every column. A plain text gets default feature values.
        """
        if isinstance(data, str | bytes | Mapping):
            raise InputError("Give a list of texts or of rows, even for one: [text].")
        if hasattr(data, "columns"):
            return self._from_columns(lambda name: self._table_column(data, name), options)
        items: list[Any] = list(data)
        is_row = [isinstance(item, Mapping) for item in items if type(item) is not str]
        if any(is_row):
            if sum(is_row) < len(items):
                raise InputError("Give either texts or rows, not a mixture of the two.")
            return self._from_columns(lambda name: [_cell(row, name) for row in items], options)
        texts = _checked([item if type(item) is str else as_text(item) for item in items])
        columns = {
            name: parse_cells(name, [_default_cell(name, kind, t) for t in texts], kind, None)
            for name, kind in self.features.items()
        }
        return Batch(texts, columns)

    def _from_columns(self, cells: Callable[[str], list[str]], options: ReadOptions) -> Batch:
        texts = cells(self.text[0])
        for name in self.text[1:]:
            texts = [f"{text}\n{more}" for text, more in zip(texts, cells(name), strict=True)]
        columns = {
            name: parse_cells(name, cells(name), kind, self.format_of(name, options))
            for name, kind in self.features.items()
        }
        return Batch(_checked(texts), columns)

    def _table_column(self, table: Any, name: str) -> list[str]:
        found = [str(column) for column in table.columns]
        only_choice = found[0] if len(found) == len(self.names) == 1 else None
        column = match_column(name, found) or only_choice
        if column is None:
            raise InputError(f"The model needs the column {name!r}. The columns are {found}.")
        cells = table.iloc[:, found.index(column)]
        # `tolist` is faster, but would turn a float32 of 0.1 into 0.10000000149.
        values = cells.array if cells.dtype.kind == "f" else cells.tolist()
        return [value if type(value) is str else as_text(value) for value in values]


def _cell(row: Mapping[Any, Any], name: str) -> str:
    key = name if name in row else match_column(name, map(str, row))
    if key not in row:
        raise InputError(f"The model needs the field {name!r}. This row has {list(row)[:30]}.")
    return as_text(row[key])


def _default_source(name: str, kind: ColumnKind) -> Literal["now", "from the text", "blank"]:
    if kind in ("date", "time"):
        return "now"
    return "from the text" if kind == "list" and name.lower() in _FOUND_IN_TEXT else "blank"


def _default_cell(name: str, kind: ColumnKind, text: str) -> str:
    """A feature's value for a plain text: the current time, items found in the text, or blank."""
    source = _default_source(name, kind)
    if source == "now":
        return datetime.now().strftime("%Y-%m-%d %H:%M:%S" if kind == "date" else "%H:%M:%S")
    if source == "from the text":
        return as_text(_FOUND_IN_TEXT[name.lower()].findall(text.lower()))
    return ""


def _checked(texts: list[str]) -> list[str]:
    longest = max(map(len, texts), default=0)
    if longest > MAX_TEXT_CHARACTERS:
        raise InputError(
            f"A text has {longest:,} characters, and the limit is {MAX_TEXT_CHARACTERS:,}."
        )
    return texts
