"""The scorer that answers in stages, so that a costly model sees only the hard texts."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from textmill.arrays import Array, Floats
from textmill.data.batch import Batch
from textmill.models.base import Measure, Measurements, Scorer
from textmill.models.calibration import Calibration
from textmill.models.decision import DecisionRule


@dataclass(frozen=True, eq=False)
class Staged(Scorer, kind="staged"):
    """A cascade of scorers, the cheapest first. The first that is sure of a row answers it.

    A stage is sure if the row's margin reaches its threshold. The last stage answers every row
    that is left. The scores are the calibrated logits of the stage that answered.
    """

    stages: list[Scorer]
    calibrations: list[Calibration]  # each fitted on the rows that reach its stage
    thresholds: list[float]  # of every stage but the last
    boundary: DecisionRule  # margins are measured from this rule's decision boundary

    def scores(self, batch: Batch) -> Floats:
        return self.measured(batch, lambda block, matrix: None)[0]

    def measured(self, batch: Batch, measure: Measure) -> tuple[Floats, Measurements]:
        scores = np.empty((len(batch), len(self.boundary.offsets)))
        rows = np.arange(len(batch))
        found: Measurements = {}
        for index, stage in enumerate(self.stages):
            raw, measurements = stage.measured(batch[rows] if index else batch, measure)
            scores[rows] = logits = self.calibrations[index].logits(raw)
            for block, values in measurements.items():
                found.setdefault(block, np.full(len(batch), np.nan))[rows] = values
            if not len(rows := rows[self._passes_on(index, logits)]):
                break
        return scores, found

    def is_hard(self, batch: Batch) -> Array:
        """For each row, whether the first stage passes it on. Only that stage runs."""
        return self._passes_on(0, self.calibrations[0].logits(self.stages[0].scores(batch)))

    def only(self, index: int) -> Self:
        """A scorer in which this one stage answers every row."""
        stage, calibration = self.stages[index], self.calibrations[index]
        return replace(self, stages=[stage], calibrations=[calibration], thresholds=[])

    def stage_for(self, row: Batch) -> Self:
        """A scorer made of only the stage that answers this row."""
        for index, stage in enumerate(self.stages[:-1]):
            if not self._passes_on(index, self.calibrations[index].logits(stage.scores(row)))[0]:
                return self.only(index)
        return self.only(-1)

    def slowest_path(self) -> Self:
        """A scorer that sends every row through every stage."""
        return replace(self, thresholds=[np.inf] * len(self.thresholds))

    def _passes_on(self, index: int, logits: Floats) -> Array:
        if index == len(self.thresholds):
            return np.zeros(len(logits), bool)
        return margins(logits, self.boundary) < self.thresholds[index]


def margins(logits: Floats, rule: DecisionRule) -> Floats:
    """How far each row's logits would have to move for the rule to give another answer."""
    shifted = logits + rule.offsets
    if rule.multilabel:  # a soft minimum, so that several doubtful labels count for more than one
        return np.asarray(-np.logaddexp.reduce(-np.abs(shifted), axis=1))
    second, first = np.partition(shifted, -2, axis=1)[:, -2:].T
    return np.asarray(first - second)
