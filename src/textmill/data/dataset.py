"""Labelled rows, ready to learn from or to score a model on."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from textmill.arrays import Array, Indicators, Rows
from textmill.config.reading import ReadOptions
from textmill.data.batch import Batch
from textmill.data.inputs import Inputs
from textmill.data.labels import Labelling, LabelSet, indicators
from textmill.text.normal_forms import normal_form


@dataclass(frozen=True)
class Dataset:
    table: pd.DataFrame  # the rows as read, indexed by their row numbers in the file
    inputs: Inputs
    labelling: Labelling
    batch: Batch
    keys: Array  # `text_keys` of the texts
    labels: list[LabelSet]
    classes: list[str]
    multilabel: bool

    @classmethod
    def of(
        cls,
        table: pd.DataFrame,
        inputs: Inputs,
        labelling: Labelling,
        labels: list[LabelSet],
        multilabel: bool,
        options: ReadOptions,
    ) -> "Dataset":
        batch = inputs.batch(table, options)
        classes = sorted({label for each in set(labels) for label in each})
        if len(labelling.columns) > 1:  # in the job's order, and with those that no row has
            named = [labelling.class_names.get(name, name) for name in labelling.columns]
            spelled = {label.casefold(): label for label in classes}
            classes = [spelled.get(name.casefold(), name) for name in named]
        keys = text_keys(batch.texts)
        return cls(table, inputs, labelling, batch, keys, labels, classes, multilabel)

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: Rows) -> "Dataset":
        return replace(
            self,
            table=self.table.iloc[rows],
            batch=self.batch[rows],
            keys=self.keys[rows],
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
