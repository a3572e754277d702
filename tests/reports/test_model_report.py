import re
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from sklearn import metrics

from tests.models_by_hand import sample
from tests.reports.by_hand import model_arguments, section, trial
from textmill.evaluation.intervals import Answered
from textmill.evaluation.metrics import Predictions
from textmill.promotion.changes import Changes
from textmill.promotion.verdict import Gain, Verdict
from textmill.reports.curves import answering_curve, calibration_curve, ranking_curves
from textmill.reports.mistakes import confusion_matrix, suspects
from textmill.reports.model_report import model_report
from textmill.reports.terms import predictive_terms
from textmill.reports.trials import epoch_curves, importance, score_against_k

CHARTS = {"confusion-matrix.svg", "roc.svg", "precision-recall.svg", "score-against-k.svg"}
FILLER = ["the", "a", "parcel", "today", "again", "please", "we", "it", "order", "shop", "now"]


@pytest.fixture(scope="module")
def arguments():
    texts, labels = sample()
    return model_arguments({"text": texts, "label": labels})


def planted(rows):
    """Texts in which one word gives the label away."""
    random = np.random.default_rng(0)
    labels = [("glad", "cross")[row % 2] for row in range(rows)]
    cue = {"glad": "superb", "cross": "dreadful"}
    texts = [" ".join(random.permutation([*random.choice(FILLER, 6), cue[c]])) for c in labels]
    return {"text": texts, "label": labels}


def drawn(rows, classes, multilabel=False):
    """Predictions that are calibrated, because the labels are drawn from them."""
    random = np.random.default_rng(0)
    probabilities = random.dirichlet(np.full(classes, 0.3), rows)
    if multilabel:
        targets, decisions = random.random((rows, classes)) < probabilities, probabilities > 0.5
    else:
        targets = random.multinomial(1, probabilities).astype(bool)
        decisions = probabilities == probabilities.max(axis=1, keepdims=True)
    names = [f"c{label}" for label in range(classes)]
    return Predictions(names, targets, probabilities, decisions, multilabel)


def checked(arguments):
    files = model_report(**arguments)
    assert files.keys() == CHARTS | {"report.html"}
    for name, content in files.items():
        assert not re.search(r"\b(nan|inf)\b", content), name
        if name in CHARTS:
            assert ElementTree.fromstring(content).tag == "{http://www.w3.org/2000/svg}svg"
    return files["report.html"]


def test_the_verdict_gives_its_interval_and_the_changes(arguments):
    changes = Changes(True, added=120, removed=3, relabelled=7, new_classes=["returns"])
    comparison = Gain(2, 140, -0.05, -0.081, -0.019)
    verdict = Verdict(False, "It is worse.", comparison, changes)
    page = checked(arguments | {"verdict": verdict, "contender_scores": {"svm": 0.7654}})
    for expected in (
        "Did not pass the gate",
        "It is worse.",
        "-8.10 to -1.90",
        str(changes),
        "returns",
    ):
        assert expected in page
    assert "76.5%" in section(page, "comparison")
    assert f"{arguments['held_out'].score('macro_f1'):.1%}" in section(page, "scores")


@pytest.mark.parametrize("rows", [0, 3])
def test_with_too_few_rows_held_out_it_is_out_of_fold_and_says_so(arguments, rows):
    page = checked(arguments | {"held_out": arguments["held_out"][np.arange(rows)]})
    assert "out of fold" in section(page, "scores")
    assert f"{arguments['tuned'].out_of_fold.score('macro_f1'):.1%}" in section(page, "scores")


def test_missing_scores_and_a_class_without_rows_are_shown_as_such(arguments):
    held_out, tuned = arguments["held_out"], arguments["tuned"]
    one_class = held_out[np.flatnonzero(held_out.targets[:, 0]).repeat(3)]
    trials = [trial(0, None), trial(1, float("nan"), {"loss": [float("nan")]}, k=None)]
    contenders = [replace(tuned.chosen, validation_score=float("nan"))]
    odd = replace(tuned, trials=trials, contenders=contenders)
    page = checked(arguments | {"held_out": one_class, "tuned": odd, "contender_scores": {}})
    assert section(page, "comparison").count("n/a") == 2
    assert "A curve needs rows in and out of a class" in page


def test_thirty_rows_and_several_labels():
    assert "superb" in section(checked(model_arguments(planted(30))), "terms")
    frame = planted(120)
    flags = {name: [int(name in text) for text in frame["text"]] for name in ("superb", "parcel")}
    assert "False positive" in checked(model_arguments(frame | flags, label=list(flags)))


def test_five_hundred_classes_are_capped(arguments):
    page = checked(arguments | {"held_out": drawn(4_000, 500)})
    assert "the 80 most confused of 500 classes" in page
    assert "on a sample of 2,000" in page
    assert len(page) < 1_000_000


def test_the_confusion_matrix_agrees_with_scikit_learn():
    p = drawn(2_000, 9)
    expected = metrics.confusion_matrix(p.targets.argmax(axis=1), p.decisions.argmax(axis=1))
    matrix, confusions = confusion_matrix(p)
    assert (matrix.values == expected).all()
    np.fill_diagonal(expected, 0)
    assert confusions[0].rows == expected.max()
    for each in confusions:
        assert each.rows == expected[p.classes.index(each.label), p.classes.index(each.predicted)]

    p = drawn(2_000, 4, multilabel=True)
    expected = metrics.multilabel_confusion_matrix(p.targets, p.decisions).reshape(4, 4)
    assert (confusion_matrix(p)[0].values == expected[:, ::-1]).all()


