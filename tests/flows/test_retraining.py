"""What one run takes from those before it, and what it tells people."""

import os
import shutil
import sqlite3
import subprocess
from contextlib import closing
from datetime import datetime

import optuna
import pytest
from optuna.storages.journal import JournalFileBackend, JournalStorage

import textmill
from tests.commands import prefect_url
from tests.corpus import corpus
from tests.flows.scheduled import JOB, ask, export
from tests.flows.with_accidents import COMMAND as WITH_ACCIDENTS
from tests.webhook import SECRET, webhook
from textmill.api import open_registry
from textmill.orchestration.launch import run_flow
from textmill.store.connection import Store

TIMED = {"trials": None, "budget": 3}  # a number of trials would make the run repeat exactly


@pytest.fixture
def hook(project, monkeypatch):
    (project / "job.yaml").write_text(JOB + "webhook: ${HOOK}\n")
    export(project, 400)
    with webhook() as server:
        monkeypatch.setenv("HOOK", server.url)
        yield server


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def last_study(store):
    journal = max(store.glob("studies/tickets/*.log"))
    storage = JournalStorage(JournalFileBackend(str(journal)))
    return optuna.load_study(study_name=journal.stem, storage=storage)


def test_each_kind_of_news_is_posted_once(hook, project):
    hostile = "<b>[x](y)</b>"
    rows = corpus(400).replace("billing", hostile)
    export(project, rows)
    assert textmill.train("job.yaml", max_age="1d").promoted
    assert [post["event"] for post in hook.posts] == ["promotion"]

    os.utime("tickets.csv", (0, 0))
    for max_age in ("1d", "1d", 0.001):
        result = textmill.train("job.yaml", max_age=max_age)
        assert result.version is None and "data has not changed since 1970" in result.notes[0]
    data, champion = hook.texts("stale")
    assert "The data" in data and "The champion, version 1" in champion

    for _ in range(2):
        assert not textmill.train("job.yaml", force=True).promoted
    assert len(hook.texts("refusal")) == 1

    export(project, rows[rows["label"] != hostile])  # a broken export
    try:
        reason = textmill.train("job.yaml").reason
    except textmill.InputError as error:
        reason = str(error)
    assert "--accept-changes" in reason and open_registry().champion("tickets").number == 1
    assert "&lt;b&gt;" in hook.posts[-1]["text"]
    pages = [each["data"] for each in ask(prefect_url(), "artifacts", sort="CREATED_DESC")]
    assert "&#60;b&#62;&#91;x&#93;" in pages[0] and hostile not in pages[0]


def test_drift_starts_a_training_and_never_promotes(hook, project):
    textmill.train("job.yaml")
    settings = {"drift.data": "seen.csv", "drift.retrain": True}
    export(project, corpus(400, seed=1), "seen.csv")
    assert not run_flow("drift", "job.yaml", settings).drifted

    export(project, corpus(400, ["hotels", "flights"]), "seen.csv")
    export(project, 600)
    assert run_flow("drift", "job.yaml", {"drift.data": "seen.csv"}).drifted
    assert len(open_registry().versions("tickets")) == 1
    assert run_flow("drift", "job.yaml", settings | {"min_score": 0.999}).drifted
    assert len(open_registry().versions("tickets")) == 2
    assert open_registry().champion("tickets").number == 1
    assert len(hook.texts("drift")) == 1


def test_a_killed_search_resumes(hook, project):
    (project / "accident").write_text("kill store.tracking.Run.log_trial")
    flags = ["--set", "trials=null", "--budget", str(TIMED["budget"])]
    assert subprocess.run([*WITH_ACCIDENTS, "train", "job.yaml", *flags]).returncode == -9
    killed = datetime.now()
    assert textmill.train("job.yaml", **TIMED).promoted
    trials = last_study(Store().home).trials
    assert trials[0].datetime_start < killed < trials[-1].datetime_start


def test_a_copied_store_trains_on_and_leaves_its_original_alone(hook, project, monkeypatch):
    textmill.train("job.yaml", **TIMED)
    shutil.copytree(project / "mlruns", project / "copy")
    before = contents(project / "mlruns")
    monkeypatch.setenv("TEXTMILL_HOME", str(project / "copy"))
    export(project, 1500)
    second = textmill.train("job.yaml", trials=None, budget=5)
    assert second.champion == 2 and contents(project / "mlruns") == before
    earlier, later = (last_study(project / store) for store in ("mlruns", "copy"))
    assert earlier.best_trial.user_attrs["settings"] in [
        trial.user_attrs.get("settings") for trial in later.trials
    ], "the search starts from the last one's best"
    shutil.rmtree(project / "mlruns")
    assert textmill.load("tickets/1").predict(["hello"])


def test_secrets_reach_neither_prefect_nor_mlflow(hook, project, monkeypatch):
    with closing(sqlite3.connect(f"{SECRET}.db")) as database:
        corpus(400).to_sql("tickets", database, index=False)
    monkeypatch.setenv("DATABASE", f"sqlite:///{SECRET}.db")
    settings = {"webhook": hook.url, "query": "SELECT * FROM tickets"}
    assert textmill.train("job.yaml", data="${DATABASE}", **settings).promoted
    with pytest.raises(textmill.InputError):
        textmill.train(
            "job.yaml", data=f"{hook.url.replace(SECRET, 'a.csv')}?key={SECRET}", query="x"
        )
    with pytest.raises(textmill.InputError):
        textmill.train("job.yaml", data=f"nosuchdb://me:{SECRET}@127.0.0.1/db", **settings)
    records = [ask(prefect_url(), kind) for kind in ("flow_runs", "task_runs", "artifacts")]
    records.append(ask(prefect_url(), "logs", sort="TIMESTAMP_DESC"))
    assert "nosuchdb://me:***@" in str(records)
    assert SECRET not in str([records, hook.posts])
    assert not [
        path for path, held in contents(project / "mlruns").items() if SECRET.encode() in held
    ]
