from dataclasses import replace

import pytest

from tests.training.searching import job_of
from textmill.data.findings import Check
from textmill.data.lineage import Changes
from textmill.evaluation.metrics import ClassScore
from textmill.promotion.evidence import Rivalry, Skill
from textmill.promotion.gate import Case, decide
from textmill.promotion.verdict import Comparison

GROWN = Changes(True, 1000, 50, 0, 0, {"spam": 0.0}, [], [], [])
SAME = replace(GROWN, changed=False, added=0)
SKILL = Skill(0.9, 0.4, 0.5, True, "300 held-out rows", [ClassScore("spam", 100, 100, 85)])


def gain(points, low, high):
    return Comparison(1, 300, 0.9, 0.9 + points / 100, points / 100, low / 100, high / 100)


def rival(**differences):
    return {
        "rivalry": replace(
            Rivalry(1, GROWN, True, 300, gain(0, -1, 1), (), 0.2, 0.2), **differences
        )
    }


def changed(**differences):
    return rival(changes=replace(GROWN, **differences))


def verdict(differences):
    case = Case(job_of(), 2, True, 0.2, SKILL, [], False, rival()["rivalry"], [])
    return decide(replace(case, **differences))


NEED_A_PERSON = [
    (changed(relabelled_shares={"spam": 0.06}), "6% of the known rows of 'spam'"),
    (changed(lost_classes=["spam"]), "'spam' is gone"),
    (changed(removed=400), "400 of 1,000 rows are gone"),
    (changed(new_columns=["size"]), "'size' is new"),
    (rival(latency_ms=1.5), "1.5 ms"),
    (rival(comparable=False, comparison=None), "cannot be scored"),
    ({"checks": [Check("Texts are as long", False, "0.2", "ask")]}, "Texts are as long"),
]


@pytest.mark.parametrize(
    "differences",
    [
        {"rivalry": None},
        rival(comparison=gain(-0.4, -1.5, 0.7)),
        rival(changes=SAME, comparison=gain(2, 0.1, 4)),
        rival(latency_ms=0.9),
        changed(new_classes=["promotion"]),
    ],
)
def test_a_good_model_is_promoted(differences):
    assert verdict(differences).promoted


@pytest.mark.parametrize(
    ("differences", "words"),
    [
        ({"reloads": False}, "saved files"),
        ({"skill": replace(SKILL, is_clear=False)}, "50.0% for guessing"),
        ({"job": job_of(min_precision={"spam": 0.9})}, "precision of 'spam' is 85.0%"),
        ({"job": job_of(min_score=0.95)}, "min_score"),
        ({"job": job_of(max_latency_ms=0.1)}, "0.20 ms"),
        ({"on_hold": True}, "textmill promote model 2"),
        (rival(comparison=None, fresh_rows=49), "Only 49"),
        (rival(lost_classes=("spam",)), "never finds 'spam'"),
        (rival(comparison=gain(-0.3, -0.5, -0.1)), "worse than the champion"),
        (rival(comparison=gain(-0.6, -2, 1)), "half a point"),
        ({"earlier": [gain(-0.6, -2, 1)]}, "half a point"),
        (rival(changes=SAME, comparison=gain(1, -0.1, 2)), "not clearly better"),
        *NEED_A_PERSON,
    ],
)
def test_a_refusal_gives_its_figures(differences, words):
    assert not verdict(differences).promoted
    assert words in verdict(differences).reason


@pytest.mark.parametrize("differences", [differences for differences, _ in NEED_A_PERSON])
def test_a_person_can_accept_a_change(differences):
    assert verdict(differences | {"job": job_of(accept_changes=True)}).promoted
