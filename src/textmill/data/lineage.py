"""What a version stores about its data: hashes, labels and text lengths, but no text."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from textmill.arrays import Array
from textmill.config.job import Metric
from textmill.data.dataset import Dataset
from textmill.data.labels import Labelling, LabelSet
from textmill.parts import Part, load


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

    @classmethod
    def of(cls, data: Dataset, train: Dataset, metric: Metric, positive: str | None) -> "Lineage":
        codes, label_sets = pd.factorize(pd.Series(data.labels))
        median, long = length_profile(data.batch.texts)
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
        )

    def class_sizes(self) -> Counter[str]:
        """The number of rows in each class. A repeated row counts once."""
        codes = pd.DataFrame({"key": self.keys, "code": self.label_codes}).drop_duplicates()["code"]
        sizes: Counter[str] = Counter()
        for labels, rows in zip(self.label_sets, np.bincount(codes), strict=True):
            sizes.update(dict.fromkeys(labels, int(rows)))
        return sizes


def read_lineage(version_folder: Path) -> Lineage:
    return load(Lineage, version_folder / Lineage.kind)


def length_profile(texts: list[str]) -> tuple[float, float]:
    """The median length, and the 95th percentile."""
    median, long = np.quantile([len(text) for text in set(texts)], [0.5, 0.95])
    return float(median), float(long)
