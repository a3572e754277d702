from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn.metrics import f1_score

from textmill.evaluation import slices
from textmill.evaluation.intervals import Answered, estimate
from textmill.evaluation.metrics import METRICS, Predictions
from textmill.evaluation.slices import group_rows, score_groups


def predictions(labels, answers):
    one_hot = np.eye(3, dtype=bool)
    decisions = one_hot[answers]
    return Predictions(list("abc"), one_hot[labels], 0.1 + 0.7 * decisions, decisions, False)


def scored(p, values, metric="macro_f1"):
    return score_groups(p, pd.DataFrame({"g": values}), "g", metric, np.arange(len(p)))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["en", " en ", "", " ", "NA"], {"": [2, 3], "en": [0, 1], "NA": [4]}),
        (['["a", "b"]', "[]", "", '["b", "b"]'], {"": [1, 2], "b": [0, 3], "a": [0]}),
        (["Paris, France", "Lyon, France"], {"Lyon, France": [1], "Paris, France": [0]}),
    ],
)
def test_groups_of_blanks_lists_and_names_with_commas(cells, expected):
    groups = group_rows(pd.DataFrame({"g": cells}), "g")
    assert [(value, rows.tolist()) for value, rows in groups.items()] == list(expected.items())


def test_groups_score_as_in_scikit_learn_with_the_weakest_first_and_tiny_ones_last():
    random = np.random.default_rng(0)
    values = np.array(["good"] * 200 + ["poor"] * 100 + ["tiny"])
    labels = random.integers(0, 3, len(values))
    slips = random.random(len(values)) < np.repeat([0.1, 0.4, 1], [200, 100, 1])
    answers = (labels + slips) % 3
    groups = scored(predictions(labels, answers), values).groups
    assert [group.value for group in groups] == ["poor", "good", "tiny"]
    for group in groups[:2]:
        rows = values == group.value
        assert group.score == pytest.approx(f1_score(labels[rows], answers[rows], average="macro"))
    assert groups[0].high < groups[1].low
    assert groups[2].high > 0.75


def test_a_group_with_one_class_is_not_halved_by_one_mistake_and_has_no_curve():
    p = predictions([0] * 100, [0] * 99 + [1])
    assert scored(p, ["x"] * 100).groups[0].score > 0.99
    (group,) = scored(p, ["x"] * 100, "roc_auc").groups
    assert (group.score, group.low, group.accuracy) == (None, None, 0.99)


def test_multi_label_rows_with_no_label_have_an_accuracy_but_no_macro_f1():
    nothing = np.zeros((5, 2), bool)
    p = Predictions(["a", "b"], nothing, nothing + 0.1, nothing, True)
    (group,) = scored(p, ["x"] * 5).groups
    assert (group.score, group.accuracy) == (None, 1)


def test_past_the_limit_the_largest_groups_are_scored(monkeypatch):
    monkeypatch.setattr(slices, "MOST_GROUPS", 2)
    result = scored(predictions([0] * 6, [0] * 6), list("abccdd"))
    assert ({group.value for group in result.groups}, result.groups_left_out) == ({"c", "d"}, 2)


@pytest.mark.parametrize("metric", METRICS)
def test_the_interval_holds_the_true_score_in_nine_samples_of_ten(metric):
    random, shares = np.random.default_rng(0), np.array([0.7, 0.2, 0.1])
    targets = random.multinomial(1, shares, 20_000).astype(bool)
    odds = shares * np.exp(1.5 * (random.normal(size=targets.shape) + 1.5 * targets))
    decisions = odds == odds.max(axis=1, keepdims=True)
    p = Predictions(list("abc"), targets, odds / odds.sum(axis=1)[:, None], decisions, False)
    truth, samples = p.score(metric), np.arange(len(p)).reshape(-1, 100)
    estimates = [estimate(p[rows], metric, rows) for rows in samples]
    assert np.mean([each.low <= truth <= each.high for each in estimates]) >= 0.9
    width = np.mean([each.high - each.low for each in estimates])
    assert width < 2 * 3.92 * np.std([each.score for each in estimates])


def test_copies_of_a_text_do_not_narrow_the_interval():
    p = predictions([0, 1, 2, 0], [0, 1, 2, 1])
    copies = np.tile(np.arange(4), 50)
    assert estimate(p[copies], "accuracy", copies) == estimate(p, "accuracy", np.arange(4))


def test_precision_counts_only_the_answered_rows():
    p = predictions([0] * 50, [0] * 38 + [1] * 12)
    assert Answered.of(p) is None
    answered = Answered.of(replace(p, withheld=np.arange(50) >= 40))
    assert (answered.rows, answered.share, answered.precision) == (40, 0.8, 0.95)
    wilson = binomtest(38, 40).proportion_ci(method="wilson")
    assert (answered.low, answered.high) == pytest.approx(tuple(wilson), abs=1e-4)
    assert Answered.of(replace(p, withheld=np.ones(50, bool))).precision is None
