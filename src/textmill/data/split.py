"""Held-out rows and folds.

Both come from a hash of the text (or of a group column), never from a shuffle. So a row keeps its
side as the file grows, duplicates stay together, and neither row order nor the seed moves anything.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from textmill.arrays import Array, Floats, Rows
from textmill.config.job import Job
from textmill.data.columns import parse_column
from textmill.data.dataset import Dataset, stable_hashes
from textmill.errors import InputError

TINY_CLASS = 5  # a class with fewer training rows cannot spare any


class Fold(NamedTuple):
    train: Rows
    validation: Rows


@dataclass(frozen=True)
class Folding:
    """Each training row's place from 0 to 1. A fold validates on one stretch of those places."""

    places: Floats
    count: int
    by_time: bool  # then the newest rows come first, and a fold learns only from older ones

    def fold(self, low: float, high: float) -> Fold:
        inside = (low <= self.places) & (self.places < high)
        train = self.places >= high if self.by_time else ~inside
        return Fold(np.flatnonzero(train), np.flatnonzero(inside))

    def folds(self) -> list[Fold]:
        width = 1 / (self.count + self.by_time)
        folds = [self.fold(index * width, (index + 1) * width) for index in range(self.count)]
        return [fold for fold in folds if len(fold.train) and len(fold.validation)]


@dataclass(frozen=True)
class Split:
    train: Dataset
    held_out: Dataset
    folding: Folding
    tiny_classes: list[str]


def split(data: Dataset, test: Dataset | None, job: Job) -> Split:
    """With a `test` set, every row of `data` is learned from."""
    units = resampling_units(data, job)
    if job.split.time:
        sides = places = _recency(data, job.split.time, job)
    else:  # the two halves of a hash are independent
        sides, places = (units >> 32) / 2**32, (units & 0xFFFFFFFF) / 2**32
    held_out = sides < (job.split.share if test is None else 0)
    tiny = data.targets[~held_out].sum(axis=0) < TINY_CLASS
    held_out &= ~np.isin(units, units[data.targets[:, tiny].any(axis=1)])
    train, places = data[np.flatnonzero(~held_out)], places[~held_out]
    if job.fill_gaps:  # for training rows only: a served row has no neighbour to borrow from
        train = train.with_gaps_filled(job)
    order = np.argsort(data.row_hashes[~held_out], kind="stable")  # the file's must not matter
    train, places = train[order], places[order]
    if job.split.time:
        places = _ranks(places)
    folding = Folding(places, job.split.folds, bool(job.split.time))
    if not folding.folds():
        what = job.split.group or job.split.time or "the text"
        raise InputError(f"The rows cannot be split into folds: too few differ in {what}.")
    tiny_classes = [label for label, is_tiny in zip(data.classes, tiny, strict=True) if is_tiny]
    return Split(train, test or data[np.flatnonzero(held_out)], folding, tiny_classes)


def resampling_units(data: Dataset, job: Job) -> Array:
    """A hash that is equal for rows that are not independent: one group's, or else one text's."""
    if job.split.group is None or job.split.group not in data.table:
        return data.keys
    groups = data.table[job.split.group].str.strip()
    return np.where(groups == "", data.keys, stable_hashes(groups.tolist()))


def _recency(data: Dataset, column: str, job: Job) -> Floats:
    """The share of rows that are newer. A repeated text counts from when it first appeared."""
    times = parse_column(column, data.table[column].tolist(), "date", job)
    if np.isnat(times).any():
        row = data.table.index[np.isnat(times)].min()
        raise InputError(f"A split by time needs {column!r} on every row, and row {row} has none.")
    return _ranks(-pd.Series(times.astype(np.int64)).groupby(data.keys).transform("min").to_numpy())


def _ranks(values: Array) -> Floats:
    """The share of values that are smaller."""
    return np.asarray(np.searchsorted(np.sort(values), values) / len(values))
