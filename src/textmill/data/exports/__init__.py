"""One module for each labelling tool. The first that recognises a table converts it."""

from typing import Protocol

import pandas as pd

from textmill.data.exports import argilla, doccano, label_studio, prodigy, spacy
from textmill.data.sources.context import Reading


class ToolExport(Protocol):
    """A module that finds the texts and labels in a table that a labelling tool exported."""

    NAME: str

    def recognises(self, table: pd.DataFrame) -> bool:
        """Whether the first rows of a file have this tool's columns."""

    def convert(self, table: pd.DataFrame, reading: Reading) -> pd.DataFrame:
        """The table with `text` and `label` columns. The rows that remain keep their index."""


TOOL_EXPORTS: list[ToolExport] = [label_studio, argilla, prodigy, doccano, spacy]
