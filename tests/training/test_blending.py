import numpy as np

from textmill.data.batch import Batch
from textmill.evaluation.goal import Goal
from textmill.training.blending import average
from textmill.training.records import ValidatedModel
from textmill.training.workspace import Workspace


def test_a_bolder_member_does_not_outvote_the_other():
    random = np.random.default_rng(0)
    targets = np.eye(3, dtype=bool)[random.integers(3, size=2000)]
    scores = 2.0 * targets + random.normal(size=targets.shape)
    goal = Goal(["a", "b", "c"], False, "accuracy")
    workspace = Workspace(Batch([]), targets, np.ones(2000), None, [], goal, {}, None, 0)
    meek, bold = (
        ValidatedModel("network", "", {}, None, rows, scale * scores[rows])
        for rows, scale in ((np.arange(1000), 1), (np.arange(1000, 2000), 10))
    )
    pair = average([meek, bold], workspace)
    meek_weight, bold_weight = pair.scorer.weights
    assert 8 < meek_weight / bold_weight < 12
    assert 0.8 < pair.scores_on(meek.rows).std() / pair.scores_on(bold.rows).std() < 1.2
