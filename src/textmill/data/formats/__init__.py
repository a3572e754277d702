"""One module for each file format. The first in `FILE_FORMATS` that recognises a file reads it."""

from collections.abc import Iterator
from typing import Protocol

import pandas as pd

from textmill.data.formats import delimited, fasttext, json_records, parquet, rasa, workbook
from textmill.data.sources.files import File


class FileFormat(Protocol):
    """A module that turns a file's bytes into a table."""

    def recognises(self, file: File) -> bool:
        """Whether the file's suffix or first bytes show this format."""

    def read(self, file: File) -> Iterator[pd.DataFrame]:
        """The rows, in chunks of text cells. Sets `file.reading.format` to the format's name."""


FILE_FORMATS: list[FileFormat] = [parquet, workbook, rasa, json_records, fasttext, delimited]
