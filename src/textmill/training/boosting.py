"""The second stage of a job with feature columns: trees over them and the out-of-fold scores."""

import time
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from textmill.arrays import Array, Floats, Rows
from textmill.data.split import Fold
from textmill.features.columns import TreeColumns
from textmill.models.boosted import Boosted, Trees
from textmill.training.finalists import Finalist, single
from textmill.training.text_scores import out_of_fold, text_model
from textmill.training.trial import TrialResult
from textmill.training.workers import local_workers, map_in_order
from textmill.training.workspace import Workspace

MOST_CLASSES = 30  # each class takes a tree in every round
_FEWEST_ROWS = 300
_MOST_ROUNDS = 1_000
_FEWEST_ROUNDS = 50  # even past the deadline, since fewer would be of no use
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
    # OpenMP's threads spin while they wait for each other, which on a busy machine takes many
    # times longer than one thread does. So each fit has one, and the folds run side by side.
    "num_threads": 1,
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

    def fit_fold(fold: Fold, rounds: list[int] | None) -> tuple[Trees, list[int], Rows, Floats]:
        known, inside = np.isin(scored, fold.train), np.isin(scored, fold.validation)
        matrix = features(unfitted.fit(extracted[known]))
        # The first fold finds the number of rounds, and leaves two thirds of the time to the rest.
        stop = time.monotonic() + (deadline - time.monotonic()) / 3
        train, validation = (matrix[known], targets[known]), (matrix[inside], targets[inside])
        fitted = _train(*train, unfitted.categorical, workspace, rounds, validation, stop)
        return *fitted, scored[inside], matrix[inside]

    # In a split by time, the oldest fold has no earlier rows with a text score to learn from.
    first, *others = [fold for fold in workspace.folds if np.isin(scored, fold.train).any()]
    started = time.monotonic()
    fits = [fit_fold(first, None)]
    rounds, last_start = fits[0][1], deadline - (time.monotonic() - started)

    def fit_if_in_time(fold: Fold) -> Any:
        return time.monotonic() < last_start and fit_fold(fold, rounds)

    def fit_all() -> Boosted:
        columns = unfitted.fit(extracted)
        base = text_model(workspace, best.candidate, soft_labels, None)
        trees, _ = _train(features(columns), targets, unfitted.categorical, workspace, rounds)
        return Boosted(base, columns, trees)

    with local_workers() as workers:
        final = workers.submit(fit_all)
        fits += filter(None, map_in_order(workers, fit_if_in_time, others))
        scorer = final.result()

    return replace(
        single(f"{name} + trees", best, workspace),
        description="boosted trees over the columns and the text's score",
        rows=np.concatenate([rows for _, _, rows, _ in fits]),
        scores=np.concatenate([trees.scores(matrix) for trees, _, _, matrix in fits]),
        fit=lambda: scorer,
    )


def _train(
    features: Floats,
    targets: Array,
    categorical: list[int],
    workspace: Workspace,
    rounds: list[int] | None,
    validation: tuple[Floats, Array] | None = None,
    deadline: float = 0,
) -> tuple[Trees, list[int]]:
    """With no `rounds` for its models, early stopping on `validation` finds them."""
    import lightgbm

    multilabel, classes = workspace.goal.multilabel, targets.shape[1]
    binary = classes == 2 and not multilabel
    parameters = _PARAMETERS | {
        "seed": workspace.seed,
        "objective": "cross_entropy",
    }
    if not (binary or multilabel):
        parameters |= {"objective": "multiclass", "num_class": classes}

    def dataset(matrix: Floats, truth: Array, model: int) -> Any:
        labels = truth[:, model] if multilabel else truth[:, 1] if binary else truth.argmax(axis=1)
        return lightgbm.Dataset(matrix, labels.astype(float), categorical_feature=categorical)

    def stop_at(stop: float, progress: Any) -> None:
        if progress.iteration + 1 >= _FEWEST_ROUNDS and time.monotonic() > stop:
            raise lightgbm.EarlyStopException(progress.iteration, progress.evaluation_result_list)

    models, used = [], []
    count = classes if multilabel else 1
    for model in range(count):
        stopping: dict[str, Any] = {}
        if rounds is None and validation:
            stopping["valid_sets"] = [dataset(*validation, model)]
            stop = time.monotonic() + (deadline - time.monotonic()) / (count - model)
            stopping["callbacks"] = [
                lightgbm.early_stopping(30, verbose=False),
                partial(stop_at, stop),
            ]
        most = rounds[model] if rounds else _MOST_ROUNDS
        trees = lightgbm.train(parameters, dataset(features, targets, model), most, **stopping)
        models.append(trees.model_to_string().encode())
        used.append(trees.best_iteration or most)
    return Trees(models, binary), used
