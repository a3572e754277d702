"""The linear scores of a row's text and of its list columns, which boosted trees take as input."""

from dataclasses import replace
from typing import cast

import numpy as np

from textmill.arrays import Floats
from textmill.features.base import Block
from textmill.features.columns import Column
from textmill.features.length import TextLength
from textmill.models.linear import SVM, Linear
from textmill.models.pipeline import Pipeline
from textmill.training.candidate import Candidate
from textmill.training.workers import local_workers, map_in_order
from textmill.training.workspace import Workspace

# Soft labels are cut at each of these. A model is fitted for each cut, and the models are summed.
_CUTS = (0.03, 0.15, 0.5, 0.85, 0.97)


def out_of_fold(workspace: Workspace, best: Candidate, soft_labels: Floats | None) -> Floats:
    """The text model's scores for the validation rows of all the folds, in order."""

    def score(fold: int) -> Floats:
        validation = workspace.features(best.features, fold).validation
        return text_model(workspace, best, soft_labels, fold).head.scores(validation)

    with local_workers() as workers:
        return np.concatenate(list(map_in_order(workers, score, range(len(workspace.folds)))))


def text_model(
    workspace: Workspace, best: Candidate, soft_labels: Floats | None, fold: int | None
) -> Pipeline:
    """A linear model of the text. It is fitted with the columns, whose weights are then removed.

    Fitted to the text alone, it would learn to guess the columns, which the trees already have.
    """
    if not best.is_linear:
        best = best.model_copy(update={"model": "svm", "params": dict(SVM.defaults), "pca": None})
    features = workspace.features(best.features, fold)  # first, or the cache may drop them
    pipeline = workspace.fit(
        best, fold, None if soft_labels is None else soft_labels[:, None] > _CUTS
    )
    weights = cast(Linear, pipeline.head).weights
    if soft_labels is not None:
        weights = weights.sum(axis=1, keepdims=True)
    # The trees see only the length of a list column, so its items get a score of their own.
    groups = [_reads_words, _is_list] if any(map(_is_list, features.blocks)) else [_reads_words]
    masks = [np.isin(np.arange(len(weights)), features.columns_of(group)) for group in groups]
    weights = np.hstack([weights * mask[:, None] for mask in masks])
    # Centre the scores: the removed weights held part of the intercept, which differs by fold.
    return replace(pipeline, head=Linear(weights, -(features.train @ weights).mean(axis=0)))


def _reads_words(block: Block) -> bool:
    return not isinstance(block, Column | TextLength)


def _is_list(block: Block) -> bool:
    return isinstance(block, Column) and block.column_kind == "list"
