"""What boosted trees are told of a row's text and lists: their linear scores."""

from dataclasses import replace
from typing import cast

import numpy as np

from textmill.arrays import Floats
from textmill.config.candidate import Candidate
from textmill.features.base import Block
from textmill.features.columns import Column
from textmill.features.length import TextLength
from textmill.models.linear import SVM, Linear
from textmill.models.pipeline import Pipeline
from textmill.training.finalists import is_linear
from textmill.training.workers import local_workers, map_in_order
from textmill.training.workspace import Workspace

_LEVELS = (
    0.03,
    0.15,
    0.5,
    0.85,
    0.97,
)  # of soft_labels: a model is fitted at each, and they are summed


def out_of_fold(workspace: Workspace, best: Candidate, soft_labels: Floats | None) -> Floats:
    """The scores of each fold's validation rows in turn."""

    def score(fold: int) -> Floats:
        validation = workspace.features(best.features, fold).validation
        return text_model(workspace, best, soft_labels, fold).head.scores(validation)

    with local_workers() as workers:
        return np.concatenate(list(map_in_order(workers, score, range(len(workspace.folds)))))


def text_model(
    workspace: Workspace, best: Candidate, soft_labels: Floats | None, fold: int | None
) -> Pipeline:
    """Fitted with the columns, which are then taken out again.

    Fitted to the text alone, it would be spent on guessing what the trees know, such as the author.
    """
    if not is_linear(best):
        best = best.model_copy(update={"model": "svm", "params": dict(SVM.defaults), "pca": None})
    features = workspace.features(best.features, fold)  # now: another fold may soon evict them
    pipeline = workspace.fit(
        best, fold, None if soft_labels is None else soft_labels[:, None] > _LEVELS
    )
    weights = cast(Linear, pipeline.head).weights
    if soft_labels is not None:
        weights = weights.sum(axis=1, keepdims=True)
    # Of a list column the trees see only the length, so its items get a score of their own.
    groups = [_reads_words, _is_list] if any(map(_is_list, features.blocks)) else [_reads_words]
    masks = [np.isin(np.arange(len(weights)), features.columns_of(group)) for group in groups]
    weights = np.hstack([weights * mask[:, None] for mask in masks])
    # Centred, since each fold's model may leave another part of its intercept with the columns.
    return replace(pipeline, head=Linear(weights, -(features.train @ weights).mean(axis=0)))


def _reads_words(block: Block) -> bool:
    return not isinstance(block, Column | TextLength)


def _is_list(block: Block) -> bool:
    return isinstance(block, Column) and block.column_kind == "list"
