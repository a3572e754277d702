import numpy as np
import pandas as pd
import pytest

from tests.neural.tiny import tiny_encoder
from tests.training.searching import dataset_of, job_of, tune
from textmill import parts
from textmill.models.model import Model
from textmill.neural.encoder import Encoder
from textmill.training.defaults import has_titles

TOPICS = ["refund", "delivery", "password"]
COLUMNS = ["subject", "body"]


@pytest.fixture(autouse=True)
def _private_folders(tmp_path, monkeypatch):
    monkeypatch.setenv("TEXTMILL_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("TEXTMILL_CACHE", str(tmp_path / "cache"))


def tickets(rows, words=90):
    """The subject names the class, and the body mentions every class at random."""
    random = np.random.default_rng(0)
    labels = random.choice(TOPICS, rows)
    bodies = [" ".join(random.choice([*TOPICS, "please", "today"], words)) for _ in labels]
    subjects = [f"Ticket {row} on {label}" for row, label in enumerate(labels)]
    return pd.DataFrame({"subject": subjects, "body": bodies, "label": labels})


def test_a_long_body_does_not_drown_its_title(tmp_path):
    rows, job = tickets(240), {"text": COLUMNS, "trials": 1, "metric": "accuracy"}
    search = {"chars": None, "words": "1"}
    joined, _ = tune(rows, **job, search=search | {"title": False})
    apart, _ = tune(rows, **job, search=search)
    assert apart.chosen.validation_score > 0.95 > 0.7 > joined.chosen.validation_score

    parts.save(apart.chosen.model, tmp_path / "saved")
    model = parts.load(Model, tmp_path / "saved")
    new = [{"subject": "On delivery", "body": "refund password refund please"}]
    (answer,) = model.answers(model.inputs.batch(new), explain=True)
    assert (answer["label"], answer["explanation"][0]["term"]) == ("delivery", "delivery")


@pytest.mark.parametrize(
    ("columns", "expected"), [(COLUMNS, True), (COLUMNS[::-1], False), (["subject"], False)]
)
def test_only_a_short_first_column_is_a_title(columns, expected):
    assert has_titles(dataset_of(tickets(20), job_of(text=columns, label="label"))) == expected


@pytest.mark.parametrize(
    ("columns", "words", "windows"), [(COLUMNS, 90, 1), (["body"], 90, 2), (COLUMNS, 20, 8)]
)
def test_the_encoder_reads_fewer_windows_of_long_texts(tmp_path, columns, words, windows):
    job = {"preset": "balanced", "trials": 2, "encoder": tiny_encoder(tmp_path / "encoder")}
    tuned, _ = tune(tickets(60, words), text=columns, label="label", **job)
    found = [part for each in tuned.contenders for part in parts.walk(each.model)]
    assert {part.max_windows for part in found if isinstance(part, Encoder)} == {windows}
