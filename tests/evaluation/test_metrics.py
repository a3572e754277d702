from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax
from sklearn import metrics

from textmill.evaluation.goal import Goal
from textmill.evaluation.metrics import Predictions
from textmill.models.calibration import Calibration

CLASSES = ["a", "b", "c"]


def noisy_scores(rows, shares, seed=0):
    """Targets, and scores whose softmax is their true probability."""
    random = np.random.default_rng(seed)
    targets = np.eye(len(shares), dtype=bool)[random.choice(len(shares), rows, p=shares)]
    return 1.5 * (1.5 * targets + random.normal(size=targets.shape)) + np.log(shares), targets


def test_weighted_metrics_agree_with_scikit_learn():
    scores, targets = noisy_scores(500, [0.6, 0.3, 0.1])
    chances = softmax(scores.round(), axis=1)  # rounded, so that there are ties
    truth, chosen = targets.argmax(axis=1), chances.argmax(axis=1)
    ours = Predictions(CLASSES, targets, chances, np.eye(3, dtype=bool)[chosen], False)
    weights = np.random.default_rng(0).integers(0, 4, 500).astype(float)
    w = {"sample_weight": weights}
    theirs = {
        "accuracy": metrics.accuracy_score(truth, chosen, **w),
        "macro_f1": metrics.f1_score(truth, chosen, average="macro", **w),
        "macro_recall": metrics.recall_score(truth, chosen, average="macro", **w),
        "roc_auc": metrics.roc_auc_score(targets, chances, **w),
        "average_precision": metrics.average_precision_score(targets, chances, **w),
        "log_loss": metrics.log_loss(truth, chances, **w),
    }
    assert {name: ours.measure(name)(weights) for name in theirs} == pytest.approx(theirs)


@pytest.mark.parametrize("multilabel", [False, True])
def test_calibration_recovers_true_probabilities_from_distorted_scores(multilabel):
    scores, targets = noisy_scores(20_000, [0.7, 0.2, 0.1])
    truth = softmax(scores, axis=1)
    raw = np.log(truth / (1 - truth)) if multilabel else scores
    judged = Goal(CLASSES, multilabel, "log_loss").judge(40 * raw + [9, -3, 0], targets)
    assert np.abs(judged.predictions.probabilities - truth).mean() < 0.01


def test_the_rule_serves_the_metric_where_the_likeliest_class_would_not():
    scores, targets = noisy_scores(5_000, [0.9, 0.07, 0.03])
    by_accuracy, by_recall = (
        Goal(CLASSES, False, metric).judge(scores, targets).predictions
        for metric in ("accuracy", "macro_recall")
    )
    assert by_recall.score("macro_recall") > by_accuracy.score("macro_recall") + 0.1
    assert by_accuracy.score("accuracy") > by_recall.score("accuracy") + 0.05


@pytest.mark.parametrize("multilabel", [False, True])
@pytest.mark.parametrize("measure", ["precision", "recall"])
def test_a_floor_holds_on_new_rows(measure, multilabel):
    goal = Goal(CLASSES, multilabel, "macro_f1", **{f"min_{measure}": {1: 0.9}})
    judged = goal.judge(*noisy_scores(8_000, [0.5, 0.3, 0.2]))
    scores, targets = noisy_scores(20_000, [0.5, 0.3, 0.2], seed=1)
    chances = judged.calibration.probabilities(scores)
    fresh = Predictions(CLASSES, targets, chances, judged.rule.decide(chances), multilabel)
    assert 0.9 <= getattr(fresh.per_class()[1], measure) < 0.95


def test_one_stray_answer_need_not_count_as_a_whole_class():
    targets = np.eye(3, dtype=bool)[[0, 1] * 50]
    decisions = np.vstack([[[False, False, True]], targets[1:]])
    ours = Predictions(CLASSES, targets, targets * 1.0, decisions, False)
    assert ours.score("macro_f1") < 0.7
    assert replace(ours, counts_absent_classes=False).score("macro_f1") > 0.99


def test_a_few_rows_a_class_undo_class_weights_and_add_little_noise():
    random = np.random.default_rng(0)
    priors = np.linspace(0, 3, 40)
    logits = 3 * random.normal(size=(4000, 40)) + priors
    targets = np.eye(40, dtype=bool)[(logits + random.gumbel(size=logits.shape)).argmax(axis=1)]
    fitted = Calibration.fit((logits - priors)[:400], targets[:400], False, targets.sum(axis=0))
    assert (fitted.intercepts - priors).std() < 0.4 * priors.std()
