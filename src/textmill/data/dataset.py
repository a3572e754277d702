"""Labelled rows, ready to learn from or to score a model on."""

import hashlib
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from textmill.arrays import Array, Floats, Indicators, Rows
from textmill.config.reading import ReadOptions
from textmill.data.batch import Batch
from textmill.data.class_names import fold
from textmill.data.inputs import Inputs
from textmill.data.label_rule import LabelRule
from textmill.data.labels import Labelling, LabelSet, indicators
from textmill.data.rows import RowInfo
from textmill.errors import InputError
from textmill.text.normal_forms import normal_form

_GRADE_SLOPE = 3.0  # log-odds for each standard deviation of rank from the threshold


@dataclass(frozen=True)
class Unlabelled:
    """The rows that have no label yet."""

    table: pd.DataFrame
    rows: RowInfo


@dataclass(frozen=True)
class Dataset:
    """Labelled rows. `table`, `rows`, `batch`, `keys` and `labels` have one entry for each."""

    table: pd.DataFrame  # the rows as read, indexed by their row numbers in the file
    inputs: Inputs
    labelling: Labelling
    batch: Batch
    keys: Array  # `text_keys` of the texts
    labels: list[LabelSet]
    classes: list[str]
    multilabel: bool
    rows: RowInfo
    unlabelled: Unlabelled | None = None  # not counted by `len`, and kept whole by indexing

    @classmethod
    def of(
        cls,
        table: pd.DataFrame,
        inputs: Inputs,
        labelling: Labelling,
        labels: list[LabelSet],
        multilabel: bool,
        options: ReadOptions,
        rows: RowInfo | None = None,
    ) -> "Dataset":
        batch = inputs.batch(table, options)
        classes = sorted({label for each in set(labels) for label in each})
        if multilabel and len(labelling.columns) > 1:  # in the columns' order, even if unused
            named = [labelling.class_names.get(name, name) for name in labelling.columns]
            spelled = {fold(label): label for label in classes}
            classes = list(dict.fromkeys(spelled.get(fold(name), name) for name in named if name))
        keys = text_keys(batch.texts)
        rows = RowInfo.of(table) if rows is None else rows
        return cls(table, inputs, labelling, batch, keys, labels, classes, multilabel, rows)

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: Rows) -> "Dataset":
        return replace(
            self,
            table=self.table.iloc[rows],
            batch=self.batch[rows],
            keys=self.keys[rows],
            rows=self.rows[rows],
            labels=[self.labels[row] for row in rows.tolist()],
        )

    def with_gaps_filled(self, options: ReadOptions) -> "Dataset":
        """Each blank feature cell takes the value of the row before it, or else after it."""
        table = self.table.copy()
        for name in self.inputs.features:
            table[name] = table[name].mask(table[name].str.strip() == "").ffill().bfill().fillna("")
        return replace(self, batch=self.inputs.batch(table, options))

    @cached_property
    def targets(self) -> Indicators:
        return indicators(self.labels, self.classes)

    @cached_property
    def class_sizes(self) -> dict[str, int]:
        """The number of rows in each class."""
        sizes = dict.fromkeys(self.classes, 0)
        for labels, rows in Counter(self.labels).items():
            for label in labels:
                sizes[label] += rows
        return sizes

    def soft_labels(self, options: ReadOptions) -> Floats | None:
        """Where a rule's threshold makes the label: how firmly each row is in the second class.

        They run from 0 to 1, with the threshold at a half. Under `likes > 50`, a row with 49 says
        much the same as one with 51, and its label alone hides that.
        """
        from scipy.special import expit, ndtri

        rule, margins = self.labelling.rule, None
        with suppress(InputError):  # the rows that settled the decimal mark may be held out
            margins = LabelRule(rule).margins(self.table, options) if rule else None
        if margins is None or len(self.classes) != 2:
            return None
        second = self.targets[:, 1]
        if second.all() or not second.any():
            return None
        # By rank, so that neither the unit nor a few huge values matter.
        places = ndtri(pd.Series(margins).rank().to_numpy() / (len(self) + 1))
        if places[second].mean() < places[~second].mean():
            places = -places
        below, above = places[~second].max(), places[second].min()
        return expit(_GRADE_SLOPE * (places - (below + above) / 2)) if below < above else None

    @cached_property
    def row_hashes(self) -> Array:
        """Equal for rows with the same text, feature values and labels."""
        values = [map(repr, column.tolist()) for column in self.batch.columns.values()]
        rows = zip(map(str, self.keys.tolist()), map(repr, self.labels), *values, strict=True)
        return stable_hashes("\0".join(row) for row in rows)

    @property
    def fingerprint(self) -> str:
        """Changes when a row is added, removed, edited or relabelled, but not with their order."""
        return hashlib.sha256(np.sort(self.row_hashes).tobytes()).hexdigest()[:16]

    def conflicting_rows(self) -> Rows:
        """The rows whose text also stands in the data with other labels."""
        labels = pd.Series(pd.factorize(pd.Series(self.labels))[0])
        return np.flatnonzero(labels.groupby(self.keys).transform("nunique").to_numpy() > 1)


def text_keys(texts: Iterable[str]) -> Array:
    """Equal for texts that differ only in case, spacing or Unicode form.

    Splits and stored lineage rest on these, so no setting may change them, and no release.
    """
    return stable_hashes(" ".join(normal_form("NFKC", text).casefold().split()) for text in texts)


def stable_hashes(strings: Iterable[str]) -> Array:
    digests = (
        hashlib.blake2b(string.encode(errors="surrogatepass"), digest_size=8).digest()
        for string in strings
    )
    return np.frombuffer(b"".join(digests), "<u8")
