"""Real trainings on stored labels, on few labels, and with promotion held back."""

import shutil

import pytest

import textmill
from tests.commands import run
from tests.corpus import TOPICS, corpus
from textmill.api import open_registry
from textmill.feedback.database import LabelStore
from textmill.feedback.records import NewLabel, Row
from textmill.promotion.waiting import waiting_challenger

pytestmark = pytest.mark.usefixtures("project")
ROWS = corpus(2000, vocabulary=60)


def train(frame, **settings):
    return textmill.train(frame, **{"name": "topics", "preset": "fast", "trials": 1} | settings)


def store(frame, origin="selected"):
    labels = [
        NewLabel(Row.of({"text": text}, ["text"]), (label,), origin)
        for text, label in zip(frame.text, frame.label, strict=True)
    ]
    LabelStore("topics").add(labels, "page")


def label_as_the_page_does(frame):
    store(frame[::5], "sampled")
    store(frame.drop(frame.index[::5]))


def test_an_unlabelled_file_and_stored_labels_make_champions_from_30_labels_up():
    texts = ROWS[["text"]][:400].assign(channel=["web", "mail"] * 200)
    label_as_the_page_does(ROWS[:30])
    first = train(texts)
    assert (first.promoted, first.stored_labels, first.scored_rows) == (True, 30, 6)
    assert "too few to show how good it is" in first.reason
    assert train(texts).version is None

    label_as_the_page_does(ROWS[30:300])
    second = train(texts)
    assert (second.promoted, second.training_rows, second.scored_rows) == (True, 300, 60)
    assert second.cross_validated
    assert second.low < second.score <= second.high


@pytest.mark.integration
def test_random_stored_labels_make_no_champion():
    label_as_the_page_does(ROWS[:500].assign(label=ROWS.label[500:1000].to_numpy()))
    assert "does not clearly beat the baselines" in train(ROWS[["text"]]).reason


@pytest.mark.integration
def test_corrections_bring_a_new_class_but_cannot_overturn_what_is_known():
    train(ROWS[:700])
    store(corpus(60, ["hotels"], vocabulary=20))
    assert train(ROWS[:700]).promoted
    assert "hotels" in textmill.load("topics").classes
    store(ROWS[700:].replace({"billing": "returns", "returns": "billing"}))
    assert "worse than the champion" in train(ROWS[:700]).reason


@pytest.mark.integration
def test_a_champion_with_no_stored_answers_is_compared_with_a_cross_validated_challenger():
    rows = corpus(900, vocabulary=400)
    train(rows[:500], split={"share": 0.2})
    shutil.rmtree(open_registry().folder(open_registry().resolve("topics")) / "answers")
    assert "worse" in train(rows[:520], search={"k": 100, "chars": [None]}).reason
    better = train(rows)
    assert (better.promoted, better.cross_validated) == (True, True)


@pytest.mark.integration
def test_a_challenger_that_passes_can_be_left_waiting():
    train(ROWS[:100])
    waiting = train(ROWS[:400], no_promote=True)
    assert (waiting.promoted, waiting.waiting, waiting.champion) == (False, True, 1)
    assert "textmill promote topics 2" in waiting.reason
    assert not train(ROWS[:20], no_promote=True).waiting
    assert waiting_challenger(open_registry(), "topics").number == 2
    assert run("promote", "topics", 2).status == 0
    assert waiting_challenger(open_registry(), "topics") is None


def test_class_names_alone_make_a_version_that_only_a_test_file_can_promote(project):
    meanings = {topic: " ".join(ROWS.text[ROWS.label == topic][:20]) for topic in TOPICS}
    (project / "classes.txt").write_text("".join(f"{k}: {v}\n" for k, v in meanings.items()))
    (project / "texts.txt").write_text("\n".join(ROWS.text[100:400]))
    first = train("texts.txt", classes="classes.txt")
    assert (first.version, first.promoted, first.score) == (1, False, None)
    assert textmill.load("topics/1").classes == list(TOPICS)
    tested = train("texts.txt", test=ROWS[300:500])  # the classes are remembered
    assert (tested.promoted, tested.held_out_rows, tested.unlabelled_rows) == (True, 200, 200)
