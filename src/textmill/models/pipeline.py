"""Scorers and heads that are made of other parts."""

from collections import ChainMap
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from textmill.arrays import Floats, Matrix
from textmill.data.batch import Batch
from textmill.features.base import Block
from textmill.features.reduction import Projection, Rescaling, side_by_side
from textmill.models.base import Head, Measure, Measurements, Scorer
from textmill.models.linear import Linear
from textmill.system.parallel import map_pieces
from textmill.text import Chain

_BLEND_ROWS = 20_000  # at a time, which bounds the encoder vectors that members share


@dataclass(frozen=True, eq=False)
class Pipeline(Scorer, kind="pipeline"):
    """Text steps, then feature blocks, then a head."""

    chain: Chain
    blocks: list[Block]
    head: Head

    def scores(self, batch: Batch) -> Floats:
        return self.measured(batch, lambda block, matrix: None)[0]

    def measured(self, batch: Batch, measure: Measure) -> tuple[Floats, Measurements]:
        cleaned = Batch(self.chain.apply(batch.texts), batch.columns) if self.chain.steps else batch

        def score(rows: slice) -> tuple[Floats, Measurements]:
            raw = batch[rows]
            pieces = {True: raw, False: raw if cleaned is batch else cleaned[rows]}
            matrices = [block.transform(pieces[block.reads_raw_text]) for block in self.blocks]
            found = zip(self.blocks, map(measure, self.blocks, matrices), strict=True)
            return self.head.scores(matrices), {b: each for b, each in found if each is not None}

        return _joined(map_pieces(score, batch.texts))


@dataclass(frozen=True, eq=False)
class Cleaned(Scorer, kind="cleaned"):
    """Text steps, then a network that reads the text itself."""

    chain: Chain
    network: Scorer

    def scores(self, batch: Batch) -> Floats:
        return self.network.scores(Batch(self.chain.apply(batch.texts), batch.columns))


@dataclass(frozen=True, eq=False)
class Blend(Scorer, kind="blend"):
    """The weighted sum of several scorers' scores."""

    members: list[Scorer]
    weights: list[float]

    def scores(self, batch: Batch) -> Floats:
        return self.measured(batch, lambda block, matrix: None)[0]

    def measured(self, batch: Batch, measure: Measure) -> tuple[Floats, Measurements]:
        def score(rows: Batch) -> tuple[Floats, Measurements]:
            scores, found = zip(*(m.measured(rows, measure) for m in self.members), strict=True)
            total = sum(weight * each for each, weight in zip(scores, self.weights, strict=True))
            return np.asarray(total), dict(ChainMap(*found))

        starts = range(0, len(batch) or 1, _BLEND_ROWS)
        return _joined(score(batch[at : at + _BLEND_ROWS].keeping_vectors()) for at in starts)


def _joined(pieces: Iterable[tuple[Floats, Measurements]]) -> tuple[Floats, Measurements]:
    """The scores and measurements of consecutive pieces of a batch, end to end."""
    scores, found = zip(*pieces, strict=True)
    joined = {block: np.concatenate([piece[block] for piece in found]) for block in found[0]}
    return np.concatenate(scores), joined


@dataclass(frozen=True, eq=False)
class Reduced(Head, kind="reduced"):
    """A head that was fitted on fewer columns than the blocks give."""

    reduction: Rescaling | Projection
    head: Head

    def scores(self, features: list[Matrix]) -> Floats:
        return self.head.scores([self.reduction.apply(side_by_side(features))])


def with_rescaling(rescaling: Rescaling, head: Head) -> Head:
    """A head that rescales its input first. A linear one does so in its weights, at no cost."""
    if isinstance(head, Linear):
        return Linear(rescaling.absorb(head.weights), head.intercepts)
    return Reduced(rescaling, head)
