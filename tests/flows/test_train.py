"""The training flow against real Prefect, MLflow, Optuna and Great Expectations."""

import re
import shutil

import mlflow
import numpy as np
import pandas as pd
import pytest

import textmill
from tests.commands import prefect_url, run
from tests.corpus import corpus
from tests.flows.scheduled import ask
from textmill.api import open_registry

pytestmark = pytest.mark.usefixtures("project")
UNSEEN = corpus(600, seed=99)


def train(frame, **settings):
    return textmill.train(frame, **{"name": "topics", "preset": "fast", "trials": 1} | settings)


def shuffled(frame, seed=0):
    return frame.assign(label=np.random.default_rng(seed).permutation(frame.label))


def accuracy(reference):
    return (textmill.load(reference).predict(UNSEEN) == UNSEEN.label).mean()


def test_a_run_is_logged_whole_and_loads_with_plain_mlflow(monkeypatch):
    frame = corpus(600)
    frame.loc[7, "text"] = ""
    result = train(frame, trials=4)
    assert (result.version, result.promoted, result.trials) == (1, True, 4)

    uri = open_registry().store.uri
    client = mlflow.MlflowClient(uri, uri)
    parent = client.get_run(result.run_id)
    children = client.search_runs(
        [parent.info.experiment_id], f"tags.mlflow.parentRunId = '{result.run_id}'"
    )
    assert len(children) == 4
    assert parent.data.metrics["macro_f1"] == result.score
    assert {"roc_auc", "recall/billing", "rows_set_aside"} <= parent.data.metrics.keys()
    assert "data_fingerprint" in parent.data.tags
    assert {
        "job.json",
        "report.html",
        "confusion-matrix.svg",
        "roc.svg",
        "precision-recall.svg",
        "score-against-k.svg",
        "validation",
    } <= {a.path for a in client.list_artifacts(result.run_id)}
    assert client.get_model_version("topics", "1").tags["reason"] == result.reason

    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    answers = mlflow.pyfunc.load_model("models:/topics@champion").predict(UNSEEN[["text"]][:5])
    assert pd.DataFrame(answers)["label"].tolist() == list(
        textmill.load("topics").predict(UNSEEN[:5])
    )
    last = ask(prefect_url(), "flow_runs", sort="START_TIME_DESC")[0]
    assert last["name"].startswith("topics: version 1 promoted")
    assert last["state_type"] == "COMPLETED"


def test_the_test_files_labels_change_nothing_in_the_model():
    results = [
        train(corpus(400), name=name, test=test, trials=8, seed=1)
        for name, test in (("true", UNSEEN), ("shuffled", shuffled(UNSEEN)))
    ]
    first, second = textmill.load("true/1"), textmill.load("shuffled/1")
    np.testing.assert_array_equal(first.predict_proba(UNSEEN), second.predict_proba(UNSEEN))
    np.testing.assert_array_equal(first.rule.offsets, second.rule.offsets)
    assert results[0].training_rows == 400
    assert results[0].score > results[1].score + 0.3


def test_growth_promotes_and_leaves_no_stale_champion():
    train(corpus(250))
    assert train(corpus(1500)).promoted
    results = [train(corpus(round(1500 * 1.02**step))) for step in range(1, 11)]
    assert sum(result.promoted for result in results) >= 6
    assert results[-1].champion >= results[-3].version
    assert accuracy("topics") >= accuracy(f"topics/{results[-1].version}") - 0.01


def test_unchanged_data_makes_no_version_and_a_forced_run_no_champion():
    first = train(corpus(500))
    again = train(corpus(500)[::-1])
    assert (again.version, again.promoted, again.score) == (None, False, first.score)
    forced = train(corpus(500), force=True)
    assert (forced.version, forced.promoted, forced.champion) == (2, False, 1)


@pytest.mark.parametrize("rows", [60, 400, 1500])
def test_shuffled_labels_never_make_a_first_champion(rows):
    result = train(shuffled(corpus(rows), seed=rows), trials=10)
    assert (result.version, result.promoted, result.champion) == (1, False, None)


def test_shuffled_or_swapped_labels_never_replace_a_champion():
    train(corpus(600))
    grown = corpus(900)
    assert not train(shuffled(grown), accept_changes=True).promoted
    swapped = grown.assign(label=grown.label.replace({"billing": "returns", "returns": "billing"}))
    refused = train(swapped)
    assert not refused.promoted
    assert "relabelled" in refused.reason
    assert train(swapped, accept_changes=True).promoted


def test_a_rollback_outlasts_the_next_run():
    train(corpus(300))
    assert train(corpus(900)).promoted
    assert run("rollback", "topics").status == 0
    held = train(corpus(1500))
    assert (held.promoted, held.champion) == (False, 1)
    assert run("promote", "topics", 1).status == 0
    assert train(corpus(1600)).promoted


def test_bad_data_stops_before_training_and_is_logged():
    frame = corpus(100)
    frame.loc[:30, "text"] = ""
    with pytest.raises(textmill.InputError, match="row 1, row 2, row 3"):
        train(frame)
    client = mlflow.MlflowClient(open_registry().store.uri)
    (failed,) = client.search_runs([client.get_experiment_by_name("topics").experiment_id])
    assert (failed.info.status, failed.data.metrics["rows_set_aside"]) == ("FAILED", 31)
    assert open_registry().versions("topics") == []


@pytest.mark.parametrize("labels", [[7, 10], [True, False]])
def test_python_labels_come_back_in_their_type(labels):
    frame = corpus(200, topics=("a", "b"), vocabulary=10)
    frame["label"] = frame.label.map(dict(zip("ab", labels, strict=True)))
    train(frame)
    predicted = textmill.load("topics").predict(frame)
    assert predicted.dtype == frame.label.dtype
    assert (predicted == frame.label).mean() > 0.9


def test_a_champion_is_not_scored_on_rows_that_it_learned_under_other_text_columns():
    frame = corpus(1500, vocabulary=600).assign(title="note")
    train(frame, text="text")
    result = train(frame, text=["title", "text"], accept_changes=True)
    gain = float(re.search(r"gain over version 1 is ([-+][\d.]+)", result.reason)[1])
    assert abs(gain) < 3, "the champion was flattered by rows that it had learned"


def test_a_test_file_that_was_learned_proves_nothing():
    noise = shuffled(corpus(400))
    result = train(noise, test=noise)
    assert not result.promoted
    assert "in cross-validation" in result.reason
    assert "400 held-out texts are in the training rows" in result.notes[-1]


def test_a_champion_whose_files_are_lost_can_be_replaced():
    train(corpus(300))
    shutil.rmtree(open_registry().folder(open_registry().resolve("topics")))
    assert "does not load" in train(corpus(400)).reason
    assert train(corpus(400), accept_changes=True).champion == 3
