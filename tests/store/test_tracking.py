import json
import time

import mlflow
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from mlflow.utils.validation import _validate_metric_name

from tests.store.samples import python
from textmill.api import open_registry
from textmill.monitoring.redaction import RedactedError
from textmill.store import liveness
from textmill.store.connection import local_path
from textmill.store.locks import training_lock
from textmill.store.text import as_key
from textmill.store.tracking import close_orphans, start_run


@settings(derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.sets(st.text("a./?_ é\n:", max_size=6) | st.text(min_size=240), max_size=8))
def test_any_label_makes_a_key_of_its_own(labels):
    keys = {as_key(f"recall/{label}") for label in labels}
    assert len(keys) == len(labels)
    for key in keys:
        _validate_metric_name(key)


def test_a_run_holds_what_was_logged(client):
    many = {f"f1/label {number}?": number for number in range(1100)}
    with start_run(open_registry().store, "spam", "first", {"data": "a.csv"}) as run:
        assert mlflow.active_run() is None
        run.log_params({f"p{number}": number for number in range(120)} | {"long": "x" * 9000})
        run.log_metrics(many | {"auc": float("nan")})
        run.log_json({"matrix": np.eye(2), "label": "é"}, "reports/a.json")
        run.rename("v1")
        run.log_trial("t", {"c": 1}, {"f1": 0.5}, {"loss": [3, 2]}, {}, 1000.0, 2.5, True)

    logged = client.get_run(run.id)
    assert (logged.info.status, logged.info.run_name) == ("FINISHED", "v1")
    assert (len(logged.data.params), len(logged.data.metrics)) == (121, 1100)
    report = local_path(logged.info.artifact_uri) / "reports" / "a.json"
    assert json.loads(report.read_bytes()) == {"matrix": [[1, 0], [0, 1]], "label": "é"}
    [trial] = client.search_runs([run.experiment_id], f"tags.mlflow.parentRunId = '{run.id}'")
    assert (trial.info.status, trial.info.end_time) == ("FAILED", 1_002_500)
    assert [m.value for m in client.get_metric_history(trial.info.run_id, "loss")] == [3, 2]


@pytest.mark.parametrize(("error", "status"), [(OSError, "FAILED"), (KeyboardInterrupt, "KILLED")])
def test_how_a_run_ends_sets_its_status(client, error, status):
    with pytest.raises(error), start_run(open_registry().store, "spam", "run", {}) as run:
        raise error
    assert client.get_run(run.id).info.status == status


def test_an_experiment_deleted_in_the_ui_comes_back(client):
    with start_run(open_registry().store, "spam", "first", {}) as first:
        pass
    client.delete_experiment(first.experiment_id)
    with start_run(open_registry().store, "spam", "second", {}) as second:
        assert second.experiment_id == first.experiment_id


def test_a_killed_process_frees_its_lock_and_its_run_is_closed(client):
    process = python(
        "from textmill.store.locks import training_lock\n"
        "store = open_registry().store\n"
        "with training_lock('spam', print), start_run(store, 'spam', 'run', {}) as run:\n"
        "    print(run.id, flush=True); time.sleep(300)"
    )
    try:
        run_id = process.stdout.readline().strip()
        experiment = client.get_run(run_id).info.experiment_id
        trial = client.create_run(experiment, tags={"mlflow.parentRunId": run_id}).info.run_id
        assert close_orphans(open_registry().store, "spam") == []
        with training_lock("spam", on_wait=process.kill):
            process.wait(10)
            assert set(close_orphans(open_registry().store, "spam")) == {run_id, trial}
    finally:
        process.kill()
        process.communicate()
    assert client.get_run(run_id).info.status == "KILLED"


def test_another_machines_run_is_closed_only_after_a_long_silence(client):
    experiment = client.create_experiment("spam")

    def elsewhere(silence):
        beat = str(int(time.time() - silence))
        tags = {liveness.PROCESS_TAG: "other 999999 1.0", liveness.HEARTBEAT_TAG: beat}
        return client.create_run(experiment, tags=tags).info.run_id

    client.create_run(experiment)  # the user's own
    elsewhere(120)
    silent = elsewhere(2 * liveness.SILENCE_SECONDS)
    assert close_orphans(open_registry().store, "spam") == [silent]


def test_a_live_run_keeps_beating(client, monkeypatch):
    monkeypatch.setattr(liveness, "HEARTBEAT_SECONDS", 0.05)
    with start_run(open_registry().store, "spam", "run", {}) as run:
        client.set_tag(run.id, liveness.HEARTBEAT_TAG, "0")
        deadline = time.monotonic() + 30
        while client.get_run(run.id).data.tags[liveness.HEARTBEAT_TAG] == "0":
            assert time.monotonic() < deadline
            time.sleep(0.05)


def test_a_failed_run_says_why_without_any_password(home, client):
    error = RedactedError("The step failed.", OSError("no postgresql://me:secret@host/db"))
    with pytest.raises(RedactedError), start_run(open_registry().store, "spam", "go", {}) as run:
        raise error
    stored, reason = client.get_run(run.id), "OSError: no postgresql://me:***@host/db"
    assert (stored.info.run_name, stored.data.tags["error"]) == (f"failed: {reason}", reason)
    assert stored.data.tags["mlflow.note.content"].startswith("OSError")