def test_the_curves_agree_with_scikit_learn():
    p = replace(drawn(5_000, 2), positive=1)
    target, scores = p.targets[:, 1], p.probabilities[:, 1]
    roc, precision_recall = (plot.series[0] for plot in ranking_curves(p))
    area, average = (
        f(target, scores) for f in (metrics.roc_auc_score, metrics.average_precision_score)
    )
    assert (roc.name, roc.figure, precision_recall.figure) == (
        "c1",
        f"{area:.1%}",
        f"{average:.1%}",
    )
    assert np.trapezoid(roc.y, roc.x) == pytest.approx(area, abs=0.002)
    assert np.trapezoid(precision_recall.y, precision_recall.x) == pytest.approx(average, abs=0.005)


@pytest.mark.parametrize("multilabel", [False, True])
def test_calibration_tells_honest_probabilities_from_overconfident_ones(multilabel):
    p = drawn(40_000, 3, multilabel)
    honest = calibration_curve(p).series[0]
    boastful = calibration_curve(replace(p, probabilities=p.probabilities**0.3)).series[0]
    assert np.abs(honest.x - honest.y).max() < 0.05
    assert (boastful.x - boastful.y).max() > 0.2


def test_it_finds_the_planted_terms_and_the_planted_wrong_label():
    frame = planted(300)
    clean = model_arguments(frame)
    train = clean["split"].train
    row = train.table.index[clean["tuned"].out_of_fold_rows[0]]
    frame["label"][row - 1] = {"glad": "cross", "cross": "glad"}[frame["label"][row - 1]]
    flipped = model_arguments(frame)
    tuned, train = flipped["tuned"], flipped["split"].train
    first = suspects(tuned.out_of_fold, tuned.out_of_fold_rows, train)[0]
    assert (first.row, first.text) == (f"row {row}", frame["text"][row - 1])
    assert first.labels == [frame["label"][row - 1]] != first.predicted
    leading = {chart.title: chart.bars[0].label for chart in predictive_terms(tuned.chosen, train)}
    assert leading == {"glad": "superb", "cross": "dreadful"}


def test_importance_picks_out_the_setting_that_moves_the_score():
    random = np.random.default_rng(0)
    trials = [
        trial(
            at, 0.5 + c / 4 + noise / 50, C=c, k=int(1 + 9_000 * k), steps=[str(at % 2)], id=f"{at}"
        )
        for at, (c, k, noise) in enumerate(random.random((60, 3)).tolist())
    ]
    first, *others = importance(trials).bars
    assert first.label == "C"
    assert first.value > 0.7
    assert all(bar.value < 0.1 for bar in others)
    assert importance(trials[:3]) is None
    dots = score_against_k(trials, "accuracy").series[0]
    assert dots.x.tolist() == [each.settings["k"] for each in trials]


def test_epoch_curves_are_drawn_for_networks_only(arguments):
    trials = [trial(0, 0.6), trial(1, 0.7, {"loss": [0.9, 0.5, 0.4], "macro_f1": [0.5, 0.6, 0.7]})]
    loss, _ = epoch_curves(trials, "macro_f1")
    assert [(s.x.tolist(), s.y.tolist()) for s in loss.series] == [([1, 2, 3], [0.9, 0.5, 0.4])]
    assert "by epoch" in checked(arguments | {"tuned": replace(arguments["tuned"], trials=trials)})
    assert "by epoch" not in checked(arguments)


def test_the_models_threshold_lies_on_the_precision_curve():
    p = drawn(2_000, 4)
    p = replace(p, withheld=p.probabilities.max(axis=1) < 0.8)
    curve, threshold, floor = answering_curve(p, 0.9, Answered.of(p)).series
    assert (curve.x[-1], curve.y[-1]) == pytest.approx((1, p.score("accuracy")))
    assert np.interp(threshold.x, curve.x, curve.y) == pytest.approx(threshold.y, abs=0.005)
    assert set(floor.y) == {0.9}
    assert not answering_curve(p[np.arange(5)], None, None).series


def test_the_weakest_slice_is_listed_first(arguments):
    assert section(model_report(**arguments)["report.html"], "slices") is None
    frame = planted(600) | {"channel": ["mail", "phone", ""] * 200}
    frame["text"][1::3] = [f"the parcel {row // 2}" for row in range(200)]
    page = model_report(**model_arguments(frame, slices="channel"))["report.html"]
    listed = re.findall(r"phone|mail|\(blank\)", section(page, "slices"))
    assert (listed[0], len(listed)) == ("phone", 3)


@pytest.mark.parametrize("labelled", [0, 1, 3])
def test_a_model_with_no_scored_rows_has_a_report_that_says_so(labelled):
    frame = {"text": [f"{n} {'ab'[n % 2]}" for n in range(60)], "label": ["x", "y"] * 30}
    arguments, none = model_arguments(frame), np.arange(0)
    split, tuned = arguments["split"], arguments["tuned"]
    train = split.train[np.arange(labelled)].with_classes({"x": "<b>the first</b>"})
    files = model_report(
        **arguments
        | {
            "split": replace(split, train=train, held_out=split.held_out[none]),
            "held_out": arguments["held_out"][none],
            "tuned": replace(
                tuned, trials=[], out_of_fold=tuned.out_of_fold[none], out_of_fold_rows=none
            ),
        }
    )
    [page] = files.values()
    assert "It has no score" in section(page, "scores")
    assert "x <b>the first</b>" in section(page, "descriptions")
    assert [section(page, name) for name in ("classes", "curves", "search")] == [None] * 3
