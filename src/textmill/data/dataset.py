"""Labelled rows, ready to learn from or to score a model on."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from textmill.arrays import Array, Floats, Indicators, Rows
from textmill.config.limits import MAX_TEXT_CHARACTERS
from textmill.config.reading import ReadOptions
from textmill.data.batch import Batch
from textmill.data.inputs import Inputs
from textmill.data.labels import Labelling, LabelSet, indicators
from textmill.data.labels.class_names import fold
from textmill.data.labels.rule import LabelRule
from textmill.data.rows import RowInfo
from textmill.errors import InputError
from textmill.text.normal_forms import normal_form

_SOFT_LABEL_SLOPE = 3.0  # log-odds for each standard deviation from the rule's threshold


@dataclass(frozen=True)
class Unlabelled:
    """Rows that have no label yet, each text once and in an order that the texts alone decide."""

    batch: Batch
    keys: Array  # `text_keys` of the texts

    @classmethod
    def from_table(cls, table: pd.DataFrame, inputs: Inputs, options: ReadOptions) -> "Unlabelled":
        """The table's rows, without those whose text is empty, too long or a repeat."""
        present = [name for name in inputs.text if name in table]
        lengths = sum(table[name].str.len().to_numpy() + 1 for name in present)
        too_long = np.broadcast_to(lengths > MAX_TEXT_CHARACTERS, len(table))
        batch = inputs.batch(table[~too_long], options)
        keys, first = np.unique(text_keys(batch.texts), return_index=True)
        return cls(batch[first], keys).without(text_keys([""]))

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, rows: Rows | slice) -> "Unlabelled":
        return Unlabelled(self.batch[rows], self.keys[rows])

    def __add__(self, other: "Unlabelled") -> "Unlabelled":
        ours, theirs = self.batch, other.batch
        columns = {n: np.concatenate([v, theirs.columns[n]]) for n, v in ours.columns.items()}
        keys, first = np.unique(np.concatenate([self.keys, other.keys]), return_index=True)
        return Unlabelled(Batch(ours.texts + theirs.texts, columns)[first], keys)

    def without(self, keys: Array) -> "Unlabelled":
        return self[np.flatnonzero(~np.isin(self.keys, keys))]


