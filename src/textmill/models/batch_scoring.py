"""Scores a file of any size, a chunk at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import pandas as pd

from textmill.config.reading import ReadOptions
from textmill.data.batch import Batch
from textmill.data.cells import with_decimal_comma
from textmill.data.reading import CHUNK_ROWS, read_chunks
from textmill.data.source_info import source_info
from textmill.models.model import Model

_CHUNK_SCORES = 500_000  # the most rows x classes in a chunk, which bounds its memory


@dataclass(frozen=True)
class FileScorer:
    """Reads a file in chunks, and adds a model's answers to each."""

    model: Model
    options: ReadOptions
    explain: bool = False

    def chunks(self, source: str, on_note: Callable[[str], None]) -> Iterator[pd.DataFrame]:
        """The file's rows. `on_note` is told what the reader inferred about the layout."""
        inputs = self.model.inputs
        rows = min(CHUNK_ROWS, _CHUNK_SCORES // len(self.model.classes))
        for chunk in read_chunks(source, self.options, expected=inputs.names, rows=rows):
            info = source_info(chunk)
            for note in info.notes:
                on_note(note)
            # A format such as fastText says which column is the text, whatever the model calls it.
            if info.text and info.text not in inputs.names and inputs.text[0] not in chunk:
                chunk = chunk.rename(columns={info.text: inputs.text[0]})
            yield chunk

    def batch(self, chunk: pd.DataFrame) -> Batch:
        return self.model.inputs.batch(chunk, self.options)

    def scored(self, chunk: pd.DataFrame, *, nested: bool) -> pd.DataFrame:
        """The chunk with its answers: as in `predict --json` if `nested`, else in flat columns.

        An input column that has the name of an answer's column gains the prefix `input_`.
        """
        model = self.model
        columns = model.answer_columns(self.batch(chunk), nested=nested, explain=self.explain)
        # Input cells are written as text, so give numbers the decimal mark that the model expects.
        chunk = chunk.copy(deep=False)
        for name in model.inputs.features:
            if model.inputs.format_of(name, self.options) == ",":
                chunk[name] = [*map(with_decimal_comma, chunk[name].tolist())]
        renamed = {}
        for name in chunk.columns.intersection(list(columns)):
            renamed[name] = f"input_{name}"
            while renamed[name] in chunk:
                renamed[name] = f"input_{renamed[name]}"
        return pd.concat(
            [chunk.rename(columns=renamed), pd.DataFrame(columns, chunk.index)], axis=1
        )


def is_nested(output: str) -> bool:
    """Whether this kind of file can hold a dictionary of scores."""
    return output.lower().removesuffix(".gz").endswith((".json", ".jsonl", ".ndjson", ".parquet"))
