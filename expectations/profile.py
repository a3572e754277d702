"""Whether new data still looks like the champion's, or more like a broken export."""

from collections import Counter

import numpy as np
import pandas as pd

from textmill.data.column_names import match_column
from textmill.data.dataset import Dataset
from textmill.data.findings import Check
from textmill.data.lineage import Lineage, length_profile
from textmill.expectations.suites import built_in, run_suite


def check_against_champion(data: Dataset, champion: Lineage) -> list[Check]:
    """Check the columns, the classes' shares and the texts' lengths against the champion's.

    Only the labels in the file count, since corrections never have the usual shares.
    """
    if not champion.has_file_labels or not data.rows.in_file.any():
        return []
    data = data[np.flatnonzero(data.rows.in_file)]
    distinct = set(zip(data.keys.tolist(), data.labels, strict=True))
    known = champion.class_sizes(in_file=True)
    sizes = Counter(label for _, labels in distinct for label in labels)
    # The gate has rules of its own for a class that is new, gone or renamed.
    shared = known.keys() & sizes.keys()
    before, now = (np.array([each[label] for label in shared]) for each in (known, sizes))
    median, long = length_profile(data.batch.texts)
    profile = {
        "missing_columns": sum(
            not match_column(name, data.table.columns) for name in champion.columns
        ),
        "share_shift": np.abs(now / max(now.sum(), 1) - before / max(before.sum(), 1)).sum() / 2,
        "median_length_ratio": (median + 1) / (champion.median_length + 1),
        "long_length_ratio": (long + 1) / (champion.long_length + 1),
    }
    return [
        each.check for each in run_suite(built_in("champion"), pd.DataFrame([profile]).round(2))
    ]
