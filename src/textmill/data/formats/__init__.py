"""One module for each file format and for each labelling tool's export.

To add one, write a module with the two functions of `FileFormat` or `ToolExport`, and add it to
the list below. The first in a list that recognises the input is used.
"""

from collections.abc import Iterator
from typing import Protocol

import pandas as pd

from textmill.data.files import File
from textmill.data.formats import (
    argilla,
    delimited,
    doccano,
    fasttext,
    json_records,
    label_studio,
    parquet,
    prodigy,
    rasa,
    spacy,
    workbook,
)
from textmill.data.tables import Reading


class FileFormat(Protocol):
    """A module that turns a file's bytes into a table."""

    def recognises(self, file: File, reading: Reading) -> bool:
        """Whether the file's suffix or first bytes show this format."""

    def read(self, file: File, reading: Reading) -> Iterator[pd.DataFrame]:
        """The file's rows in chunks of text cells. Sets `reading.format` to the format's name."""


class ToolExport(Protocol):
    """A module that finds the texts and labels in a table that a labelling tool exported."""

    NAME: str

    def recognises(self, table: pd.DataFrame) -> bool:
        """Whether the first rows of a file have this tool's columns."""

    def convert(self, table: pd.DataFrame, reading: Reading) -> pd.DataFrame:
        """The table with `text` and `label` columns. The rows that remain keep their index."""


FILE_FORMATS: list[FileFormat] = [parquet, workbook, rasa, json_records, fasttext, delimited]
TOOL_EXPORTS: list[ToolExport] = [label_studio, argilla, prodigy, doccano, spacy]
