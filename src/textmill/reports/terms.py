"""Counts words for the reports, and finds the terms that most point to each class.

A model holds only hashes of its terms, so the words are taken from the texts.
"""

import re
import time
import unicodedata
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from textmill.arrays import Array, Floats, Indicators, Rows
from textmill.data.batch import Batch
from textmill.data.dataset import Dataset
from textmill.features.statistics import ClassSums
from textmill.models.staged import Staged
from textmill.reports.charts import Bars
from textmill.reports.sampling import sample_rows
from textmill.text.tokens import split_words
from textmill.training.records import FittedModel

_LINK = re.compile(r"https?://\S+")
_ROWS = 6_000
_CHARACTERS = 700_000  # of all those rows together
_FEWEST_ROWS = 2  # that a listed term must occur in
_CANDIDATES = 60  # for each class
_PAIR_MARGIN = 1.4  # how many times its best word's effect a pair needs to be listed
_SHOWN = 10
_MOST_CLASSES = 100
_SECONDS = 0.25  # for asking the model about terms


@dataclass(frozen=True)
class TermCounts:
    """How often each term occurs in each text."""

    terms: Array
    matrix: csr_array  # texts x terms

    @classmethod
    def of(cls, texts: list[str], *, pairs: bool = False) -> "TermCounts":
        """Counts words and emoji, but not links. With `pairs`, also word pairs that recur."""
        split = split_words([_LINK.sub(".", text) for text in texts])
        rows = np.repeat(np.arange(len(texts)), list(map(len, split)))
        codes, terms = pd.factorize(np.array(list(chain.from_iterable(split)), object))
        kept = np.array([unicodedata.category(t[0]).startswith(("L", "N", "So")) for t in terms])
        is_word = kept.astype(bool)[codes]
        entries = [(rows[is_word], codes[is_word])]
        if pairs:
            firsts = np.flatnonzero(is_word[:-1] & is_word[1:] & (rows[:-1] == rows[1:]))
            joined = codes[firsts] * len(terms) + codes[firsts + 1]
            repeated = pd.Index(joined).duplicated(keep=False)
            pair_codes, distinct = pd.factorize(joined[repeated])
            entries.append((rows[firsts[repeated]], pair_codes + len(terms)))
            terms = np.r_[terms, terms[distinct // len(terms)] + " " + terms[distinct % len(terms)]]
        rows, columns = np.concatenate(entries, axis=1).astype(np.int32)
        ones = np.ones(len(rows), np.float32)
        return cls(terms, csr_array((ones, (rows, columns)), shape=(len(texts), len(terms))))

    def highest(self, title: str, values: Floats, most: int) -> Bars:
        """A chart of the terms with the highest positive `values`."""
        top = np.argsort(-values, kind="stable")[:most]
        return Bars.of(title, [(self.terms[at], values[at]) for at in top if values[at] > 0])


def predictive_terms(fitted: FittedModel, train: Dataset) -> list[Bars]:
    """A chart for each class of the terms that, as a whole text, most raise its log-odds."""
    sizes = train.targets.sum(axis=0)
    labels = np.sort(np.argsort(-sizes, kind="stable")[:_MOST_CLASSES])
    rows = _from_every_class(train.targets, labels)
    texts = train.batch[rows].texts
    limit = None if sum(map(len, texts)) < _CHARACTERS else _CHARACTERS // len(texts)
    # A text is cut at a space, so that half a word is not taken for a word.
    texts = [t if len(t[:limit]) == len(t) else t[:limit].rsplit(" ", 1)[0] for t in texts]
    counts = TermCounts.of(texts, pairs=True)
    candidates = _candidates(counts, train.targets[rows][:, labels])
    # Each class's first candidate comes before any class's second, in case time runs out.
    queue = pd.unique(candidates[candidates >= 0])
    effects = np.zeros((len(counts.terms), len(labels)), np.float32)
    answered = _effects(fitted, counts.terms[queue].tolist(), train.batch[:1])
    effects[queue[: len(answered)]] = answered[:, labels]
    charts = [
        _strongest(
            train.classes[label], counts.terms[ranked[ranked >= 0]], effect[ranked[ranked >= 0]]
        )
        for label, ranked, effect in zip(labels, candidates.T, effects.T, strict=True)
    ]
    return [chart for chart in charts if chart.bars]


def _strongest(title: str, terms: Array, effects: Floats) -> Bars:
    """A chart of the strongest terms. "my refund" is listed only if it clearly beats "refund"."""
    effect_of = dict(zip(terms.tolist(), effects.tolist(), strict=True))
    listed = []
    for term, effect in effect_of.items():
        words = term.split(" ") if " " in term else []
        if effect > _PAIR_MARGIN * max([0, *(effect_of.get(word, 0) for word in words)]):
            listed.append((term, effect))
    return Bars.of(title, sorted(listed, key=lambda pair: -pair[1])[:_SHOWN], "{:.1f}".format)


def _from_every_class(targets: Indicators, labels: Rows) -> Rows:
    """A random sample of rows, with some added from each class so that rare ones are covered."""
    share = _ROWS // 2 // len(labels)
    members = [np.flatnonzero(targets[: 30 * _ROWS, label])[:share] for label in labels]
    return np.unique(np.concatenate([sample_rows(len(targets), _ROWS // 2), *members]))


def _candidates(counts: TermCounts, targets: Indicators) -> Array:
    """A column for each class of its most over-represented terms, best first, padded with -1."""
    common = np.flatnonzero(np.bincount(counts.matrix.indices) >= _FEWEST_ROWS)
    sums = ClassSums.of(counts.matrix[:, common], targets, power=0)
    expected = sums.overall * sums.class_sizes / sums.rows
    excess = (sums.by_class - expected) / np.sqrt(expected + 1) * (sums.by_class >= _FEWEST_ROWS)
    best = np.argsort(-excess, axis=0, kind="stable")[:_CANDIDATES]
    return np.where(np.take_along_axis(excess, best, axis=0) > 0, common[best], -1)


def _effects(fitted: FittedModel, terms: list[str], row: Batch) -> Floats:
    """Each term's rise in log-odds over an empty text, by class, until time runs out."""
    model, texts, pieces = fitted.model, ["", *terms], []
    if isinstance(model.scorer, Staged):  # otherwise each term could be scored by another stage
        model = replace(model, scorer=model.scorer.only(0))
    size = max(16, int(100 / max(0.1, fitted.latency_ms)))
    deadline = time.monotonic() + _SECONDS
    for start in range(0, len(texts), size):
        piece = texts[start : start + size]
        columns = {name: values.repeat(len(piece)) for name, values in row.columns.items()}
        pieces.append(model.logits(Batch(piece, columns)))
        if time.monotonic() > deadline:
            break
    rises = np.concatenate(pieces)[1:] - pieces[0][0]
    if not model.multilabel:  # only the lead over the other classes counts
        rises -= (rises.sum(axis=1, keepdims=True) - rises) / max(rises.shape[1] - 1, 1)
    return np.asarray(np.nan_to_num(rises))