@dataclass(frozen=True)
class Dataset:
    """Labelled rows. `table`, `rows`, `batch`, `keys` and `labels` have one entry for each."""

    table: pd.DataFrame  # the rows as read, indexed by their row numbers in the file
    inputs: Inputs
    labelling: Labelling
    batch: Batch
    keys: Array  # `text_keys` of the texts
    labels: list[LabelSet]
    classes: list[str]  # some may have no row
    multilabel: bool
    rows: RowInfo
    unlabelled: Unlabelled  # not counted by `len`, and kept whole by indexing
    # What each class that the user listed means. It is "" if they gave only its name.
    descriptions: dict[str, str] = field(default_factory=dict)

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
        """The dataset for a table in which every row has a label."""
        batch = inputs.batch(table, options)
        classes = sorted({label for each in set(labels) for label in each})
        if multilabel and len(labelling.columns) > 1:  # in the columns' order, even if unused
            named = [labelling.class_names.get(name, name) for name in labelling.columns]
            spelled = {fold(label): label for label in classes}
            classes = list(dict.fromkeys(spelled.get(fold(name), name) for name in named if name))
        keys = text_keys(batch.texts)
        rows = RowInfo.of(table) if rows is None else rows
        none = Unlabelled(batch[:0], keys[:0])
        return cls(table, inputs, labelling, batch, keys, labels, classes, multilabel, rows, none)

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

    def with_classes(self, descriptions: Mapping[str, str]) -> "Dataset":
        """A copy that also has these classes, whether or not any row has them."""
        spelled = {fold(label): label for label in self.classes}
        described = {spelled.get(fold(name), name): text for name, text in descriptions.items()}
        classes = list(dict.fromkeys([*self.classes, *described]))
        in_column_order = self.multilabel and len(self.labelling.columns) > 1
        classes = classes if in_column_order else sorted(classes)
        return replace(self, classes=classes, descriptions=self.descriptions | described)

    def with_unlabelled(self, table: pd.DataFrame, options: ReadOptions) -> "Dataset":
        """A copy whose unlabelled rows are those of the table whose text has no label here."""
        rows = Unlabelled.from_table(table, self.inputs, options)
        return replace(self, unlabelled=rows.without(self.keys))

    def with_gaps_filled(self, options: ReadOptions) -> "Dataset":
        """A copy in which each blank feature has the value of the row before, or else after."""
        table = self.table.copy()
        for name in self.inputs.features:
            table[name] = table[name].mask(table[name].str.strip() == "").ffill().bfill().fillna("")
        return replace(self, batch=self.inputs.batch(table, options))

    @cached_property
    def targets(self) -> Indicators:
        """A rows x classes matrix that is true where the row has the class."""
        return indicators(self.labels, self.classes)

    @cached_property
    def class_sizes(self) -> dict[str, int]:
        """The number of rows in each class."""
        sizes = dict.fromkeys(self.classes, 0)
        for labels, rows in Counter(self.labels).items():
            for label in labels:
                sizes[label] += rows
        return sizes

    @property
    def all_keys(self) -> Array:
        """The keys of the labelled and the unlabelled rows."""
        return np.concatenate([self.keys, self.unlabelled.keys])

    @property
    def empty_classes(self) -> list[str]:
        """The classes that no row has."""
        return [label for label, rows in self.class_sizes.items() if not rows]

    def soft_labels(self, options: ReadOptions) -> Floats | None:
        """Targets from 0 to 1 for the second class, if a rule such as `likes > 50` made the labels.

        A row at the threshold gets 0.5. Rows with 49 and 51 likes are nearly alike, which their
        0/1 labels hide.
        """
        from scipy.special import expit, ndtri

        rule, margins = self.labelling.rule, None
        with suppress(InputError):  # these rows alone may not show which decimal mark is used
            margins = LabelRule(rule).margins(self.table, options) if rule else None
        if margins is None or len(self.classes) != 2:
            return None
        second = self.targets[:, 1]
        if second.all() or not second.any():
            return None
        # By rank, so that neither the unit nor a few huge values matter.
        z_scores = ndtri(pd.Series(margins).rank().to_numpy() / (len(self) + 1))
        if z_scores[second].mean() < z_scores[~second].mean():
            z_scores = -z_scores
        below, above = z_scores[~second].max(), z_scores[second].min()
        return (
            expit(_SOFT_LABEL_SLOPE * (z_scores - (below + above) / 2)) if below < above else None
        )

    @cached_property
    def row_hashes(self) -> Array:
        """A hash of each row's text, feature values and labels."""
        values = [map(repr, column.tolist()) for column in self.batch.columns.values()]
        rows = zip(map(str, self.keys.tolist()), map(repr, self.labels), *values, strict=True)
        return stable_hashes("\0".join(row) for row in rows)

    @property
    def fingerprint(self) -> str:
        """A hash of all the rows, which does not depend on their order."""
        return hashlib.sha256(np.sort(self.row_hashes).tobytes()).hexdigest()[:16]

    def conflicting_rows(self) -> Rows:
        """The positions of the rows whose text also occurs with other labels."""
        labels = pd.Series(pd.factorize(pd.Series(self.labels))[0])
        return np.flatnonzero(labels.groupby(self.keys).transform("nunique").to_numpy() > 1)


def text_keys(texts: Iterable[str]) -> Array:
    """A hash of each text, ignoring case, spacing and Unicode form.

    The split and every stored version depend on these hashes, so they must never change.
    """
    return stable_hashes(" ".join(normal_form("NFKC", text).casefold().split()) for text in texts)


def stable_hashes(strings: Iterable[str]) -> Array:
    """A 64-bit hash of each string, the same in every process and release."""
    digests = (
        hashlib.blake2b(string.encode(errors="surrogatepass"), digest_size=8).digest()
        for string in strings
    )
    return np.frombuffer(b"".join(digests), "<u8")
