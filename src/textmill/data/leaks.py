"""Finds target leakage: a feature column that predicts almost every label by itself."""

import numpy as np
import pandas as pd

from textmill.arrays import Array
from textmill.data.dataset import Dataset

_MOST_ROWS = 20_000
_FEWEST_ROWS = 50
_LEVELS = 200  # the most bins for a number, date or time
_LEAK = 0.9  # a column leaks if it removes this share of the majority-class baseline's errors


def leaking_features(data: Dataset) -> list[str]:
    """A warning for each feature column that predicts almost every label.

    Half of the rows give the commonest label for each value, and the other half test it.
    """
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
        if errors < (1 - _LEAK) * baseline_errors:
            notes.append(
                f"The feature {name!r} alone predicts {1 - errors:.1%} of the labels. If it will "
                "not be known at prediction time, leave it out, or the score will be too high."
            )
    return notes


def _levels(values: Array) -> Array:
    """An integer for each value: its category's code, or its quantile bin."""
    if values.dtype == object:
        return np.asarray(pd.factorize(values)[0])
    levels = min(_LEVELS, len(values) // 10)
    return np.asarray((pd.Series(values).rank(method="min", pct=True) * levels).fillna(-1), int)
