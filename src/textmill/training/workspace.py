"""The training rows, and all that trials share: cleaned texts, counts and each fold's features."""

import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from textmill.arrays import Array, Floats, Indicators, Matrix, Rows
from textmill.config.job import Job
from textmill.data.batch import Batch
from textmill.data.split import Fold, Split
from textmill.evaluation.goal import Goal
from textmill.features.base import Block
from textmill.features.catalogue import BlockFactory, Features
from textmill.features.columns import Column
from textmill.features.ngrams import Ngrams
from textmill.features.reduction import Projection, Rescaling, inverse_deviations, side_by_side
from textmill.features.statistics import SELECTORS, naive_bayes_ratios
from textmill.models.base import Head, Problem
from textmill.models.pipeline import Pipeline, Reduced, with_rescaling
from textmill.neural.encoder import Encoder
from textmill.system.environment import memory_limit
from textmill.text import Chain, build_chain
from textmill.training.candidate import Candidate
from textmill.training.folds import network_fold, search_folds
from textmill.training.memo import Memo

_FOLD_CACHE_BYTES = 1_000_000_000


class UnfitError(Exception):
    """This candidate cannot be fitted to this data, though others may."""


@dataclass(frozen=True)
class FoldFeatures:
    """Blocks fitted on one fold's training rows, and its training and validation matrices."""

    blocks: list[Block]
    widths: list[int]
    train: Matrix
    targets: Indicators
    row_weights: Floats
    selected: Array
    validation: list[Matrix]
    seconds: float  # to fit the blocks and encode the rows
    statistics: Memo = field(default_factory=Memo)

    @property
    def nbytes(self) -> int:
        return int(8 * (self.train.size + sum(matrix.size for matrix in self.validation)))

    def columns_of(self, is_wanted: Callable[[Block], bool]) -> Rows:
        return np.flatnonzero(np.repeat([is_wanted(block) for block in self.blocks], self.widths))

    @property
    def terms(self) -> Rows:
        return self.columns_of(lambda block: isinstance(block, Ngrams))


