"""The labels and the texts of a data set: shares, overlap, words, duplicates and conflicts."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from textmill.arrays import Indicators, Rows
from textmill.data.dataset import Dataset
from textmill.features.statistics import anova_f
from textmill.reports.charts import Bars, HeatMap
from textmill.reports.rendering import percent
from textmill.reports.terms import TermCounts

_MOST_OVERLAPS = 30
_COMMONEST = 30
_MOST_CLASSES = 12  # that get their own commonest words
_RAREST = 40
_PREDICTIVE = 10
_MOST_CELLS = 5_000_000  # words x classes
_CHARACTERS = 10_000_000
_MOST_GROUPS = 10
_NAMED_ROWS = 3


@dataclass(frozen=True)
class Words:
    """The data report's Words section."""

    total: int
    distinct: int
    once: int  # words that occur only once
    cut_at: int | None  # the characters read of each text, if not all
    commonest: Bars
    by_class: list[Bars]
    rarest: list[str]
    predictive: Bars | None


class Copies(NamedTuple):
    """Rows with the same text and the same labels."""

    labels: tuple[str, ...]
    rows: int
    named: list[str]  # the first few


class Group(NamedTuple):
    """Rows with the same text."""

    text: str
    copies: list[Copies]  # the rarest labels first, since they are the likeliest to be wrong
    shared: set[str]  # in a conflict, the labels that every row has


@dataclass(frozen=True)
class Repeats:
    """Repeated texts: how many rows and texts there are, and the most repeated."""

    rows: int
    texts: int
    largest: list[Group]


def label_shares(data: Dataset) -> Bars:
    """A chart of each class's rows, largest first."""
    pairs = list(zip(data.classes, data.targets.sum(axis=0), strict=True))
    pairs.sort(key=lambda pair: -pair[1])
    if data.multilabel:
        pairs.append(("(no label)", data.labels.count(())))
    return Bars.of("", pairs, lambda rows: f"{rows:,.0f} · {percent(rows / len(data))}")


def label_overlap(classes: list[str], targets: Indicators) -> HeatMap:
    """How often each pair of labels occurs on the same row."""
    shown = np.sort(np.argsort(-targets.sum(axis=0), kind="stable")[:_MOST_OVERLAPS])
    members, names = targets[:, shown].astype(np.float32), [classes[label] for label in shown]
    both, sizes = members.T @ members, members.sum(axis=0)
    jaccard = both / np.maximum(sizes + sizes[:, None] - both, 1)
    caption = "Of the rows with either label, the share with both."
    return HeatMap("Jaccard overlap", names, names, jaccard, jaccard, "{:.0%}".format, caption)


def count_words(texts: list[str], data: Dataset | None) -> Words:
    """Word counts for `texts`. If they are labelled, `data` holds the same rows."""
    cut_at = _CHARACTERS // len(texts) if sum(map(len, texts)) > _CHARACTERS else None
    counts = TermCounts.of([text[:cut_at] for text in texts])
    uses = counts.matrix.sum(axis=0, dtype=float)
    used = np.flatnonzero(uses)
    rare = used[uses[used] == uses[used].min(initial=np.inf)]
    by_class, predictive = [], None
    if data is not None:
        for label in np.argsort(-data.targets.sum(axis=0), kind="stable")[:_MOST_CLASSES]:
            in_class = counts.matrix.T @ data.targets[:, label].astype(float)
            by_class.append(counts.highest(f"In {data.classes[label]}", in_class, _COMMONEST))
        if len(set(data.labels)) > 1:
            common = np.argsort(-uses, kind="stable")[: _MOST_CELLS // len(data.classes)]
            scores = np.zeros(len(uses))
            # A word that one row repeats says nothing of a class, so only its presence counts.
            scores[common] = anova_f(counts.matrix[:, common].sign(), data.targets, data.multilabel)
            predictive = counts.highest(
                "Words that best separate the classes (ANOVA F)", scores, _PREDICTIVE
            )
    return Words(
        total=int(uses.sum()),
        distinct=len(used),
        once=int((uses == 1).sum()),
        cut_at=cut_at,
        commonest=counts.highest("In all rows", uses, _COMMONEST),
        by_class=by_class,
        rarest=counts.terms[rare[:: len(rare) // _RAREST + 1]].tolist(),
        predictive=predictive,
    )


def repeats(data: Dataset) -> tuple[Repeats, Repeats]:
    """The texts that are repeated with the same labels, and those whose labels conflict."""
    conflicting = data.conflicting_rows()
    repeated = np.flatnonzero(pd.Index(data.keys).duplicated(keep=False))
    return _grouped(data, np.setdiff1d(repeated, conflicting)), _grouped(data, conflicting)


def _grouped(data: Dataset, rows: Rows) -> Repeats:
    keys = data.keys[rows]
    sizes = pd.Series(keys).value_counts()
    groups = []
    for key in sizes.index[:_MOST_GROUPS]:
        members = rows[keys == key]
        by_labels = defaultdict(list)
        for row in members:
            by_labels[data.labels[row]].append(row)
        copies = [
            Copies(labels, len(same), [data.rows.name(row) for row in same[:_NAMED_ROWS]])
            for labels, same in sorted(by_labels.items(), key=lambda item: len(item[1]))
        ]
        shared = set.intersection(*map(set, by_labels)) if len(copies) > 1 else set()
        groups.append(Group(data.batch.texts[members[0]], copies, shared))
    return Repeats(len(rows), len(sizes), groups)
