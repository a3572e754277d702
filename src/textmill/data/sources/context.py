"""The state of one read, which every source and format shares."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from textmill.config import limits
from textmill.config.reading import ReadOptions
from textmill.data.column_names import match_column
from textmill.errors import InputError


class SizeLimit:
    """A running count of bytes and rows, which raises an error past the limits for training."""

    def __init__(self) -> None:
        self._bytes = self._rows = 0

    def count(self, name: str, size: int = 0, rows: int = 0) -> None:
        """Add the bytes and rows of the file `name`, or of a part of it."""
        self._bytes += size
        self._rows += rows
        if self._bytes > limits.MAX_TRAINING_BYTES:
            raise InputError(
                f"With {name}, the data is over the limit of {limits.MAX_TRAINING_BYTES:,} bytes "
                "once unpacked. Use a sample of its rows, or remove columns that are not needed.",
                summary="The data is over the size limit.",
            )
        if self._rows > limits.MAX_TRAINING_ROWS:
            raise InputError(
                f"With {name}, the data is over the limit of {limits.MAX_TRAINING_ROWS:,} rows "
                "or lines. Use a sample of its rows.",
                summary="The data has too many rows.",
            )


@dataclass
class Reading:
    """One read of a source: what the caller asked for, and what the readers have found so far."""

    options: ReadOptions
    expected: Sequence[str]  # the columns that the job or the model names
    chunk_rows: int
    for_prediction: bool = False  # then every row needs an answer, and none needs a label
    limit: SizeLimit | None = None  # on the unpacked bytes and lines of all the files together
    format: str = ""  # of the file being read, as shown to users
    defines_columns: bool = False  # whether the format itself names a `text` and a `label` column
    notes: list[str] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)  # rows, by reason

    def note(self, sentence: str) -> None:
        """Tell the user of a decision, once."""
        if sentence not in self.notes:
            self.notes.append(sentence)

    def expects(self, column: str) -> bool:
        """Whether the job or the model names this column."""
        return match_column(column, self.expected) is not None
