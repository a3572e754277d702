"""What the reader found out about a table: its format, its files and the rows it left out."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class SourceInfo:
    """Where a table's rows came from. A row's number within its file is the table's index."""

    format: str  # as shown to users: "CSV", "Label Studio JSON"
    files: list[tuple[str, int]]  # each file's name and how many rows it gave, in table order
    left_out: dict[str, int] = field(default_factory=dict)  # rows not in the table, by reason
    notes: list[str] = field(default_factory=list)  # what the reader decided, as sentences
    # The columns that the format itself defines, if it does.
    text: str | None = None
    label: str | None = None

    def __deepcopy__(self, memo: object) -> "SourceInfo":
        return self  # pandas would copy it in every operation on the table

    def attach_to(self, table: pd.DataFrame) -> pd.DataFrame:
        """The table, from which `source_info` now gives this record."""
        table.attrs = {"source": self}
        return table

    def row_files(self) -> np.ndarray:
        """The name of each row's file, by the row's position in the table as it was read."""
        names = np.array([name for name, _ in self.files], dtype=object)
        return np.repeat(names, [rows for _, rows in self.files])


def source_info(table: pd.DataFrame) -> SourceInfo:
    """The record that came with a table from `read_table`, `read_chunks` or `as_text_frame`."""
    info: SourceInfo = table.attrs["source"]
    return info
