from dataclasses import dataclass, replace
from types import SimpleNamespace

import numpy as np
import pytest

from textmill.data.batch import Batch
from textmill.evaluation.goal import Goal
from textmill.models.base import Scorer
from textmill.training.cascade import cascade
from textmill.training.records import ValidatedModel

ROWS = 4_000
FITTED, UNSEEN = np.arange(ROWS), np.arange(ROWS, 3 * ROWS)


@dataclass(frozen=True, eq=False)
class Lookup(Scorer):
    """Gives each row the scores that were made up for it, and counts the rows that it sees."""

    table: np.ndarray
    seen: list

    def scores(self, batch):
        self.seen.extend(batch.columns["row"])
        return self.table[batch.columns["row"]]


def batch_of(rows):
    return Batch([""] * len(rows), {"row": rows})


def problem(metric, multilabel, signals, classes=4):
    """Models that each know all that the one before knows, and have this much more signal."""
    random, shape = np.random.default_rng(0), (3 * ROWS, classes)
    if multilabel:
        targets = random.random(shape) < 0.2
    else:
        shares = 1 / np.arange(1, classes + 1) ** 2
        targets = np.eye(classes, dtype=bool)[
            random.choice(classes, 3 * ROWS, p=shares / sum(shares))
        ]
    models, scores = [], np.zeros(shape)
    for signal in signals:
        scores = scores + signal * (signal * targets + random.normal(size=shape))
        models.append(
            ValidatedModel("m", "a model", {}, Lookup(scores, []), FITTED, scores[FITTED])
        )
    goal = Goal([str(each) for each in range(classes)], multilabel, metric)
    return models, SimpleNamespace(targets=targets, goal=goal)


def unseen_predictions(model, workspace):
    judged = workspace.goal.judge(model.scores, workspace.targets[model.rows])
    probabilities = judged.calibration.probabilities(model.scorer.scores(batch_of(UNSEEN)))
    return replace(
        judged.predictions,
        targets=workspace.targets[UNSEEN],
        probabilities=probabilities,
        decisions=judged.rule.decide(probabilities),
    )


@pytest.mark.parametrize(
    ("metric", "multilabel"),
    [
        ("accuracy", False),
        ("log_loss", False),
        ("roc_auc", False),
        ("macro_f1", True),
        ("roc_auc", True),
    ],
)
def test_most_rows_skip_the_last_stage_and_the_score_holds_on_unseen_rows(metric, multilabel):
    models, workspace = problem(metric, multilabel, [2.5, 2.5, 1.5])
    staged = cascade(models, workspace)
    ours = unseen_predictions(staged, workspace).objective(metric)
    assert len(models[-1].scorer.seen) < 0.5 * len(UNSEEN)
    first, _, last = (unseen_predictions(each, workspace).objective(metric) for each in models)
    assert first < last - (0.01 if metric == "log_loss" else 0.005) < ours


def test_its_out_of_fold_scores_are_those_that_it_gives_each_row_alone():
    models, workspace = problem("accuracy", False, [2.5, 2, 1.5])
    staged = cascade(models, workspace)
    assert len(staged.scorer.stages) == 3
    np.testing.assert_allclose(staged.scorer.scores(batch_of(FITTED)), staged.scores)
    assert sorted(models[2].scorer.seen) == FITTED[staged.answered_by == 2].tolist()
    np.testing.assert_array_equal(staged.scorer.is_hard(batch_of(FITTED)), staged.answered_by > 0)
    alone = [staged.scorer.scores(batch_of(FITTED[[row]]))[0] for row in range(300)]
    np.testing.assert_allclose(alone, staged.scores[:300])


def test_a_later_stage_is_calibrated_on_the_rows_that_reach_it():
    (first, last), workspace = problem("accuracy", False, [3, 1.5])
    # Make it overconfident on just the rows that the first stage finds hard.
    second, top = np.sort(first.scorer.table, axis=1)[:, -2:].T
    table = last.scorer.table * np.where(top - second < 4, 4, 1)[:, None]
    last = replace(last, scorer=Lookup(table, []), scores=table[FITTED])
    staged = cascade([first, last], workspace)
    is_hard = staged.scorer.is_hard(batch_of(UNSEEN))

    def loss(model):
        return unseen_predictions(model, workspace)[np.flatnonzero(is_hard)].score("log_loss")

    assert loss(staged) < loss(last) - 0.005


def test_a_first_stage_that_knows_nothing_is_left_out():
    models, workspace = problem("accuracy", False, [0, 3])
    assert cascade(models, workspace) is models[-1]


def test_a_last_stage_that_is_worse_sees_few_rows():
    (worse, better), workspace = problem("accuracy", False, [1, 2])
    assert cascade([better, worse], workspace).answered_by.mean() < 0.06
