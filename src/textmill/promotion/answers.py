"""A model's answers for rows that it did not learn from.

Each version stores these. Without them a champion could be scored only on rows that are new to it,
and those may have been picked because it got them wrong.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from textmill import parts
from textmill.arrays import Array, Floats, Indicators, Rows
from textmill.data.dataset import Dataset
from textmill.evaluation.metrics import Predictions

# Enough to compare two models to a third of a point, in at most 5 MB.
_MOST_ROWS, _MOST_PROBABILITIES = 20_000, 1_000_000


@dataclass(frozen=True)
class ScoredRows:
    """Labelled rows, and what a model predicted for them."""

    data: Dataset
    predictions: Predictions

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, rows: Rows) -> "ScoredRows":
        return ScoredRows(self.data[rows], self.predictions[rows])

    def distinct(self, limit: int) -> "ScoredRows":
        """Up to `limit` different rows, picked by hash so that every version picks the same."""
        _, first = np.unique(row_keys(self.data.keys, self.data), return_index=True)
        return self[first[:limit]]


@dataclass(frozen=True, eq=False)
class StoredAnswers(parts.Part, kind="answers"):
    """A version's held-out and out-of-fold answers. Rows are named by hash, never by their text."""

    classes: list[str]
    row_keys: Array
    probabilities: Floats
    decisions: Indicators
    withheld: Array
    wrong_keys: Array  # of the texts that it answered wrongly
    selected_keys: Array  # of the texts that were added because an earlier champion got them wrong

    @classmethod
    def of(cls, classes: list[str], scored: list[ScoredRows], selected: Array) -> "StoredAnswers":
        width = len(classes)  # any further columns are for classes that only a test file has
        return cls(
            classes,
            np.concatenate([row_keys(each.data.keys, each.data) for each in scored]),
            np.concatenate([e.predictions.probabilities[:, :width] for e in scored], dtype="f4"),
            np.concatenate([each.predictions.decisions[:, :width] for each in scored]),
            np.concatenate([~each.predictions.answered for each in scored]),
            np.concatenate([each.data.keys[each.predictions.is_wrong] for each in scored]),
            selected,
        )


def read_answers(version_folder: Path) -> StoredAnswers | None:
    """A version's stored answers. Releases up to 0.3.0 stored none."""
    folder = version_folder / StoredAnswers.kind
    return parts.load(StoredAnswers, folder) if folder.is_dir() else None


def sample_to_compare(held_out: ScoredRows, out_of_fold: ScoredRows) -> list[ScoredRows]:
    """The held-out rows and then the out-of-fold rows that the gate uses, each row once."""
    limit = min(_MOST_ROWS, _MOST_PROBABILITIES // len(held_out.predictions.classes))
    held_out = held_out.distinct(limit)
    return [held_out, out_of_fold.distinct(limit - len(held_out))]


def row_keys(text_keys: Array, data: Dataset) -> Array:
    """A hash for each row: its text's, unless rows with that text differ in label or features."""
    variants = pd.Series(data.row_hashes).groupby(text_keys).transform("nunique").to_numpy()
    return np.where(variants > 1, data.row_hashes, text_keys)
