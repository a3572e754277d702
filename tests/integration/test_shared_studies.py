"""What a search writes to PostgreSQL: Optuna's study, and its trials in MLflow."""

import threading
import time

import pytest

from textmill.api import open_registry
from textmill.config.job import Job
from textmill.errors import InputError, UnavailableError
from textmill.store.tracking import start_run
from textmill.tasks.tuning import child_runs
from textmill.training import studies
from textmill.training.records import TrialRecord

pytestmark = pytest.mark.integration


def open_study(name):
    return studies.open_study(name, "sparse", "same data", 0, learn_from_last=True)


def run_trial(study, objective):
    trial = study.ask()
    trial.set_user_attr(studies.SETTINGS, {"C": trial.suggest_float("C", objective, objective)})
    study.tell(trial, objective)


def test_a_search_outlives_a_restart_and_another_machine_resumes_it(team, member):
    study, _ = open_study(member)
    run_trial(study, 0.5)
    team.postgres.stop()
    restart = threading.Timer(0.3, team.postgres.start)
    restart.start()
    try:
        run_trial(study, 0.7)
    finally:
        restart.join()
    for _ in range(2):
        resumed, hints = open_study(member)
        assert [trial.value for trial in resumed.trials] == [0.5, 0.7]
        assert hints == [{"C": 0.7}, {"C": 0.5}]


def test_a_trial_that_ends_while_the_store_is_down_is_logged_later(team, member, monkeypatch):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    record = TrialRecord(1, "sparse", "complete", {"model": "svm"}, 0.5, 0.5, time.time(), 1)
    with (
        start_run(open_registry().store, member, "run", {}) as run,
        child_runs(run, Job(name=member, data="a")) as log,
    ):
        team.postgres.stop()
        try:
            log(record)
            time.sleep(1)
        finally:
            team.postgres.start()
    children = "SELECT status FROM runs JOIN tags USING (run_uuid) WHERE value = %s"
    assert team.postgres.sql("mlflow", children, run.id) == [("FINISHED",)]


def test_faults_name_the_database_and_not_its_password(team, member, monkeypatch):
    monkeypatch.setattr(studies, "RETRY_PAUSES", [0])
    postgres, (study, _) = team.postgres, open_study(member)
    postgres.stop()
    try:
        with pytest.raises(
            UnavailableError, match=rf"team:\*\*\*@127.0.0.1:{postgres.port}/optuna"
        ):
            run_trial(study, 0.5)
    finally:
        postgres.start()

    monkeypatch.setenv("TEXTMILL_STUDY_URL", postgres.url("optuna").replace("team:", "team:x"))
    with pytest.raises(UnavailableError, match="password authentication failed") as caught:
        open_study(member)
    assert postgres.password not in str(caught.value)

    monkeypatch.setenv("TEXTMILL_STUDY_URL", postgres.url("mlflow"))
    with pytest.raises(InputError, match="a database of its own"):
        open_study(member)
