"""Whether new data still looks like the champion's, or more like a broken export."""

from collections import Counter

import numpy as np
import pandas as pd

from textmill.data.dataset import Dataset
from textmill.data.findings import Check
from textmill.data.headers import match_column
from textmill.data.lineage import Lineage, length_profile
from textmill.expectations.suites import built_in, run_suite

_SIZEABLE_CLASS = 20


def check_against_champion(data: Dataset, champion: Lineage) -> list[Check]:
    known = champion.class_sizes()  # a new class is simply learned, so it does not count here
    sizes = Counter(label for labels in data.labels for label in labels)
    before, now = np.array([(rows, sizes[label]) for label, rows in known.items()]).T
    median, long = length_profile(data.batch.texts)
    profile = {
        "missing_columns": sum(
            not match_column(name, data.table.columns) for name in champion.columns
        ),
        "share_shift": np.abs(now / max(now.sum(), 1) - before / before.sum()).sum() / 2,
        "smallest_class_ratio": (now / before)[before >= _SIZEABLE_CLASS].min(initial=1),
        "median_length_ratio": (median + 1) / (champion.median_length + 1),
        "long_length_ratio": (long + 1) / (champion.long_length + 1),
    }
    return [
        each.check for each in run_suite(built_in("champion"), pd.DataFrame([profile]).round(2))
    ]
