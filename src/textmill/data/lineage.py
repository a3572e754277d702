"""What a version remembers of its data: no text, only hashes, labels and a profile."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from textmill.arrays import Array
from textmill.data.dataset import Dataset
from textmill.data.labels import Labelling, LabelSet
from textmill.parts import Part, load


@dataclass(frozen=True, eq=False)
class Lineage(Part, kind="lineage"):
    fingerprint: str
    keys: Array  # of every labelled row, held out or not
    label_codes: Array  # each row's position in `label_sets`
    label_sets: list[LabelSet]
    learned_keys: Array
    labelling: Labelling
    columns: list[str]  # those that the model reads
    median_length: float
    long_length: float  # the 95th percentile
    metric: str
    positive: str | None

    @classmethod
    def of(cls, data: Dataset, train: Dataset, metric: str, positive: str | None) -> "Lineage":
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
        sizes: Counter[str] = Counter()
        for labels, rows in zip(self.label_sets, np.bincount(self.label_codes), strict=True):
            sizes.update(dict.fromkeys(labels, int(rows)))
        return sizes


def read_lineage(version_folder: Path) -> Lineage:
    return load(Lineage, version_folder / Lineage.kind)


def length_profile(texts: list[str]) -> tuple[float, float]:
    """The median length, and the 95th percentile."""
    median, long = np.quantile([len(text) for text in texts], [0.5, 0.95])
    return float(median), float(long)


@dataclass(frozen=True)
class Changes:
    """How the data differs from the champion's."""

    changed: bool
    rows_before: int
    added: int
    removed: int
    relabelled: int
    relabelled_shares: dict[str, float]  # of each class's rows that are still there
    new_classes: list[str]
    lost_classes: list[str]
    new_columns: list[str]

    @classmethod
    def between(cls, old: Lineage, new: Lineage) -> "Changes":
        code_of = {labels: code for code, labels in enumerate(old.label_sets)}
        for labels in new.label_sets:
            code_of.setdefault(labels, len(code_of))
        label_sets = list(code_of)
        recoded = np.array([code_of[labels] for labels in new.label_sets], np.int32)
        same, gone, come = _pair(
            pd.DataFrame({"key": old.keys, "code": old.label_codes}),
            pd.DataFrame({"key": new.keys, "code": recoded[new.label_codes]}),
            ["key", "code"],
        )
        moved, removed, added = _pair(gone, come.rename(columns={"code": "new_code"}), ["key"])

        known: Counter[str] = Counter()
        flipped: Counter[str] = Counter()
        for code, rows in Counter([*same["code"].tolist(), *moved["code"].tolist()]).items():
            known.update(dict.fromkeys(label_sets[code], rows))
        for (was, now), rows in Counter(zip(moved["code"], moved["new_code"], strict=True)).items():
            before, after = set(label_sets[was]), set(label_sets[now])
            # A row that only gains labels loses none, yet it is relabelled all the same.
            flipped.update(dict.fromkeys(before - after or after - before, rows))
        old_sizes, new_sizes = old.class_sizes(), new.class_sizes()
        return cls(
            changed=old.fingerprint != new.fingerprint,
            rows_before=len(old.keys),
            added=len(added),
            removed=len(removed),
            relabelled=len(moved),
            relabelled_shares={label: flipped[label] / rows for label, rows in known.items()},
            new_classes=sorted(new_sizes.keys() - old_sizes.keys()),
            lost_classes=sorted(old_sizes.keys() - new_sizes.keys()),
            new_columns=[name for name in new.columns if name not in old.columns],
        )

    def __str__(self) -> str:
        return (
            f"{self.added:,} rows added, {self.removed:,} removed, {self.relabelled:,} relabelled"
        )


def _pair(
    left: pd.DataFrame, right: pd.DataFrame, on: list[str]
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """Match rows one to one: the pairs, and the rows of each side that are left over."""

    def numbered(frame: pd.DataFrame, name: str) -> pd.DataFrame:
        return frame.assign(repeat=frame.groupby(on).cumcount(), **{name: frame.index})

    pairs = numbered(left, "left").merge(numbered(right, "right"), on=[*on, "repeat"])
    return pairs, left.drop(pairs["left"]), right.drop(pairs["right"])
