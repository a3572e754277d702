"""The rules alone, on evidence that is written out."""

from dataclasses import replace

import numpy as np
import pytest

from tests.training.searching import job_of
from textmill.data.findings import Check
from textmill.evaluation.metrics import Predictions
from textmill.promotion.baselines import BaselineComparison
from textmill.promotion.changes import Changes, ClassChange
from textmill.promotion.comparison import ChampionComparison
from textmill.promotion.corrections import Corrections
from textmill.promotion.evidence import Evidence
from textmill.promotion.gate import decide
from textmill.promotion.new_rows import NewRows
from textmill.promotion.speed import Speed
from textmill.promotion.verdict import Gain

GROWN = Changes(True, added=50, classes={"ham": ClassChange(800), "spam": ClassChange(200)})
SAME = replace(GROWN, changed=False, added=0)
TARGETS = np.eye(2, dtype=bool)[[0] * 100 + [1] * 100]
DECISIONS = np.eye(2, dtype=bool)[[0] * 85 + [1] * 100 + [0] * 15]  # 85% right in each class
BASELINES = BaselineComparison(
    0.35,
    True,
    "on the held-out rows",
    Predictions(["ham", "spam"], TARGETS, DECISIONS.astype(float), DECISIONS, False),
)
UNSCORED = BaselineComparison(np.nan, False, "", BASELINES.predictions[np.arange(0)])
DOUBTFUL = replace(BASELINES, is_clear=False, may_be_good=True)
HARDER, DRIFTED = NewRows("harder", 1, 0.1), NewRows("drifted", 0.5, 0.1)


def gain(points, low, high, version=2):
    return Gain(version, 300, points / 100, low / 100, high / 100)


FASTER = {"speed": Speed(9, 2), "champion_speed": Speed(8, 5)}
EVEN = gain(0, -1, 1)
CHAMPION = ChampionComparison(2, GROWN, gain=EVEN, new_gain=EVEN, champion_speed=Speed(0.2, 0.02))


def champion(**differences):
    return {"champion": replace(CHAMPION, **differences)}


def changed(spam=None, **differences):
    classes = GROWN.classes | ({"spam": spam} if spam else {})
    return champion(changes=replace(GROWN, classes=classes, **differences))


def corrected(points, unseen_gain, rows=100):
    known = gain(points, points - 2, points + 2)
    return champion(gain=known, corrections=Corrections(rows, unseen_gain))


def earlier(points):
    return {"earlier": [ChampionComparison(1, GROWN, gain=gain(points, -3, 1, version=1))]}


def verdict(differences):
    evidence = Evidence(
        job_of(), 3, True, 0.2, BASELINES, BASELINES.predictions, [], False, CHAMPION, []
    )
    return decide(replace(evidence, **differences))


JUNK_GONE = changed(ClassChange(600, removed=400), removed=400)
NEED_A_PERSON = [
    (changed(ClassChange(200, relabelled=12)), "6% of the known texts of 'spam' were relabelled"),
    (changed(ClassChange(200, removed=200)), "100% of the known texts of 'spam' are gone"),
    (changed(ClassChange(200, removed=60)), "30% of the known texts of 'spam' are gone"),
    (changed(lost_classes=["spam"]), "'spam' is gone"),
    (JUNK_GONE, "400 of the champion's texts are gone"),
    (changed(new_columns=["size"]), "'size' is new"),
    (champion(speed=Speed(1.5, 1)), "1.5 ms"),
    (champion(comparable=False, gain=None), "cannot be scored"),
    (champion(below_record=True), "far below its own record"),
    (champion(copied_share=0.9), "90% of the known texts now have a near copy"),
    (champion(new_rows=DRIFTED, gain=gain(-4, -5, -3)), "worse on the earlier ones"),
    (corrected(-9, gain(20, 10, 30)), "contradict the earlier rows"),
    ({"checks": [Check("Texts are as long", False, "0.2", "ask")]}, "Texts are as long"),
]


