"""Three ways in which new rows can differ from a version's own, and the words that show how.

With enough rows any difference is significant, and with few any can be large. An alarm needs both.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse, stats

from textmill.arrays import Array, Floats, Indicators
from textmill.features.counting import Counts, hash_words
from textmill.models.solver import solve
from textmill.monitoring.drift_baseline import (
    Baseline,
    bucketed,
    common_words,
    rows_with,
    word_shares,
)

_SIGNIFICANT = 0.005  # for each of the three
_LEAST_AUC = 0.6  # as when one row in five is of a wholly new kind
_LEAST_UNKNOWN_RISE = 0.05
_LEAST_CLASS_EFFECT = 0.2  # Cohen's h: from 50% to 60%, or from 3% to 7%
_LEAST_TERM_RATIO = 1.5
_TERMS = 10


@dataclass(frozen=True)
class DomainClassifier:
    """How well a model tells new rows from training rows. At 0.5 it cannot."""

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
class Move:
    """The share of rows that have a word, or that are given a class."""

    name: str
    before: float
    now: float


@dataclass(frozen=True)
class PredictedClasses:
    classes: list[Move]  # the clearest move first
    p_value: float
    alarm: bool

    def __str__(self) -> str:
        move = self.classes[0]
        return f"predictions of {move.name!r} went from {move.before:.1%} to {move.now:.1%}"


def domain_classifier(baseline: Baseline, words: Counts) -> DomainClassifier:
    """Logistic regression learns from one half of the rows and ranks the other, both ways round."""
    old = baseline.bags
    bags = sparse.vstack([old, bucketed(words)], format="csr").astype(np.float32)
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
    return DomainClassifier(auc, p_value, p_value < _SIGNIFICANT and auc >= _LEAST_AUC)


def unknown_words(baseline: Baseline, words: Counts) -> UnknownWords:
    """Texts are the units of the test, since one text's words are not independent."""
    old = baseline.unknown_shares.astype(float)
    new = word_shares(words, baseline.rows_with(words.terms) == 0).astype(float)
    before, now = float(old.mean()), float(new.mean())
    # The larger of the two spreads, as a few new rows may happen to have hardly any.
    error = max(old.std(), new.std(), 1e-9) * np.sqrt(1 / len(old) + 1 / len(new))
    p_value = float(stats.norm.sf((now - before) / error))
    alarm = p_value < _SIGNIFICANT and now - before >= _LEAST_UNKNOWN_RISE
    return UnknownWords(before, now, p_value, alarm)


def predicted_classes(
    baseline: Baseline, classes: list[str], decisions: Indicators
) -> PredictedClasses:
    """Each class is tested apart, which suits rare classes and multi-label models alike."""
    old, new = baseline.predicted, decisions.sum(axis=0)
    before, now = old / max(baseline.predicted_rows, 1), new / len(decisions)
    p_values = _exact_test(old, baseline.predicted_rows, new, len(decisions))
    effects = np.abs(_effect(before, now))
    alarms = (p_values < _SIGNIFICANT) & (effects >= _LEAST_CLASS_EFFECT)
    order = np.lexsort((-now, -effects.round(9), p_values, ~alarms)).tolist()
    moves = [Move(classes[each], float(before[each]), float(now[each])) for each in order]
    return PredictedClasses(moves, float(p_values[order[0]]), bool(alarms.any()))


def moved_terms(
    baseline: Baseline, texts: list[str], words: Counts
) -> tuple[list[Move], list[Move]]:
    """The words that rose and those that fell, beyond chance. The largest moves come first."""
    terms = sorted({*baseline.common_words, *common_words(texts)})
    hashes = hash_words(terms)
    old, new = baseline.rows_with(hashes), rows_with(hashes, words)
    before, now = old / baseline.rows, new / len(texts)
    large = np.maximum(before, now) >= _LEAST_TERM_RATIO * np.minimum(before, now)
    moved = large & (_exact_test(old, baseline.rows, new, len(texts)) < _SIGNIFICANT)
    effects = _effect(before, now) * moved

    def leading(sizes: Floats) -> list[Move]:
        best = np.argsort(-sizes, kind="stable")[:_TERMS].tolist()
        return [Move(terms[at], float(before[at]), float(now[at])) for at in best if sizes[at] > 0]

    return leading(effects), leading(-effects)


def _effect(before: Floats, now: Floats) -> Floats:
    """Cohen's h, a difference in shares that counts for more near 0 and 1."""
    return np.asarray(2 * (np.arcsin(np.sqrt(now)) - np.arcsin(np.sqrt(before))))


def _exact_test(old: Array, old_rows: int, new: Array, new_rows: int) -> Floats:
    """Fisher's two-sided p-value for each pair of counts, times their number (Bonferroni)."""
    rows, having = old_rows + new_rows, old + new
    # Both tails as upper ones, which SciPy computes far faster.
    more = stats.hypergeom.sf(new - 1, rows, having, new_rows)
    fewer = stats.hypergeom.sf(old - 1, rows, having, old_rows)
    return np.asarray(np.minimum(2 * len(old) * np.minimum(more, fewer), 1))