@dataclass(frozen=True)
class Workspace:
    """All that a trial needs. A Dask worker is sent it once, and needs none of the job's files."""

    batch: Batch
    targets: Indicators
    row_weights: Floats
    selected: Array  # true for a row that was picked because a model was unsure or wrong
    folds: list[Fold]
    goal: Goal
    chains: dict[tuple[str, ...], Chain]  # by the names of their steps
    factory: BlockFactory
    seed: int
    # Work that is already done, and travels with the workspace: encoder vectors, cleaned texts.
    ready: dict[Hashable, Any] = field(default_factory=dict)
    _extractions: Memo = field(default_factory=Memo)
    _fold_features: Memo = field(
        default_factory=lambda: Memo(min(_FOLD_CACHE_BYTES, memory_limit() // 4))
    )

    @classmethod
    def of(cls, job: Job, split: Split, candidates: list[Candidate]) -> "Workspace":
        """The workspace for a search. It loads each word list or vector file in `candidates`."""
        data, folds = split.train, search_folds(split, job)
        if any(candidate.family.reads_text for candidate in candidates):
            folds = [network_fold(split, folds[0])]  # for all trials, so that their scores compare
        goal = Goal.of(job, data.classes, data.targets, data.multilabel)
        chains = {steps: build_chain(steps) for steps in {(), *(c.steps for c in candidates)}}
        factory = BlockFactory(data.inputs)
        for candidate in candidates:
            factory.blocks(candidate)  # reads its files
        rows = data.batch, data.targets, data.rows.weights, data.rows.selected
        return cls(*rows, folds, goal, chains, factory, job.seed)

    def with_encoder(self, encoder: Encoder, vectors: Floats) -> "Workspace":
        """A copy that can use this encoder, given its vector for each row."""
        ready = self.ready | {((), encoder.extraction): vectors}
        return replace(self, factory=replace(self.factory, encoder=encoder), ready=ready)

    def cleaned(self, steps: tuple[str, ...]) -> Batch:
        """The rows after these text steps."""
        texts = self._computed(steps, lambda: self.chains[steps].apply(self.batch.texts))
        return Batch(texts, self.batch.columns)

    def features(self, features: Features, fold: int | None) -> FoldFeatures:
        """The feature matrices of one fold or, with None, of every row."""
        return self._fold_features.get((features, fold), lambda: self._build(features, fold))

    def fit(
        self, candidate: Candidate, fold: int | None, labels: Indicators | None = None
    ) -> Pipeline:
        """Fit to one fold, or with None to every row. Multi-label `labels` replace the job's."""
        features = self.features(candidate.features, fold)
        if labels is not None and fold is not None:
            labels = labels[self.folds[fold].train]
        head = self._fit_head(candidate, features, labels)
        return Pipeline(self.chains[candidate.steps], features.blocks, head)

    def class_weights(self, candidate: Candidate, targets: Indicators) -> Floats:
        sizes = np.maximum(targets.sum(axis=0), 1)
        if candidate.class_weight == "none":
            return np.ones(len(sizes))
        return np.asarray(len(targets) / sizes / (2 if self.goal.multilabel else len(sizes)))

    def clear_fold_cache(self) -> None:
        self._fold_features.clear()

    def _computed(self, key: Hashable, compute: Callable[[], Any]) -> Any:
        return self.ready[key] if key in self.ready else self._extractions.get(key, compute)

    def _extracted(self, block: Block, steps: tuple[str, ...]) -> Any:
        steps = () if block.reads_raw_text else steps
        return self._computed((steps, block.extraction), lambda: block.extract(self.cleaned(steps)))

    def _build(self, features: Features, fold: int | None) -> FoldFeatures:
        wanted = [(b, self._extracted(b, features.steps)) for b in self.factory.blocks(features)]
        started = time.monotonic()
        blocks, train, validation = [], [], []
        for unfitted, extracted in wanted:
            learned_from = extracted if fold is None else extracted[self.folds[fold].train]
            block = unfitted.fit(learned_from)
            blocks.append(block)
            train.append(block.encode(learned_from))
            if fold is not None:
                validation.append(block.encode(extracted[self.folds[fold].validation]))
        widths = [matrix.shape[1] for matrix in train]
        if not sum(widths):
            raise UnfitError("no feature is left: loosen `min_df`, `max_df` or the text steps")
        rows = slice(None) if fold is None else self.folds[fold].train
        labels = self.targets[rows], self.row_weights[rows], self.selected[rows]
        matrix, seconds = side_by_side(train), time.monotonic() - started
        return FoldFeatures(blocks, widths, matrix, *labels, validation, seconds)

    def _fit_head(
        self, candidate: Candidate, features: FoldFeatures, labels: Indicators | None
    ) -> Head:
        family = candidate.family
        rescaling = Rescaling(self._factors(candidate, features))
        matrix = rescaling.apply(features.train)
        projection = Projection.fit(matrix, candidate.pca, self.seed) if candidate.pca else None
        matrix = projection.apply(matrix) if projection else matrix
        if family.non_negative and matrix.data.min(initial=0) < 0:
            raise UnfitError(f"{candidate.model} cannot take negative features: add `pca`")
        if labels is None:
            labels, multilabel = features.targets, self.goal.multilabel
            class_weights = self.class_weights(candidate, labels)
        else:
            multilabel, class_weights = True, np.ones(labels.shape[1])
        weights = features.row_weights * np.where(features.selected, candidate.selected_weight, 1)
        problem = Problem(matrix, labels, multilabel, class_weights, self.seed, weights)
        head = family.fit(problem, **candidate.params)
        return with_rescaling(rescaling, Reduced(projection, head) if projection else head)

    def _factors(self, candidate: Candidate, features: FoldFeatures) -> Floats:
        """What each column is multiplied by: 0 for the terms that are not among the best k."""
        matrix, targets, terms = features.train, features.targets, features.terms
        factors = np.ones(matrix.shape[1], np.float32)
        if candidate.standardise:
            factors *= inverse_deviations(matrix)
        if candidate.nb_weight and len(terms):
            ratios = features.statistics.get("nb", lambda: naive_bayes_ratios(matrix, targets))
            factors[terms] *= (ratios[terms] + 1e-3) ** candidate.nb_weight
        if candidate.k is not None and candidate.k < len(terms):

            def rank() -> Rows:
                scores = SELECTORS[candidate.selector](matrix, targets, self.goal.multilabel)
                return terms[np.argsort(-scores[terms], kind="stable")]

            factors[features.statistics.get(candidate.selector, rank)[candidate.k :]] = 0
        words = features.columns_of(lambda b: isinstance(b, Ngrams) and b.unit == "words")
        factors[words] *= candidate.word_weight
        titles = features.columns_of(lambda b: isinstance(b, Ngrams) and b.of_title)
        factors[titles] *= candidate.title_weight
        factors[features.columns_of(lambda b: isinstance(b, Column))] *= candidate.column_weight
        factors[features.columns_of(lambda b: isinstance(b, Encoder))] *= candidate.encoder_weight
        return factors
