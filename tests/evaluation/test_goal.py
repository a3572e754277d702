"""The decision rule, and the threshold for a precision."""

import numpy as np

from textmill.evaluation.goal import Goal
from textmill.evaluation.metrics import Predictions
from textmill.evaluation.precision import fit_threshold

CLASSES = ["a", "b", "c"]


def scored(rows, shares, seed):
    """The log-odds of a perfectly calibrated model, and the rows' classes."""
    random = np.random.default_rng(seed)
    targets = np.eye(3, dtype=bool)[random.choice(3, rows, p=shares)]
    return 1.5 * (1.5 * targets + random.normal(size=(rows, 3))) + np.log(shares), targets


def favours_rare_classes(metric, rows, seed):
    rule = Goal(CLASSES, False, metric).judge(*scored(rows, [0.8, 0.15, 0.05], seed)).rule
    return rule.offsets.any()


def test_rare_classes_are_favoured_where_that_wins():
    assert all(favours_rare_classes("macro_recall", 2000, seed) for seed in range(5))
    assert all(favours_rare_classes("macro_f1", 5000, seed) for seed in range(5))


def test_a_rule_that_could_only_win_by_luck_is_seldom_kept():
    # The top score is best for accuracy. Judged on the rows that chose it, a rule wins 20 times.
    assert sum(favours_rare_classes("accuracy", 300, seed) for seed in range(40)) <= 16


def test_copies_of_a_text_do_not_narrow_the_margin():
    judged = Goal(CLASSES, False, "accuracy").judge(*scored(1000, [0.4, 0.3, 0.3], 0)).predictions
    once, rows = fit_threshold(judged, 0.9, np.arange(1000)), np.arange(1000).repeat(10)
    assert fit_threshold(judged[rows], 0.9, rows).min_confidence == once.min_confidence
    assert fit_threshold(judged[rows], 0.9, np.arange(10_000)).min_confidence < once.min_confidence


def test_a_model_that_meets_the_floor_withholds_nothing():
    targets = np.eye(3, dtype=bool)[np.arange(300) % 3]
    perfect = Predictions(CLASSES, targets, 0.1 + 0.7 * targets, targets, False)
    assert fit_threshold(perfect, 0.95, np.arange(300)).min_confidence == 0
