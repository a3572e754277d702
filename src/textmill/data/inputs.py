"""The columns that a model reads, and how texts, dicts and tables become a batch of them."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from textmill.config.limits import MAX_TEXT_CHARACTERS
from textmill.config.reading import ColumnKind, ReadOptions
from textmill.data.batch import Batch
from textmill.data.cells import as_text
from textmill.data.columns import parse_column
from textmill.data.headers import match_column, plain_name
from textmill.errors import InputError
from textmill.parts import Part

if TYPE_CHECKING:
    import pandas as pd

Data: TypeAlias = "Sequence[str] | Sequence[Mapping[str, Any]] | pd.Series[Any] | pd.DataFrame"
DEFAULT_OPTIONS = ReadOptions()
# List columns of a social-media export that can be told from the text alone.
_FOUND_IN_TEXT = {
    "hashtags": re.compile(r"#(\w+)"),
    "mentions": re.compile(r"@(\w+)"),
    "cashtags": re.compile(r"\$([^\W\d]+)"),
    "urls": re.compile(r"https?://\S+"),
}


@dataclass(frozen=True)
class Inputs(Part, kind="inputs"):
    text: list[str]
    features: dict[str, ColumnKind] = field(default_factory=dict)
    date_order: Literal["dmy", "mdy"] | None = None  # the job's, for rows that do not say

    @property
    def names(self) -> list[str]:
        return [*self.text, *self.features]

    @property
    def log_prefix(self) -> str:
        """What begins the names of a prediction log's own columns, and none of these."""
        prefix = "textmill:"
        # A model may itself have been trained on such a log.
        while any(plain_name(name).startswith(prefix) for name in self.names):
            prefix += ":"
        return prefix

    def batch(self, data: Data, options: ReadOptions = DEFAULT_OPTIONS) -> Batch:
        """Rows must hold every column. Bare texts take sensible values for the feature columns."""
        if isinstance(data, str | bytes | Mapping):
            raise InputError("Give a list of texts or of rows, even for one: [text].")
        if self.date_order and not options.date_order:
            options = options.model_copy(update={"date_order": self.date_order})
        if hasattr(data, "columns"):
            return self._assemble(lambda name: self._table_column(data, name), options)
        items: list[Any] = list(data)
        if items and isinstance(items[0], Mapping):
            return self._assemble(lambda name: [_cell(row, name) for row in items], options)
        texts = _checked([item if type(item) is str else as_text(item) for item in items])
        columns = {
            name: parse_column(name, [_untyped(name, kind, t) for t in texts], kind, options)
            for name, kind in self.features.items()
        }
        return Batch(texts, columns)

    def _assemble(self, cells: Callable[[str], list[str]], options: ReadOptions) -> Batch:
        texts = cells(self.text[0])
        for name in self.text[1:]:
            texts = [f"{text}\n{more}" for text, more in zip(texts, cells(name), strict=True)]
        features = self.features.items()
        columns = {name: parse_column(name, cells(name), kind, options) for name, kind in features}
        return Batch(_checked(texts), columns)

    def _table_column(self, table: Any, name: str) -> list[str]:
        found = [str(column) for column in table.columns]
        only_choice = found[0] if len(found) == len(self.names) == 1 else None
        column = match_column(name, found) or only_choice
        if column is None:
            raise InputError(f"The model needs the column {name!r}. The columns are {found}.")
        values = table.iloc[:, found.index(column)].tolist()
        return [value if type(value) is str else as_text(value) for value in values]


def _cell(row: Any, name: str) -> str:
    if not isinstance(row, Mapping):
        raise InputError("Give either texts or rows, not a mixture of the two.")
    key = name if name in row else match_column(name, map(str, row))
    if key not in row:
        raise InputError(f"The model needs the field {name!r}. This row has {list(row)[:30]}.")
    return as_text(row[key])


def _untyped(name: str, kind: ColumnKind, text: str) -> str:
    """A feature column's value for a bare text: now, what the text shows, or else a gap."""
    if kind in ("date", "time"):
        return datetime.now().strftime("%Y-%m-%d %H:%M:%S" if kind == "date" else "%H:%M:%S")
    if kind == "list" and name.lower() in _FOUND_IN_TEXT:
        return as_text(_FOUND_IN_TEXT[name.lower()].findall(text.lower()))
    return ""


def _checked(texts: list[str]) -> list[str]:
    longest = max(map(len, texts), default=0)
    if longest > MAX_TEXT_CHARACTERS:
        raise InputError(
            f"A text has {longest:,} characters, and the limit is {MAX_TEXT_CHARACTERS:,}."
        )
    return texts
