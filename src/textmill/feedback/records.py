"""What the label database takes and gives."""

import hashlib
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from textmill.data.cells import TypedNumber, as_text
from textmill.errors import InputError

Origin = Literal["sampled", "selected"]
Source = Literal["page", "file", "http", "doubts"]
MAX_ID_CHARACTERS = 200


class IdConflictError(InputError):
    """An id names two different texts, so a label for it could reach the wrong one."""

    def __init__(self, id: str) -> None:
        super().__init__(
            f"The id {id!r} was used for two different texts. Give each text an id of its own."
        )
        self.id = id


@dataclass(frozen=True)
class Row:
    """A row that can be labelled. An id names one text for as long as the row is stored."""

    id: str
    cells: Mapping[str, str]  # by column name: the text, and any feature or slice columns
    text_columns: Sequence[str]

    @classmethod
    def of(
        cls,
        cells: Mapping[str, str],
        text_columns: Sequence[str],
        id: str = "",
        features: Iterable[str] = (),
    ) -> "Row":
        """A row with the given id or, if that is blank, one made from its text and `features`."""
        id = id.strip() or text_id("\n".join(cells[name] for name in (*text_columns, *features)))
        return cls(id, cells, list(text_columns))

    @property
    def text(self) -> str:
        """The text as a model reads it."""
        return "\n".join(self.cells[name] for name in self.text_columns)


@dataclass(frozen=True)
class Prediction:
    """What the server answered for a row."""

    time: datetime  # in UTC
    version: int
    labels: tuple[str, ...]  # the answer or, if that was withheld, the likeliest class
    confidence: float  # the probability of the likeliest class
    withheld: bool = False
    check: bool = False  # whether the answer was marked for checking


@dataclass(frozen=True)
class NewLabel:
    """A label to store. `origin` and `prediction` are ignored if its row is already stored."""

    row: Row
    labels: tuple[str, ...]  # one class, or any number for a multi-label model
    origin: Origin
    prediction: Prediction | None = None  # if the row came from the prediction log


@dataclass(frozen=True, kw_only=True)
class StoredLabel(NewLabel):
    """A label in the database."""

    number: int  # a later label of the same model has a higher one
    time: datetime  # in UTC
    source: Source


@dataclass(frozen=True)
class Added:
    """The result of storing some labels."""

    new: int  # rows that had no label
    changed: int
    unchanged: int
    numbers: list[int]  # of the labels that were written, for `undo`


def text_id(text: str) -> str:
    """The id of a row that came without one. Its prefix keeps a spreadsheet from altering it."""
    return "t-" + hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:16]


def json_cell(value: object) -> str | float:
    """A cell as it is kept in JSON. As text, 1.234 would be misread under a decimal comma."""
    if type(value) is str:
        return value
    text = as_text(value)
    is_real = type(text) is TypedNumber and math.isfinite(float(text))
    return float(text) if is_real and str(float(text)) == text else text


def is_same_text(row: Row, other: Row) -> bool:
    """Whether two rows' texts differ by no more than a spreadsheet may change."""
    return row.text.replace("'", "").split() == other.text.replace("'", "").split()


def check_same_text(row: Row, other: Row) -> None:
    """Refuse two rows with one id and different texts."""
    if not is_same_text(row, other):
        raise IdConflictError(row.id)


def check_id(id: str) -> None:
    """Refuse an id that is empty, too long, or holds a character that cannot be shown."""
    if not (0 < len(id) <= MAX_ID_CHARACTERS and id.isprintable()):
        raise InputError(
            f"An id must have 1 to {MAX_ID_CHARACTERS} printable characters, unlike {id!r:.80}."
        )
