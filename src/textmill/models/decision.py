"""The rule that turns probabilities into labels, in the search, the gate and prediction."""

from dataclasses import dataclass

import numpy as np

from textmill.arrays import Floats, Indicators
from textmill.parts import Part

_TINY = 1e-300


@dataclass(frozen=True, eq=False)
class DecisionRule(Part, kind="decision_rule"):
    """An offset for each class, added to its log probability (with several labels, log-odds)."""

    offsets: Floats
    multilabel: bool

    @property
    def thresholds(self) -> Floats:
        """With several labels, the probability over which each one is given."""
        return np.asarray(1 / (1 + np.exp(self.offsets)))

    def decide(self, probabilities: Floats) -> Indicators:
        if self.multilabel:
            return np.asarray(probabilities > self.thresholds)
        winners = (probabilities * np.exp(self.offsets)).argmax(axis=1)
        return np.asarray(winners[:, None] == np.arange(len(self.offsets)))

    def leads(self, probabilities: Floats, label: int) -> Floats:
        """Each row's margin for `label` in log-odds. The label is chosen where this is above 0."""
        weighted = probabilities * np.exp(self.offsets)
        if self.multilabel:
            other = 1 - probabilities[:, label]
        else:
            other = np.delete(weighted, label, axis=1).max(axis=1)
        return np.asarray(np.log(weighted[:, label] + _TINY) - np.log(other + _TINY))
