"""Real trainings on the exports that can fool a gate."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import textmill
from tests.commands import run
from tests.corpus import TOPICS, corpus
from textmill.api import open_registry

pytestmark = pytest.mark.usefixtures("project")
ROWS = corpus(3000, vocabulary=400)
WEAK = {"k": 250, "chars": [None]}


def train(*frames, **settings):
    rows = pd.concat(frames, ignore_index=True)
    return textmill.train(rows, **{"name": "topics", "preset": "fast", "trials": 1} | settings)


def mistakes(rows):
    return rows[textmill.load("topics").predict(rows) != rows.label]


def stored_answers():
    return open_registry().folder(open_registry().resolve("topics")) / "answers"


def test_corrections_cannot_flatter_a_ruined_model():
    train(ROWS[:1000], test=corpus(300, seed=1, vocabulary=400))
    corrections = mistakes(ROWS[1000:])
    for accepted in (False, True):
        result = train(ROWS[:1000], corrections, search=WEAK, accept_changes=accepted)
        assert not result.promoted
        assert "gets 100% of the new rows wrong" in result.reason
    shutil.rmtree(stored_answers())  # as a champion of release 0.3.0 has none
    result = train(ROWS[:1000], corrections, search=WEAK, force=True)
    assert not result.promoted
    assert "far below its own record" in result.reason
    assert train(ROWS[:2000]).promoted


def test_corrections_that_were_learned_stay_out_of_later_comparisons():
    train(ROWS[:1500])
    corrections = mistakes(ROWS[1500:])
    assert "may be corrections" in train(ROWS[:1500], corrections).reason
    assert run("promote", "topics", 2).status == 0
    result = train(ROWS[:1500], corrections, force=True)
    assert "on 1,500 texts" in result.reason


def test_a_real_change_makes_a_new_champion():
    train(ROWS[:1000])
    other_words = corpus(900, ["cards", "parcels", "repairs"], vocabulary=60)
    filed = other_words.replace(dict(zip(["cards", "parcels", "repairs"], TOPICS, strict=True)))
    assert train(ROWS[:1000], filed).promoted
    assert train(ROWS[:1000], filed, corpus(200, ["hotels"], vocabulary=60)).promoted


@pytest.mark.parametrize("edit", ["[BILLING] {}".format, "{} -- archive".format, lambda _: "[x]"])
def test_a_class_whose_texts_were_all_edited_needs_a_person(edit):
    rows = corpus(900, [*TOPICS, "cards", "parcels", "repairs"], vocabulary=30)
    train(rows[:800])
    result = train(rows.assign(text=rows.text.mask(rows.label == "billing", rows.text.map(edit))))
    assert not result.promoted
    assert "100% of the known texts of 'billing' are gone" in result.reason


def test_near_copies_cannot_inflate_a_score():
    train(ROWS[:600])
    result = train(ROWS[:600], ROWS[:600].assign(text=ROWS.text + " #1"))
    assert not result.promoted
    assert "near copy" in result.reason


def test_the_first_clean_export_after_a_bad_one_needs_no_person():
    typo = ROWS[:600].copy()
    typo.loc[5, "label"] = "billin"
    assert train(typo, typo, typo).promoted
    assert train(ROWS[:900]).promoted
    junk = pd.DataFrame({"text": [f"auto reply {n}" for n in range(500)], "label": "billing"})
    assert train(ROWS[:1400], junk).promoted
    assert not train(ROWS[:900], force=True).promoted, "an old file is not a mended one"
    assert train(ROWS[:2000]).promoted


def test_a_new_floor_replaces_a_champion_that_misses_it():
    train(ROWS[:1500])
    result = train(ROWS[:1500], min_precision={"billing": 0.95})
    assert result.promoted
    assert "the champion does not: the precision of 'billing'" in result.reason
    assert not train(ROWS[:1500], min_precision={"billing": 0.95}, force=True).promoted


def test_adding_or_removing_an_option_to_withhold_makes_a_new_champion():
    train(ROWS[:1500])
    for options in ({"min_precision": 0.95}, {"reject_unfamiliar": 0.05}, {}):
        result = train(ROWS[:1500], **options)
        assert result.promoted, result.reason


def test_models_with_one_precision_floor_are_compared_by_the_share_that_they_answer():
    train(ROWS[:1200], min_precision=0.9)
    result = train(ROWS, min_precision=0.9)
    assert result.promoted
    assert re.search(r"share of texts that it answers .* by \+\d\d", result.reason)


def test_a_challenger_that_is_better_overall_but_worse_on_a_slice_is_refused():
    topics = {"konto": "billing", "paket": "delivery"}
    german = corpus(500, list(topics), vocabulary=40).replace(topics).assign(language="de")
    english = ROWS.assign(language="en")
    train(english[:800], german[:150], slices="language")
    noise = german[150:].assign(label=german.label[150:].to_numpy()[::-1])
    result = train(english, german[:150], noise, slices="language")
    assert not result.promoted
    assert "clearly worse where language = 'de'" in result.reason


def test_a_renamed_class_is_no_gain():
    train(ROWS[:900])
    result = train(ROWS[:900], class_names={"billing": "zebra"})
    assert result.promoted
    assert "'billing' is now 'zebra'" in result.reason
    assert abs(run("models", "topics", "--json").json[-1]["gain"]) < 0.02


def test_a_score_is_given_once_and_never_beside_one_from_other_rows():
    first = train(ROWS[:600], test=ROWS[2500:][lambda rows: rows.label != "returns"])
    assert "macro_f1" not in first.reason
    assert f"{first.score:.1%}" in run("models", "topics").out
    assert "macro_f1" not in train(ROWS[:1200]).reason
    listed = run("models", "topics").out
    assert "macro_f1" not in listed
    assert re.search(r"topics/2 .* \+\d+\.\d\d points", listed)


KILLED_AFTER = """
import os, sys
from textmill.cli import main
from textmill.store.registry import Registry
name = sys.argv.pop(1)
method = getattr(Registry, name)
setattr(Registry, name, lambda *a, **k: (method(*a, **k), os.kill(os.getpid(), 9)))
main()
"""


@pytest.mark.parametrize(("method", "promoted"), [("promote", True), ("annotate", False)])
def test_a_run_that_is_killed_while_promoting_leaves_a_true_record(method, promoted):
    ROWS[:500].to_csv("topics.csv", index=False)
    flags = ["topics.csv", "--preset", "fast", "--trials", "1"]
    command = [sys.executable, "-c", KILLED_AFTER, method, "train", *flags]
    assert subprocess.run(command).returncode == -9
    (listed,) = run("models", "topics", "--json").json
    assert listed["promoted"] == ("champion" in listed["aliases"]) == promoted
    assert ("first champion" if promoted else "was stopped") in listed["reason"]
    assert list(Path("mlruns").rglob("report.html"))

    again = run("train", *flags, "--json").json
    assert (again["version"], again["champion"]) == ((None, 1) if promoted else (2, 2))
    assert open_registry().resolve("topics/1").tags["promoted"] == str(promoted)
