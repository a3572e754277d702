"""The second stage of a job with feature columns: trees over them and the out-of-fold scores."""

import time
from dataclasses import replace
from typing import Any

import numpy as np

from textmill.arrays import Floats, Indicators
from textmill.config.candidate import Candidate
from textmill.environment import cores
from textmill.features.columns import TreeColumns
from textmill.models.boosted import Boosted, Trees
from textmill.tuning.finalists import Finalist, single
from textmill.tuning.trial import cross_validate
from textmill.tuning.workspace import Workspace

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


def boost(name: str, best: Candidate, workspace: Workspace, deadline: float) -> Finalist | None:
    """Trees over the columns and what `best` makes of the text alone.

    They do better on that than on a score that has used the columns already. They are validated
    on as many folds as there is time for.
    """
    if len(workspace.targets) < _FEWEST_ROWS or len(workspace.folds) < 2:
        return None
    text_only = best.model_copy(update={"column_weight": 0.0})
    outcome = cross_validate(workspace, text_only, range(len(workspace.folds)), None, False)
    base = single(name, outcome, workspace)
    unfitted = TreeColumns(workspace.materials.inputs.features)
    extracted, targets = unfitted.extract(workspace.batch[base.rows]), workspace.targets[base.rows]

    def features(columns: TreeColumns) -> Floats:
        return np.hstack([columns.encode(extracted), base.scores])

    def train(matrix: Floats, labels: Indicators, rounds: list[int] | None, **valid: Any) -> Any:
        return _train(matrix, labels, unfitted.categorical, workspace, rounds, **valid)

    rows, scores, rounds = [], [], None
    for fold in workspace.folds:
        known, inside = np.isin(base.rows, fold.train), np.isin(base.rows, fold.validation)
        if not known.any():  # the oldest fold of a split by time
            continue
        started = time.monotonic()
        matrix = features(unfitted.fit(extracted[known]))
        validation = (matrix[inside], targets[inside])
        trees, rounds = train(matrix[known], targets[known], rounds, validation=validation)
        rows.append(base.rows[inside])
        scores.append(trees.scores(matrix[inside]))
        if time.monotonic() + 2 * (time.monotonic() - started) > deadline:
            break

    def fit() -> Boosted:
        columns = unfitted.fit(extracted)
        return Boosted(base.fit(), columns, train(features(columns), targets, rounds)[0])

    return replace(
        base,
        name=f"{base.name} + trees",
        description="boosted trees over the columns and the text's score",
        rows=np.concatenate(rows),
        scores=np.concatenate(scores),
        fit=fit,
    )


def _train(
    features: Floats,
    targets: Indicators,
    categorical: list[int],
    workspace: Workspace,
    rounds: list[int] | None,
    validation: tuple[Floats, Indicators] | None = None,
) -> tuple[Trees, list[int]]:
    """With no `rounds` for its models, early stopping on `validation` finds them."""
    import lightgbm

    multilabel, classes = workspace.goal.multilabel, targets.shape[1]
    binary = classes == 2 and not multilabel
    parameters = _PARAMETERS | {
        "seed": workspace.seed,
        "num_threads": cores(),
        "objective": "binary",
    }
    if not (binary or multilabel):
        parameters |= {"objective": "multiclass", "num_class": classes}

    def dataset(matrix: Floats, truth: Indicators, model: int) -> Any:
        labels = truth[:, model] if multilabel else truth.argmax(axis=1)
        return lightgbm.Dataset(matrix, labels.astype(int), categorical_feature=categorical)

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
