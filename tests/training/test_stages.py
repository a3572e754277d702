"""The default preset, with a tiny encoder that counts letters."""

import random
import time

import numpy as np
import pandas as pd
import pytest

from tests.training.searching import dataset_of, job_of, tune
from textmill import parts
from textmill.data.split import split
from textmill.models.latency import first_stage, slowest_path
from textmill.models.model import Model
from textmill.models.pipeline import Pipeline
from textmill.neural import hub
from textmill.neural.encoder import Encoder
from textmill.tasks import tuning
from textmill.training import selection
from textmill.training.presets import run_search
from textmill.training.records import ValidatedModel
from textmill.training.state import Listener, SearchState

pytestmark = pytest.mark.usefixtures("server")

# With no character n-grams, only the encoder can tell anything from a word that it has not seen.
JOB = {"preset": "balanced", "trials": 4, "metric": "accuracy", "search": {"chars": None}}


def mixed(rows, seed=0):
    """Most texts have a telling word. The others are one new word, spelt with telling letters."""
    pick, records = random.Random(seed), []
    for _ in range(rows):
        label, letters = pick.choice([("low", "abcd"), ("high", "wxyz")])
        is_easy = pick.random() < 0.75
        word = "".join(pick.choices("klmnopq" if is_easy else letters, k=12))
        records.append((f"{label} {word}" if is_easy else word, label))
    return pd.DataFrame(records, columns=["text", "label"])


@pytest.fixture
def encoded(monkeypatch):
    """The texts that reach an encoder."""
    texts, extract = [], Encoder.extract
    monkeypatch.setattr(
        Encoder, "extract", lambda self, batch: texts.extend(batch.texts) or extract(self, batch)
    )
    return texts


def test_only_hard_texts_reach_the_encoder_of_a_saved_model(tmp_path, encoded):
    tuned, _ = tune(mixed(2_000), **JOB)
    assert "in stages" in tuned.description and tuned.chosen.name == "encoder"
    assert tuned.out_of_fold.score("accuracy") == tuned.chosen.validation_score
    parts.save(tuned.chosen.model, tmp_path / "saved")
    model, unseen = parts.load(Model, tmp_path / "saved"), mixed(300, seed=1)

    encoded.clear()
    together = model.predict_proba(unseen)
    assert 0 < len(set(encoded)) < 100
    assert (model.predict(unseen) == unseen["label"]).mean() > 0.97
    assert (first_stage(model).predict(unseen) == unseen["label"]).mean() < 0.93
    alone = [model.predict_proba([text])[0] for text in unseen["text"]]
    np.testing.assert_allclose(alone, together, atol=1e-5)

    encoded.clear()
    (answer,) = model.answers(model.inputs.batch(["low mmm"]), explain=True)
    assert answer["explanation"][0]["term"] == "low" and not encoded
    slowest_path(model).predict(["low mmm"])
    assert encoded


def test_a_model_that_rejects_notices_a_foreign_text_with_a_telling_word():
    tuned, _ = tune(mixed(1_000), **JOB, reject_unfamiliar=0.05)
    model, unseen = tuned.chosen.model, mixed(200, seed=1)
    assert "n-grams answer" not in tuned.description
    assert (model.predict(unseen) == unseen["label"]).mean() > 0.85
    assert model.predict(["low " + "efgh" * 10]).tolist() == [None]


def test_a_middle_encoder_that_cannot_be_had_is_noted_and_tried_again(server):
    server.refusal = lambda request: hub.ENGLISH in request.path and 403
    tuned, _ = tune(mixed(1_000), **JOB)
    assert "Going on without the small encoder" in tuned.notes[0]
    assert tuned.unreachable == {"encoder": hub.ENGLISH}
    assert len(tuned.chosen.model.scorer.stages) == 2


def test_a_latency_limit_holds_for_the_slowest_path(monkeypatch):
    extract = Encoder.extract
    monkeypatch.setattr(Encoder, "extract", lambda *given: time.sleep(0.01) or extract(*given))
    tuned, _ = tune(mixed(1_000), max_latency_ms=1_000, **JOB)
    assert "in stages" in tuned.description and tuned.chosen.latency_ms >= 10


@pytest.mark.parametrize(
    ("mended", "rejected", "winner"),
    [(42, 0, "sparse"), (70, 0, "encoder"), (38, 0.05, "encoder"), (10, 0.05, "sparse")],
)
def test_an_encoder_must_gain_beyond_noise_or_serve_familiarity(mended, rejected, winner):
    job = job_of(**JOB, reject_unfamiliar=rejected)
    state = SearchState(job, split(dataset_of(mixed(600)), None, job), "", None, Listener())
    state.encoder = hub.open_encoder(hub.ENGLISH)
    right, rows = state.split.train.targets.astype(float), np.arange(len(state.split.train))

    def model(name, blocks, wrong):
        scores = np.where(np.isin(rows, wrong)[:, None], 1 - right, right)
        return ValidatedModel(name, "", {}, Pipeline(None, blocks, None), rows, scores)

    state.models = [
        model("sparse", [], range(80)),
        model("encoder", [state.encoder], range(mended, 120)),  # with 40 errors of its own
    ]
    assert state.models[selection._winner(state, [0, 0])].name == winner
    assert bool(state.notes) == (winner == "sparse" and not rejected)


def test_ctrl_c_during_the_download_leaves_the_sparse_model(monkeypatch):
    def interrupt(*arguments, **options):
        raise KeyboardInterrupt

    monkeypatch.setattr("huggingface_hub.hf_hub_download", interrupt)
    tuned, _ = tune(mixed(200), **JOB)
    assert tuned.interrupted and tuned.chosen.name == "sparse"


def test_the_time_for_a_test_file_is_given_before_the_rows_are_encoded():
    job, events = job_of(test=["test.csv"], **JOB), []
    rows = split(dataset_of(mixed(200)), dataset_of(mixed(50, seed=1)), job)
    run_search(job, rows, listener=Listener(on_status=events.append, on_note=events.append))
    first = next(each for each in events if each.startswith(("Scoring", "Encoding")))
    assert first.startswith("Scoring the 50 test rows will add about")


def test_progress_is_printed_without_a_terminal(monkeypatch):
    lines = []
    monkeypatch.setattr(tuning, "_LINE_SECONDS", 0.01)
    monkeypatch.setattr(tuning, "tell", lines.append)
    job = job_of(**JOB)
    with tuning._progress(job) as progress:
        listener = Listener(progress.on_status, progress.on_trial)
        tuned = run_search(job, split(dataset_of(mixed(200)), None, job), listener=listener)
        printed = len(lines)
        while len(lines) < printed + 2:
            time.sleep(0.01)
    best = max(trial.score or 0 for trial in tuned.trials)
    assert lines[-1].endswith(f" s: Choosing the model. Trial 4 of 4, best accuracy {best:.1%}.")
