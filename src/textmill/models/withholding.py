"""The thresholds under which a model withholds an answer, and the results of applying them."""

from dataclasses import dataclass

import numpy as np

from textmill.arrays import Array, Floats, Indicators, Rows
from textmill.parts import Part


@dataclass(frozen=True)
class Classification:
    """A model's results for a batch. `decisions` has a label for withheld rows too."""

    probabilities: Floats
    decisions: Indicators
    familiarity: Floats | None  # None from a model that was trained by textmill 0.3
    unfamiliar: Array  # for each row, whether its answer is withheld for this reason
    unsure: Array  # likewise, for low confidence; no row is both

    @property
    def withheld(self) -> Array:
        return np.asarray(self.unfamiliar | self.unsure)

    def __getitem__(self, rows: Rows | slice) -> "Classification":
        return Classification(
            self.probabilities[rows],
            self.decisions[rows],
            None if self.familiarity is None else self.familiarity[rows],
            self.unfamiliar[rows],
            self.unsure[rows],
        )


@dataclass(frozen=True)
class Withholding(Part, kind="withholding"):
    """The confidence and the familiarity that an answer needs. By default it needs none."""

    min_confidence: float = 0.0
    min_familiarity: float = 0.0

    def __bool__(self) -> bool:
        return self.min_confidence > 0 or self.min_familiarity > 0

    def apply(
        self,
        probabilities: Floats,
        decisions: Indicators,
        familiarity: Floats | None,
        multilabel: bool,
    ) -> Classification:
        unfamiliar = unsure = np.zeros(len(decisions), bool)
        if self.min_familiarity and familiarity is not None:
            unfamiliar = familiarity < self.min_familiarity
        if self.min_confidence:
            is_low = confidence(probabilities, decisions, multilabel) < self.min_confidence
            unsure = is_low & ~unfamiliar
        return Classification(probabilities, decisions, familiarity, unfamiliar, unsure)


def confidence(probabilities: Floats, decisions: Indicators, multilabel: bool) -> Floats:
    """The probability that each row's answer is right. With several labels, all must be."""
    if multilabel:
        return np.asarray(np.where(decisions, probabilities, 1 - probabilities).prod(axis=1))
    return np.asarray(probabilities[decisions])