@pytest.mark.parametrize(
    "differences",
    [
        {"champion": None},
        champion(gain=gain(-0.4, -2.5, 1.7)),
        champion(changes=SAME, gain=gain(2, 0.1, 4)),
        champion(changes=SAME, gain=gain(-3, -4, -2), champion_misses=("too slow",)),
        champion(gain=gain(-0.7, -1.2, -0.2), held_out_gain=gain(2, 1, 3)),
        champion(new_rows=DRIFTED, gain=gain(-1, -1.5, -0.5)),
        champion(new_rows=HARDER),
        champion(speed=Speed(0.9, 0.5)),
        champion(speed=Speed(9, 0.04)),
        champion(changes=SAME, gain=gain(-0.2, -0.3, -0.1), **FASTER),
        champion(worse_slices={"lang = 'de'": gain(-9, -14, -4)}, champion_misses=("slow",)),
        champion(changes=SAME, withholding_changed=True),
        champion(changes=SAME, answered_gain=gain(3, 2, 4)),
        champion(answered_gain=gain(-2, -3, -1)),
        {"job": job_of(min_precision=0.85)},
        changed(ClassChange(20, removed=6)),
        changed(new_classes=["promotion"]),
        changed(ClassChange(1, relabelled=1), lost_classes=["spam"], relabelled=1),
        JUNK_GONE | earlier(0),
        earlier(-2),
        corrected(-1.8, None) | earlier(-3),
        champion(changes=replace(GROWN, added=0, stored_removed=1), gain=gain(-0.7, -1.5, 0.1)),
        corrected(-3.5, gain(6, 1, 11)),
        champion(gain=replace(gain(-2, -8, 4), rows=80)),
        champion(gain=None, is_provisional=True, rough_gain=gain(-5, -20, 10)),
        {"champion": None, "baselines": DOUBTFUL},
    ],
)
def test_a_good_model_is_promoted(differences):
    assert verdict(differences).promoted, verdict(differences).reason


@pytest.mark.parametrize(
    ("differences", "words"),
    [
        ({"reloads": False}, "saved files"),
        ({"baselines": replace(BASELINES, is_clear=False)}, "+35.00 points"),
        ({"job": job_of(min_precision={"spam": 0.9})}, "precision of 'spam' is 85.0%"),
        ({"job": job_of(min_score=0.95)}, "min_score"),
        ({"job": job_of(max_latency_ms=0.1)}, "0.20 ms"),
        ({"job": job_of(min_precision=0.95)}, "170 of the 200 answers that it gives on the held"),
        ({"job": job_of(min_precision=0.86)}, "in cross-validation are right"),
        (champion(answered_gain=gain(-6, -7, -5)), "by -6.0 points"),
        (champion(worse_slices={"lang = 'de'": gain(-9, -14, -4)}), "worse where lang = 'de'"),
        (champion(changes=SAME, gain=gain(-0.8, -1, -0.6), **FASTER), "worse than the champion"),
        ({"has_labels": False, "baselines": UNSCORED}, "nothing shows that it is good"),
        (
            {"job": job_of(min_score=0.5), "baselines": DOUBTFUL},
            "floors",
        ),
        (corrected(-2.5, None), "Check the stored labels"),
        (corrected(-1.5, None, rows=3), "worse than the champion"),
        (corrected(0, gain(-3, -7, 1)), "rows that the champion did not learn from"),
        (corrected(-1.5, None) | earlier(-5.5), "below a recent champion"),
        (champion(gain=None, is_provisional=True, rough_gain=gain(-30, -50, -10)), "worse"),
        (champion(gain=gain(-2, -3, -1), began_holding_out=True), "some are now held out"),
        ({"baselines": replace(UNSCORED, may_be_good=True)}, "drawn at random"),
        ({"on_hold": True}, "textmill promote model 3"),
        (champion(gain=None), "Too few rows"),
        (champion(forgotten_classes=("spam",)), "never finds 'spam'"),
        (champion(gain=gain(-0.3, -0.5, -0.1)), "worse than the champion"),
        (champion(known_gain=gain(-2, -3, -1)), "worse than the champion"),
        (champion(known_gain=EVEN, new_gain=gain(-9, -14, -4)), "worse on the new rows"),
        (champion(gain=gain(-0.6, -2, 1)), "half a point"),
        (champion(gain=gain(0, -2.5, 2.5), new_rows=HARDER), "may be corrections"),
        (champion(gain=gain(-3, -4, -2), new_rows=HARDER, champion_misses=("x",)), "worse"),
        (champion(gain=gain(-0.2, -1, 1)) | earlier(-1.1), "below a recent champion"),
        (champion(changes=SAME, gain=gain(1, -0.1, 2)), "not clearly better"),
        # With no new rows, it is an old file and not a mended one.
        (earlier(0) | changed(ClassChange(600, removed=400), removed=400, added=0), "are gone"),
        *NEED_A_PERSON,
    ],
)
def test_a_refusal_gives_its_figures(differences, words):
    assert not verdict(differences).promoted
    assert words in verdict(differences).reason


@pytest.mark.parametrize("differences", [differences for differences, _ in NEED_A_PERSON])
def test_a_person_can_accept_a_change(differences):
    assert verdict(differences | {"job": job_of(accept_changes=True)}).promoted
