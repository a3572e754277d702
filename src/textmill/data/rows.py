"""What is known about each row besides its cells: its id, source, weight and origin."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from textmill.arrays import Array, Floats, Rows
from textmill.data.headers import match_column


@dataclass(frozen=True)
class RowInfo:
    """Arrays with one entry for each row of a table."""

    ids: Array  # from the id column; "" if there is none
    files: Array  # the name of the row's file; "" if only one file was read
    numbers: Array  # the row's number in that file, as a spreadsheet counts it
    weights: Floats  # how much the row counts in training; 1 is an ordinary row
    # The origin. A row is selected if it was picked because a model was unsure or wrong about it.
    # Any other row is sampled. Both kinds train a model, but only sampled rows may score one.
    selected: Array

    @classmethod
    def of(
        cls,
        table: pd.DataFrame,
        files: Sequence[tuple[str, int]] = (),
        id_column: str | None = None,
    ) -> "RowInfo":
        """For sampled rows of weight 1. `files` gives each file's name and row count, in order."""
        ids = names = np.full(len(table), "", object)
        if id_column := match_column(id_column or "id", table.columns):
            ids = table[id_column].str.strip().to_numpy(object)
        if len(files) > 1:
            names = np.repeat(np.array([name for name, _ in files], object), [n for _, n in files])
        numbers = table.index.to_numpy()
        return cls(ids, names, numbers, np.ones(len(table)), np.zeros(len(table), bool))

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: Rows) -> "RowInfo":
        return replace(self, **{name: values[rows] for name, values in vars(self).items()})

    def name(self, row: int) -> str:
        """What follows the word "row" when a person must find it: `12 of b.csv (id T-7)`."""
        file, id = self.files[row], self.ids[row]
        return (
            f"{self.numbers[row]}{f' of {file}' if file else ''}{f' (id {id:.40})' if id else ''}"
        )
