"""The stage that blends each linear model on an encoder with a nearest-prototype classifier.

A class is often several topics, which lie apart among the vectors. One hyperplane fits that badly,
and the centres of clusters within the class fit it well.
"""

from dataclasses import replace

import numpy as np

from textmill.arrays import Floats, Rows
from textmill.data.dataset import Dataset
from textmill.models.pipeline import Pipeline
from textmill.models.prototypes import Prototypes
from textmill.neural.encoder import Encoder
from textmill.parts import walk
from textmill.training.blending import blend_two, is_clear_gain
from textmill.training.familiarity import class_centres
from textmill.training.records import ValidatedModel
from textmill.training.state import SearchState

_MOST_ROWS = 20_000  # to cluster; this bounds the time


def add_prototypes(state: SearchState) -> None:
    """Add prototypes to each model that they improve. A multi-label job has none."""
    if state.job.blend and not state.split.train.multilabel:
        state.models = [_with_prototypes(model, state) for model in state.models]
        state.middle_stage = state.middle_stage and _with_prototypes(state.middle_stage, state)


def _with_prototypes(model: ValidatedModel, state: SearchState) -> ValidatedModel:
    workspace, data = state.workspace, state.split.train
    is_linear_on_vectors = model.settings.get("encoded") and isinstance(model.scorer, Pipeline)
    if not is_linear_on_vectors or not state.budget.seconds_left:
        return model
    (encoder,) = (part for part in walk(model.scorer) if isinstance(part, Encoder))
    vectors, scores = encoder.encode(state.vectors[encoder.name]), []
    for fold in workspace.folds:
        if not (head := _fit(data, vectors, fold.train)):
            return model
        scores.append(head.scores([vectors[fold.validation]]))
    if not (head := _fit(data, vectors, np.arange(len(data)))):
        return model
    prototypes = replace(
        model,
        description="a nearest-prototype classifier",
        scorer=Pipeline(workspace.chains[()], [encoder], head),
        rows=np.concatenate([fold.validation for fold in workspace.folds]),
        scores=np.concatenate(scores),
    )
    blend = blend_two(prototypes, replace(model, name="linear"), workspace)
    return blend if is_clear_gain(blend, model, workspace) else model


def _fit(data: Dataset, vectors: Floats, rows: Rows) -> Prototypes | None:
    """The prototypes of these rows, or None if some class has too few rows for one."""
    rows = rows[np.unique(data.keys[rows], return_index=True)[1]]  # by hash, so in random order
    rows = rows[:_MOST_ROWS]
    centres, labels = class_centres(vectors[rows], data.targets[rows].argmax(axis=1))
    classes, firsts = np.unique(labels, return_index=True)
    if len(classes) < len(data.classes):
        return None
    return Prototypes(centres / np.linalg.norm(centres, axis=1, keepdims=True).clip(1e-6), firsts)
