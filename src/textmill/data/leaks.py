"""Finds a feature column that alone all but gives the label away."""

import numpy as np
import pandas as pd

from textmill.arrays import Array
from textmill.data.dataset import Dataset

_MOST_ROWS = 20_000
_FEWEST_ROWS = 50
_LEVELS = 200  # that a number, date or time is cut into
_GIVEAWAY = 0.9  # of the majority class's errors, put right by the column alone


def leaking_features(data: Dataset) -> list[str]:
    """A sentence for each such column. Half the rows learn a label for each value; half test it."""
    if len(data) < _FEWEST_ROWS or not data.batch.columns:
        return []
    sample = np.random.default_rng(0).permutation(len(data))[:_MOST_ROWS]
    labels = pd.factorize(pd.Series(data.labels))[0][sample]
    half = len(sample) // 2
    majority = np.bincount(labels[:half]).argmax()
    baseline_errors = (labels[half:] != majority).mean()
    notes = []
    for name, values in data.batch.columns.items():
        rows = pd.DataFrame({"level": _levels(values[sample]), "label": labels})
        commonest = rows[:half].value_counts().reset_index().drop_duplicates("level")
        guesses = rows["level"][half:].map(commonest.set_index("level")["label"]).fillna(majority)
        errors = (guesses != labels[half:]).mean()
        if errors < (1 - _GIVEAWAY) * baseline_errors:
            notes.append(
                f"The feature {name!r} alone gives the label of {1 - errors:.1%} of rows. If it is "
                "known only after the label is, leave it out: the score would not hold in use."
            )
    return notes


def _levels(values: Array) -> Array:
    if values.dtype == object:
        return np.asarray(pd.factorize(values)[0])
    levels = min(_LEVELS, len(values) // 10)
    return np.asarray((pd.Series(values).rank(method="min", pct=True) * levels).fillna(-1), int)
