"""Estimates accuracy without labels, as the mean confidence of a calibrated model's answers.

That holds only for texts like those that the model was calibrated on. So most of this module finds
reasons not to give the estimate. docs/live.md has the measured errors.
"""

import math
import random
from dataclasses import dataclass, field
from itertools import compress

import numpy as np

from textmill import parts
from textmill.arrays import Array, Floats
from textmill.data.dataset import text_keys
from textmill.data.labels import LabelSet, indicators
from textmill.data.lineage import read_lineage
from textmill.evaluation.intervals import Estimate
from textmill.monitoring import drift_signals as signals
from textmill.monitoring.drift import MIN_ROWS
from textmill.monitoring.drift_baseline import Baseline, count_words, truncated
from textmill.store.registry import Registry, Version

FEWEST_ANSWERS = 200  # with fewer, drift could go unnoticed
_SAMPLE_ROWS = 1_000
# Ordinary texts have a mean familiarity of 0.5. Texts of a class that the model has not learned
# lower it, and the drift tests miss most of those.
_LOWEST_FAMILIARITY = 0.48
_TOLERATED_ERROR = 0.03
_FEWEST_ROWS_A_CLASS = 20  # on average; a model with fewer is overconfident


@dataclass(frozen=True)
class TrainingProfile:
    """What a version's texts are compared with."""

    baseline: Baseline
    classes: list[str]
    known_keys: Array

    @classmethod
    def read(cls, registry: Registry, version: Version) -> "TrainingProfile":
        folder = registry.folder(version)
        baseline = parts.load(Baseline, folder / Baseline.kind)
        return cls(baseline, registry.load(version).classes, read_lineage(folder).keys)


@dataclass
class Confidences:
    """The totals of some answers by one version, and a random sample of them."""

    answers: int = 0
    confidence: float = 0.0
    familiarity: float = 0.0
    sample: list[tuple[str, LabelSet]] = field(default_factory=list)
    _random: random.Random = field(default_factory=lambda: random.Random(0))

    def add(
        self, text: str, labels: LabelSet, confidence: float, familiarity: float | None
    ) -> None:
        self.answers += 1
        self.confidence += confidence
        self.familiarity += 0.5 if familiarity is None else familiarity
        if len(self.sample) < _SAMPLE_ROWS:
            self.sample.append((truncated([text])[0], labels))
        elif (slot := self._random.randrange(self.answers)) < _SAMPLE_ROWS:  # reservoir sampling
            self.sample[slot] = truncated([text])[0], labels


def why_untrustworthy(served: list[tuple[Confidences, TrainingProfile]]) -> str | None:
    """Why the mean confidence of some versions' answers may be far from their accuracy, or None."""
    answers = sum(each.answers for each, _ in served)
    if answers < FEWEST_ANSWERS:
        return "too few answers"
    if any(each.baseline.rows < _FEWEST_ROWS_A_CLASS * len(each.classes) for _, each in served):
        return "too few training rows"
    drifts = {_has_drifted(*each) for each in served}
    if True in drifts:
        return "drift"
    if sum(each.familiarity for each, _ in served) / answers < _LOWEST_FAMILIARITY:
        return "unfamiliar texts"
    return None if False in drifts else "too few different texts"


def _has_drifted(answers: Confidences, profile: TrainingProfile) -> bool | None:
    """Whether a drift test raises an alarm. None if there are too few texts to tell."""
    distinct = dict(answers.sample)
    is_new = ~np.isin(text_keys(list(distinct)), profile.known_keys)
    texts = list(compress(distinct, is_new))
    if min(len(texts), profile.baseline.rows) < MIN_ROWS:
        return None
    words = count_words(texts)
    decisions = indicators([distinct[text] for text in texts], profile.classes)
    measured = (
        signals.domain_classifier(profile.baseline, words),
        signals.unknown_words(profile.baseline, words),
        signals.predicted_classes(profile.baseline, profile.classes, decisions),
    )
    return any(signal.alarm for signal in measured)


def measured_error(confidences: Floats, is_right: Array) -> Estimate:
    """By how much the mean confidence of labelled rows exceeds their accuracy."""
    error = float(confidences.mean() - is_right.mean())
    # If the model is calibrated, a row is right with the probability that its confidence gives.
    variance = max(np.var(confidences - is_right), np.mean(confidences * (1 - confidences)))
    margin = 1.96 * math.sqrt(variance / len(is_right))
    return Estimate(error, error - margin, error + margin)


def is_refuted(error: Estimate) -> bool:
    """Whether the labels clearly show that the estimate is off by more than a few points."""
    if error.low is None or error.high is None:
        return False
    return error.low > _TOLERATED_ERROR or error.high < -_TOLERATED_ERROR
