"""The second stage of a job with feature columns: trees over them and the out-of-fold scores."""

import time
from dataclasses import replace
from typing import Any

import numpy as np

from textmill.arrays import Array, Floats
from textmill.features.columns import TreeColumns
from textmill.models.boosted import Boosted, Trees
from textmill.system.environment import cores
from textmill.training.finalists import Finalist, single
from textmill.training.text_scores import out_of_fold, text_model
from textmill.training.trial import TrialResult
from textmill.training.workspace import Workspace

MOST_CLASSES = 30  # each class takes a tree in every round
_FEWEST_ROWS = 300
_PARAMETERS = {
    "learning_rate": 0.08,
    "num_leaves": 24,
    "min_data_in_leaf": 40,
    "feature_fraction": 0.6,
    "lambda_l2": 10.0,
    # Random cuts overfit less, so small categories, such as accounts, can be told apart.
    "extra_trees": True,
    "min_data_per_group": 10,
    "cat_smooth": 5.0,
    "max_cat_threshold": 256,
    "deterministic": True,
    "force_row_wise": True,
    "verbosity": -1,
}


def boost(
    name: str, best: TrialResult, workspace: Workspace, soft_labels: Floats | None, deadline: float
) -> Finalist | None:
    """Trees over the columns and the text's score, validated on as many folds as time allows.

    They learn `Dataset.soft_labels` where there are any, and otherwise the labels.
    """
    if len(workspace.targets) < _FEWEST_ROWS or len(workspace.folds) < 2:
        return None
    scored = np.concatenate([fold.validation for fold in workspace.folds])
    text_scores = out_of_fold(workspace, best.candidate, soft_labels)
    unfitted = TreeColumns(workspace.materials.inputs.features)
    extracted = unfitted.extract(workspace.batch[scored])
    targets = (
        workspace.targets[scored]
        if soft_labels is None
        else np.c_[1 - soft_labels, soft_labels][scored]
    )

    def features(columns: TreeColumns) -> Floats:
        return np.hstack([columns.encode(extracted), text_scores])

    def train(matrix: Floats, truth: Array, rounds: list[int] | None, **valid: Any) -> Any:
        return _train(matrix, truth, unfitted.categorical, workspace, rounds, **valid)

    rows, scores, rounds = [], [], None
    for fold in workspace.folds:
        known, inside = np.isin(scored, fold.train), np.isin(scored, fold.validation)
        if not known.any():  # the oldest fold of a split by time
            continue
        started = time.monotonic()
        matrix = features(unfitted.fit(extracted[known]))
        validation = (matrix[inside], targets[inside])
        trees, rounds = train(matrix[known], targets[known], rounds, validation=validation)
        rows.append(scored[inside])
        scores.append(trees.scores(matrix[inside]))
        if time.monotonic() + 2 * (time.monotonic() - started) > deadline:
            break

    def fit() -> Boosted:
        columns = unfitted.fit(extracted)
        base = text_model(workspace, best.candidate, soft_labels, None)
        return Boosted(base, columns, train(features(columns), targets, rounds)[0])

    return replace(
        single(f"{name} + trees", best, workspace),
        description="boosted trees over the columns and the text's score",
        rows=np.concatenate(rows),
        scores=np.concatenate(scores),
        fit=fit,
    )


def _train(
    features: Floats,
    targets: Array,
    categorical: list[int],
    workspace: Workspace,
    rounds: list[int] | None,
    validation: tuple[Floats, Array] | None = None,
) -> tuple[Trees, list[int]]:
    """With no `rounds` for its models, early stopping on `validation` finds them."""
    import lightgbm

    multilabel, classes = workspace.goal.multilabel, targets.shape[1]
    binary = classes == 2 and not multilabel
    parameters = _PARAMETERS | {
        "seed": workspace.seed,
        "num_threads": cores(),
        "objective": "cross_entropy",
    }
    if not (binary or multilabel):
        parameters |= {"objective": "multiclass", "num_class": classes}

    def dataset(matrix: Floats, truth: Array, model: int) -> Any:
        labels = truth[:, model] if multilabel else truth[:, 1] if binary else truth.argmax(axis=1)
        return lightgbm.Dataset(matrix, labels.astype(float), categorical_feature=categorical)

    models, used = [], []
    for model in range(classes if multilabel else 1):
        stopping: dict[str, Any] = {}
        if rounds is None and validation:
            stopping["valid_sets"] = [dataset(*validation, model)]
            stopping["callbacks"] = [lightgbm.early_stopping(30, verbose=False)]
        most = rounds[model] if rounds else 1_000
        trees = lightgbm.train(parameters, dataset(features, targets, model), most, **stopping)
        models.append(trees.model_to_string().encode())
        used.append(trees.best_iteration or most)
    return Trees(models, binary), used
