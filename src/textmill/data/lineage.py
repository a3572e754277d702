"""What a version stores about its data: hashes, labels and text lengths, but no text."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from textmill.arrays import Array
from textmill.config.job import Metric
from textmill.data.dataset import Dataset
from textmill.data.labels import Labelling, LabelSet
from textmill.parts import Part, load


def _no_keys() -> Array:
    return np.empty(0, np.uint64)


@dataclass(frozen=True, eq=False)
class Lineage(Part, kind="lineage"):
    """The rows that a version was trained and scored on, named by the hashes of their texts."""

    fingerprint: str
    keys: Array  # of every labelled row, held out or not
    label_codes: Array  # each row's position in `label_sets`
    label_sets: list[LabelSet]
    learned_keys: Array
    labelling: Labelling
    columns: list[str]  # those that the model reads
    median_length: float
    long_length: float  # the 95th percentile
    metric: Metric
    positive: str | None
    selected_keys: Array = field(default_factory=_no_keys)
    stored_keys: Array = field(default_factory=_no_keys)  # of the rows that the file did not label
    mended_keys: Array = field(default_factory=_no_keys)
    descriptions: dict[str, str] = field(default_factory=dict)  # of the classes that were listed

    @classmethod
    def of(cls, data: Dataset, train: Dataset, metric: Metric, positive: str | None) -> "Lineage":
        codes, label_sets = pd.factorize(pd.Series(data.labels, dtype=object))
        median, long = length_profile(data.batch[np.flatnonzero(data.rows.in_file)].texts)
        return cls(
            data.fingerprint,
            data.keys,
            codes.astype(np.int32),
            list(label_sets),
            np.unique(train.keys),
            data.labelling,
            data.inputs.names,
            median,
            long,
            metric,
            positive,
            np.unique(data.keys[data.rows.selected]),
            np.unique(data.keys[~data.rows.in_file]),
            np.unique(data.keys[data.rows.mended]),
            data.descriptions,
        )

    @property
    def has_file_labels(self) -> bool:
        """Whether any of the labels came from the job's data, and not from the label database."""
        return not np.isin(self.keys, self.stored_keys).all()

    def class_sizes(self, *, in_file: bool = False) -> Counter[str]:
        """The number of rows in each class, or only of the file's. A repeated row counts once."""
        rows = pd.DataFrame({"key": self.keys, "code": self.label_codes}).drop_duplicates()
        codes = rows["code"][~rows["key"].isin(self.stored_keys)] if in_file else rows["code"]
        sizes: Counter[str] = Counter()
        for code, count in Counter(codes.tolist()).items():
            sizes.update(dict.fromkeys(self.label_sets[code], count))
        return sizes


def read_lineage(version_folder: Path) -> Lineage:
    return load(Lineage, version_folder / Lineage.kind)


def length_profile(texts: list[str]) -> tuple[float, float]:
    """The median length, and the 95th percentile."""
    median, long = np.quantile([len(text) for text in set(texts)] or [0], [0.5, 0.95])
    return float(median), float(long)
