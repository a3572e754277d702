"""What is known about each row besides its cells: its id, source, weight and origin."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from textmill.arrays import Array, Floats, Rows
from textmill.data.column_names import match_column
from textmill.data.source_info import SourceInfo

_ID_NAME = re.compile(r"(?i:(.*[\s_.])?(id|idx|key)|file|(case|ticket)[\s_]number)|\w+(Id|ID)")
_ID_SAMPLE_ROWS = 2_000


@dataclass(frozen=True)
class RowInfo:
    """Arrays with one entry for each row of a table."""

    ids: Array  # from the id column; "" if there is none
    files: Array  # the name of the row's file; "" if only one file was read
    numbers: Array  # in that file, as a spreadsheet counts; 0 if the whole file is one text
    weights: Floats  # how much the row counts in training; 1 is an ordinary row
    # The origin. A row is selected if it was picked because a model was unsure or wrong about it.
    # Any other row is sampled. Both kinds train a model, but only sampled rows may score one.
    selected: Array
    stored: Array  # its label is a stored one
    in_file: Array  # the file has a label for it, even if a stored one has replaced that
    mended: Array  # a person gave its label through `label --doubts`

    @classmethod
    def of(
        cls, table: pd.DataFrame, source: SourceInfo | None = None, id_column: str | None = None
    ) -> "RowInfo":
        """For sampled rows of weight 1. With `source`, the table must be whole, as it was read."""
        ids = files = np.full(len(table), "", object)
        numbers = table.index.to_numpy()
        if source and len(source.files) > 1:
            files, sizes = source.row_files(), [rows for _, rows in source.files]
            numbers = np.where((np.repeat(sizes, sizes) == 1) & (numbers == 1), 0, numbers)
        if id_column := id_column or id_column_by_name(table):
            ids = table[id_column].str.strip().to_numpy(object)
        no = np.zeros(len(table), bool)
        return cls(ids, files, numbers, np.ones(len(table)), no, no, ~no, no)

    @classmethod
    def of_stored(cls, ids: list[str]) -> "RowInfo":
        """For sampled rows that are in the label database, and in no file."""
        names = np.array([f"the stored label {id:.40}" for id in ids], object)
        no = np.zeros(len(ids), bool)
        return cls(np.array(ids, object), names, no.astype(int), np.ones(len(ids)), no, ~no, no, no)

    def followed_by(self, other: "RowInfo") -> "RowInfo":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return RowInfo(*map(np.concatenate, pairs))

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: Rows) -> "RowInfo":
        return replace(self, **{name: values[rows] for name, values in vars(self).items()})

    def place(self, row: int) -> str:
        """Where the row is: `12`, `12 of b.csv`, or `refund/7.txt`."""
        return " of ".join(str(part) for part in (self.numbers[row], self.files[row]) if part)

    def name(self, row: int) -> str:
        """A name by which a person can find the row: `row 12 of b.csv (id T-7)`."""
        if not self.numbers[row]:
            return self.place(row)
        return f"row {self.place(row)}" + (f" (id {self.ids[row]:.40})" if self.ids[row] else "")


def id_column_by_name(table: pd.DataFrame) -> str | None:
    """The column `id`, or else the first that is named like an id and has no repeats."""
    first = table.head(_ID_SAMPLE_ROWS)
    likely = (name for name in first.columns if _ID_NAME.fullmatch(name) and first[name].is_unique)
    return match_column("id", table.columns) or next(likely, None)
