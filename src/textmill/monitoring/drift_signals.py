"""The three statistical tests for drift, and the terms whose frequency changed.

With many rows a tiny change is significant, and with few a large change can be chance. So an alarm
needs a change that is both significant and large.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse, stats

from textmill.arrays import Array, Floats, Indicators
from textmill.features.counting import Counts, hash_words
from textmill.models.solver import solve
from textmill.monitoring.drift_baseline import (
    Baseline,
    common_words,
    hashed_bags,
    rows_with,
    word_shares,
)

_MAX_P_VALUE = 0.005  # for each of the three tests
_MIN_AUC = 0.6  # as when one row in five is of a wholly new kind
_MIN_UNKNOWN_RISE = 0.05
_MIN_CLASS_EFFECT = 0.2  # Cohen's h: from 50% to 60%, or from 3% to 7%
_MIN_TERM_RATIO = 1.5
_TERMS_SHOWN = 10


@dataclass(frozen=True)
class DomainClassifier:
    """How well a classifier tells new rows from training rows. An AUC of 0.5 is chance."""

    auc: float
    p_value: float
    alarm: bool

    def __str__(self) -> str:
        return f"a classifier tells new rows from training rows with AUC {self.auc:.2f}"


@dataclass(frozen=True)
class UnknownWords:
    """The mean share of a text's words that the training texts lack."""

    before: float
    now: float
    p_value: float
    alarm: bool

    def __str__(self) -> str:
        return f"unknown words went from {self.before:.1%} to {self.now:.1%}"


@dataclass(frozen=True)
class ShareChange:
    """The share of rows that have a word or a predicted class, in training and now."""

    name: str
    before: float
    now: float


@dataclass(frozen=True)
class PredictedClasses:
    """How often each class is predicted."""

    classes: list[ShareChange]  # the most significant change first
    p_value: float
    alarm: bool

    def __str__(self) -> str:
        change = self.classes[0]
        return f"predictions of {change.name!r} went from {change.before:.1%} to {change.now:.1%}"


def domain_classifier(baseline: Baseline, words: Counts) -> DomainClassifier:
    """Test whether logistic regression can tell new rows from old, by 2-fold cross-validation."""
    old = baseline.bags
    bags = sparse.vstack([old, hashed_bags(words)], format="csr").astype(np.float32)
    sizes = np.diff(bags.indptr)
    bags.data /= np.sqrt(np.repeat(sizes, sizes))
    is_new = np.arange(len(sizes)) >= old.shape[0]
    even = np.arange(len(sizes)) % 2 == 0
    costs = (0.5 / np.array([[1 - is_new.mean()], [is_new.mean()]])).astype(np.float32)
    aucs, p_values = [], []
    for learn in (even, ~even):
        weights, _ = solve(bags[learn], is_new[learn, None], costs, logistic=True, seed=0)
        scores, new = bags[~learn] @ weights[:, 0], is_new[~learn]
        test = stats.mannwhitneyu(scores[new].astype(float), scores[~new], alternative="greater")
        aucs.append(test.statistic / (new.sum() * (~new).sum()))
        p_values.append(test.pvalue)
    # The halves are not independent. Averaging their z-scores is safe however alike they are.
    z_scores = stats.norm.isf(np.clip(p_values, 1e-300, 0.999))
    auc, p_value = float(np.mean(aucs)), float(stats.norm.sf(z_scores.mean()))
    return DomainClassifier(auc, p_value, p_value < _MAX_P_VALUE and auc >= _MIN_AUC)


def unknown_words(baseline: Baseline, words: Counts) -> UnknownWords:
    """Test whether new texts have more words that the training texts lack."""
    # The z-test is over texts, because the words of one text are not independent.
    old = baseline.unknown_shares.astype(float)
    new = word_shares(words, baseline.rows_with(words.terms) == 0).astype(float)
    before, now = float(old.mean()), float(new.mean())
    # Take the larger standard deviation: that of a few new rows may be near 0 by chance.
    error = max(old.std(), new.std(), 1e-9) * np.sqrt(1 / len(old) + 1 / len(new))
    p_value = float(stats.norm.sf((now - before) / error))
    alarm = p_value < _MAX_P_VALUE and now - before >= _MIN_UNKNOWN_RISE
    return UnknownWords(before, now, p_value, alarm)


def predicted_classes(
    baseline: Baseline, classes: list[str], decisions: Indicators
) -> PredictedClasses:
    """Test each class's share of the predictions separately, which also suits multi-label."""
    old, new = baseline.predicted, decisions.sum(axis=0)
    before, now = old / max(baseline.predicted_rows, 1), new / len(decisions)
    p_values = _fisher_test(old, baseline.predicted_rows, new, len(decisions))
    effects = np.abs(_cohens_h(before, now))
    alarms = (p_values < _MAX_P_VALUE) & (effects >= _MIN_CLASS_EFFECT)
    order = np.lexsort((-now, -effects.round(9), p_values, ~alarms)).tolist()
    changes = [ShareChange(classes[each], float(before[each]), float(now[each])) for each in order]
    return PredictedClasses(changes, float(p_values[order[0]]), bool(alarms.any()))


def changed_terms(
    baseline: Baseline, texts: list[str], words: Counts
) -> tuple[list[ShareChange], list[ShareChange]]:
    """The words that became significantly more common, and less. The largest changes are first."""
    terms = sorted({*baseline.common_words, *common_words(texts)})
    hashes = hash_words(terms)
    old, new = baseline.rows_with(hashes), rows_with(hashes, words)
    before, now = old / baseline.rows, new / len(texts)
    large = np.maximum(before, now) >= _MIN_TERM_RATIO * np.minimum(before, now)
    changed = large & (_fisher_test(old, baseline.rows, new, len(texts)) < _MAX_P_VALUE)
    effects = _cohens_h(before, now) * changed

    def leading(sizes: Floats) -> list[ShareChange]:
        best = np.argsort(-sizes, kind="stable")[:_TERMS_SHOWN].tolist()
        return [
            ShareChange(terms[at], float(before[at]), float(now[at]))
            for at in best
            if sizes[at] > 0
        ]

    return leading(effects), leading(-effects)


def _cohens_h(before: Floats, now: Floats) -> Floats:
    """Cohen's h, a difference in shares that counts for more near 0 and 1."""
    return np.asarray(2 * (np.arcsin(np.sqrt(now)) - np.arcsin(np.sqrt(before))))


def _fisher_test(old: Array, old_rows: int, new: Array, new_rows: int) -> Floats:
    """Fisher's two-sided p-value for each pair of counts, times their number (Bonferroni)."""
    rows, having = old_rows + new_rows, old + new
    # Both tails as upper ones, which SciPy computes far faster.
    more = stats.hypergeom.sf(new - 1, rows, having, new_rows)
    fewer = stats.hypergeom.sf(old - 1, rows, having, old_rows)
    return np.asarray(np.minimum(2 * len(old) * np.minimum(more, fewer), 1))
