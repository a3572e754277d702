"""Splits a dataset into held-out rows and cross-validation folds.

Both come from a hash of the text (or of a group column), never from a shuffle. So a row stays where
it is as the file grows, duplicates stay together, and row order and the seed have no effect.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from textmill.arrays import Array, Floats, Rows
from textmill.config.job import Job
from textmill.data.columns import parse_column
from textmill.data.dataset import Dataset, stable_hashes
from textmill.errors import InputError

TINY_CLASS = 5  # a class with fewer training rows has none held out
_USUAL_SHARE = 0.2
FEWEST_HELD_OUT_ROWS = 200  # with fewer, cross-validation says more about a model


class Fold(NamedTuple):
    """Positions among the training rows."""

    train: Rows
    validation: Rows


@dataclass(frozen=True)
class Folding:
    """The training rows' folds. Each row has a place from 0 to 1, and each fold is an interval."""

    places: Floats
    count: int  # of folds
    by_time: bool  # then the newest rows come first, and a fold learns only from older ones
    selected: Array  # true for the rows that are never validated on

    def fold(self, low: float, high: float) -> Fold:
        """The fold that validates on the rows whose place is from `low` up to `high`."""
        inside = (low <= self.places) & (self.places < high)
        train = self.places >= high if self.by_time else ~inside
        return Fold(np.flatnonzero(train), np.flatnonzero(inside & ~self.selected))

    def folds(self) -> list[Fold]:
        """Folds of equal width, without any that has no rows to train or to validate on."""
        width = 1 / (self.count + self.by_time)
        folds = [self.fold(index * width, (index + 1) * width) for index in range(self.count)]
        return [fold for fold in folds if len(fold.train) and len(fold.validation)]


@dataclass(frozen=True)
class Split:
    """A dataset divided into training rows, with their folds, and held-out rows."""

    train: Dataset
    held_out: Dataset
    folding: Folding
    tiny_classes: list[str]  # too small to have any row held out


def split(data: Dataset, test: Dataset | None, job: Job) -> Split:
    """The training rows with their folds, and the held-out rows (which are `test`, if given).

    Only sampled rows are held out or validated on, and selected rows never move them. A selected
    row always trains, unless its text or group is held out. If too few rows would be held out, and
    the job does not set the share, none is.
    """
    units, selected = resampling_units(data, job), data.rows.selected
    if job.split.time:
        draws = np.ones(len(data))
        draws[~selected] = _recency(data[np.flatnonzero(~selected)], job.split.time, job)
        places = draws
    else:  # one half of the hash decides what is held out, and the other half the fold
        draws, places = (units >> 32) / 2**32, (units & 0xFFFFFFFF) / 2**32
    is_held = ~selected & (draws < ((job.split.share or _USUAL_SHARE) if test is None else 0))
    tiny = data.targets[~selected & ~is_held].sum(axis=0) < TINY_CLASS
    is_held &= ~np.isin(units, units[~selected & data.targets[:, tiny].any(axis=1)])
    if job.split.share is None and is_held.sum() < FEWEST_HELD_OUT_ROWS:
        is_held[:] = tiny[:] = False
    held_out = test or data[np.flatnonzero(is_held)]

    trains = ~is_held
    if selected.any():
        same_text = np.isin(data.keys, held_out.keys)
        trains &= ~(selected & (same_text | np.isin(units, resampling_units(held_out, job))))
    rows = np.flatnonzero(trains)
    train = data[rows]
    if test:
        train = replace(train, unlabelled=train.unlabelled.without(test.all_keys))
    if job.fill_gaps:  # for training rows only: a served row has no neighbour to borrow from
        train = train.with_gaps_filled(job)
    order = np.argsort(data.row_hashes[rows], kind="stable")  # the file's order must not matter
    train, rows = train[order], rows[order]
    folding = _folding(places[rows], units[rows], train, job)
    tiny_classes = [label for label, is_tiny in zip(data.classes, tiny, strict=True) if is_tiny]
    return Split(train, held_out, folding, tiny_classes)


def _folding(places: Floats, units: Array, train: Dataset, job: Job) -> Folding:
    selected = train.rows.selected
    if job.split.time:
        places[~selected] = _ranks(places[~selected])
    if selected.any():
        # A selected row trains in every fold, except the one that validates on its group or text.
        places[selected] = np.inf
        for hashes in (train.keys, units):
            sampled = pd.Series(places[~selected]).groupby(hashes[~selected]).first()
            found = sampled.reindex(hashes[selected]).to_numpy()
            places[selected] = np.where(np.isnan(found), places[selected], found)
    folding = Folding(places, job.split.folds, bool(job.split.time), selected)
    # Class names and stored labels can teach a model even if nothing is left to validate it on.
    if not (folding.folds() or train.descriptions or train.rows.stored.any()):
        what = job.split.group or job.split.time or "the text"
        raise InputError(f"The rows cannot be split into folds: too few differ in {what}.")
    return folding


def resampling_units(data: Dataset, job: Job) -> Array:
    """A hash of each row's group, or else its text. Rows with the same hash stay together."""
    if job.split.group is None or job.split.group not in data.table:
        return data.keys
    groups = data.table[job.split.group].str.strip()
    return np.where(groups == "", data.keys, stable_hashes(groups.tolist()))


def _recency(data: Dataset, column: str, job: Job) -> Floats:
    """For each row, the share of rows that are newer. A repeated text takes its first date."""
    times = parse_column(column, data.table[column].tolist(), "date", job)
    if (undated := np.isnat(times) & data.rows.in_file).any():
        name = data.rows.name(int(undated.argmax()))
        raise InputError(f"A split by time needs {column!r} on every row, and {name} has none.")
    ticks = times.astype(np.int64)
    # A stored label with no date counts as newer than the file. Such rows go by their hashes.
    after = ticks.max(initial=0) + 1 + (data.keys >> 40).astype(np.int64)
    ticks = np.where(np.isnat(times), after, ticks)
    return _ranks(-pd.Series(ticks).groupby(data.keys).transform("min").to_numpy())


def _ranks(values: Array) -> Floats:
    """For each value, the share of values that are smaller."""
    return np.asarray(np.searchsorted(np.sort(values), values) / len(values))
