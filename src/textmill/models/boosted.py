"""Gradient-boosted trees over the feature columns and a text model's scores."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from textmill.arrays import Floats
from textmill.data.batch import Batch
from textmill.features.columns import TreeColumns
from textmill.models.base import Measure, Measurements, Scorer
from textmill.parts import Part
from textmill.system.environment import cores


@dataclass(frozen=True, eq=False)
class Trees(Part, kind="trees"):
    """LightGBM models in their text format: one in all, or one for each label."""

    models: list[bytes]
    binary: bool

    def scores(self, features: Floats) -> Floats:
        threads = 1 if len(features) < 1_000 else cores()  # few rows are not worth waking threads
        scores = np.column_stack(
            [trees.predict(features, raw_score=True, num_threads=threads) for trees in self._loaded]
        )
        return scores * np.array([-0.5, 0.5]) if self.binary else scores

    @cached_property
    def _loaded(self) -> list[Any]:
        import lightgbm

        return [lightgbm.Booster(model_str=model.decode()) for model in self.models]


@dataclass(frozen=True, eq=False)
class Boosted(Scorer, kind="boosted"):
    """Trees over the columns and the text's score. Unlike a linear model, they see interactions."""

    base: Scorer
    columns: TreeColumns
    trees: Trees

    def scores(self, batch: Batch) -> Floats:
        return self.measured(batch, lambda block, matrix: None)[0]

    def measured(self, batch: Batch, measure: Measure) -> tuple[Floats, Measurements]:
        scores, found = self.base.measured(batch, measure)
        return self.trees.scores(np.hstack([self.columns.transform(batch), scores])), found
