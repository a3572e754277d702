"""For a job with feature columns: boosted trees over the columns and the text's score."""

import time
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from textmill.arrays import Array, Floats, Rows
from textmill.config.job import Job
from textmill.data.dataset import Dataset
from textmill.data.split import Fold
from textmill.features.columns import TreeColumns
from textmill.models.boosted import Boosted, Trees
from textmill.training.records import ValidatedModel
from textmill.training.text_scores import out_of_fold, text_model
from textmill.training.trial import TrialResult
from textmill.training.workers import local_workers, map_in_order
from textmill.training.workspace import Workspace

_MOST_CLASSES = 30  # each class takes a tree in every round
_FEWEST_ROWS = 300
_MOST_ROUNDS = 1_000
_FEWEST_ROUNDS = 50  # even past the deadline, since fewer would be of no use
_PARAMETERS = {
    "learning_rate": 0.08,
    "num_leaves": 24,
    "min_data_in_leaf": 40,
    "feature_fraction": 0.6,
    "lambda_l2": 10.0,
    # Random splits overfit less, so small categories, such as accounts, can be told apart.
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


def can_boost(job: Job, data: Dataset) -> bool:
    """Whether this job gets boosted trees."""
    return job.blend and bool(data.inputs.features) and len(data.classes) <= _MOST_CLASSES


def fit_trees(
    best: TrialResult, workspace: Workspace, soft_labels: Floats | None, deadline: float
) -> ValidatedModel | None:
    """Trees validated on as many folds as time allows, or None if there are too few rows.

    They learn `Dataset.soft_labels` if there are any, and otherwise the labels.
    """
    if len(workspace.targets) < _FEWEST_ROWS or len(workspace.folds) < 2:
        return None
    scored = np.concatenate([fold.validation for fold in workspace.folds])
    text_scores = out_of_fold(workspace, best.candidate, soft_labels)
    unfitted = TreeColumns(workspace.factory.inputs.features)
    extracted = unfitted.extract(workspace.batch[scored])
    targets = workspace.targets if soft_labels is None else np.c_[1 - soft_labels, soft_labels]
    targets, train = targets[scored], partial(_train, workspace, unfitted.categorical)

    def features(columns: TreeColumns) -> Floats:
        return np.hstack([columns.encode(extracted), text_scores])

    # In a split by time, the oldest fold has no earlier rows with a text score to learn from.
    first, *others = [fold for fold in workspace.folds if np.isin(scored, fold.train).any()]

    def fit_fold(fold: Fold, rounds: list[int] | None) -> tuple[Trees, list[int], Rows, Floats]:
        known, held_out = np.isin(scored, fold.train), np.isin(scored, fold.validation)
        matrix = features(unfitted.fit(extracted[known]))
        validation = (matrix[held_out], targets[held_out])
        seconds = (deadline - time.monotonic()) / 3  # the rest is for the other fits
        trees, rounds = train(matrix[known], targets[known], rounds, validation, seconds)
        return trees, rounds, scored[held_out], matrix[held_out]

    started = time.monotonic()
    fits = [fit_fold(first, None)]
    rounds, last_start = fits[0][1], deadline - (time.monotonic() - started)

    def fit_if_in_time(fold: Fold) -> tuple[Trees, list[int], Rows, Floats] | None:
        return fit_fold(fold, rounds) if time.monotonic() < last_start else None

    def fit_on_all_rows() -> Boosted:
        columns = unfitted.fit(extracted)
        base = text_model(workspace, best.candidate, soft_labels, None)
        return Boosted(base, columns, train(features(columns), targets, rounds)[0])

    with local_workers() as workers:
        final = workers.submit(fit_on_all_rows)
        fits += filter(None, map_in_order(workers, fit_if_in_time, others))
        model = best.as_model(final.result(), "boosted trees over the columns and the text's score")
    return replace(
        model,
        name=f"{best.variant} + trees",
        rows=np.concatenate([rows for _, _, rows, _ in fits]),
        # Predicting changes LightGBM's global thread count, so it waits until every fit has ended.
        scores=np.concatenate([trees.scores(matrix) for trees, _, _, matrix in fits]),
    )


def _train(
    workspace: Workspace,
    categorical: list[int],
    features: Floats,
    targets: Array,
    rounds: list[int] | None,
    validation: tuple[Floats, Array] | None = None,
    seconds: float = 0,
) -> tuple[Trees, list[int]]:
    """The trees, and the number of rounds of each LightGBM model among them.

    With no `rounds`, it trains until the loss on `validation` stops falling or `seconds` are up.
    """
    import lightgbm

    multilabel, classes = workspace.goal.multilabel, targets.shape[1]
    binary = classes == 2 and not multilabel
    parameters = _PARAMETERS | {"seed": workspace.seed, "objective": "cross_entropy"}
    if not (binary or multilabel):
        parameters |= {"objective": "multiclass", "num_class": classes}

    def dataset(matrix: Floats, truth: Array, model: int) -> Any:
        labels = truth[:, model] if multilabel else truth[:, 1] if binary else truth.argmax(axis=1)
        return lightgbm.Dataset(matrix, labels.astype(float), categorical_feature=categorical)

    def stop_at(deadline: float, progress: Any) -> None:
        if progress.iteration + 1 >= _FEWEST_ROUNDS and time.monotonic() > deadline:
            raise lightgbm.EarlyStopException(progress.iteration, progress.evaluation_result_list)

    models, used = [], []
    count, started = classes if multilabel else 1, time.monotonic()
    for model in range(count):
        stopping: dict[str, Any] = {}
        if rounds is None and validation:
            in_time = partial(stop_at, started + seconds * (model + 1) / count)
            stopping["valid_sets"] = [dataset(*validation, model)]
            stopping["callbacks"] = [lightgbm.early_stopping(30, verbose=False), in_time]
        most = rounds[model] if rounds else _MOST_ROUNDS
        trees = lightgbm.train(parameters, dataset(features, targets, model), most, **stopping)
        models.append(trees.model_to_string().encode())
        used.append(trees.best_iteration or most)
    return Trees(models, binary), used
