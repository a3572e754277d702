"""A database that also holds the user's own MLflow work."""

import os
import shutil
import sqlite3
from contextlib import closing

import pytest

from tests.store.samples import snapshot, train
from textmill.api import open_registry
from textmill.errors import InputError
from textmill.store import prune
from textmill.store.tracking import close_orphans


def add_users_work(client, home):
    experiment = client.create_experiment("mine", (home / "artifacts" / "mine").as_uri())
    run = client.create_run(experiment).info
    client.create_registered_model("mine")
    client.create_model_version("mine", f"{run.artifact_uri}/model", run.run_id)
    client.create_logged_model(experiment)


def read_everything():
    registry = open_registry()
    for name in registry.names():
        registry.versions(name), registry.champion(name), registry.past_champions(name)
    return prune.plan(registry, None, keep_runs=0)


def sql(home, statement):
    with closing(sqlite3.connect(home / "mlflow.db")) as db, db:
        return db.execute(statement).fetchall()


def test_reading_changes_no_byte(client, home):
    add_users_work(client, home)
    before = snapshot(home)
    assert not read_everything()
    assert snapshot(home) == before


def test_in_a_copy_only_a_training_writes_and_only_to_textmills_rows(client, home, tmp_path):
    add_users_work(client, home)
    first = train(trials=1)
    train(promote=True)
    experiment = client.get_run(first.run_id).info.experiment_id
    nested = {"mlflow.parentRunId": first.run_id, "mlflow.source.name": "notebook"}
    client.create_run(experiment, tags=nested, run_name="mine")
    original, copy = snapshot(home), shutil.copytree(home, tmp_path / "copy")
    os.environ["TEXTMILL_HOME"] = str(copy)

    before = snapshot(copy)
    assert all(uri.startswith(copy.as_uri()) for uri in read_everything().models[0].files)
    registry = open_registry()
    assert registry.folder(registry.resolve("spam")).is_relative_to(copy)
    assert snapshot(copy) == before

    assert registry.folder(train()).is_relative_to(copy)
    assert close_orphans(registry.store, "spam") == []
    assert prune.apply(registry, read_everything()).bytes > 0
    assert snapshot(home) == original
    for rows in (
        "experiments WHERE name != 'spam'",
        f"runs WHERE name = 'mine' OR experiment_id != {experiment}",
        "model_versions WHERE name = 'mine'",
        "logged_models",
    ):
        assert sql(copy, f"SELECT * FROM {rows}") == sql(home, f"SELECT * FROM {rows}") != []


def test_an_older_database_is_not_migrated(client, home):
    add_users_work(client, home)
    sql(home, "DROP TABLE webhook_events")
    before = snapshot(home)
    for command in (train, read_everything):
        with pytest.raises(InputError, match="mlflow db upgrade"):
            command()
    assert snapshot(home) == before


def test_a_database_that_is_not_mlflows_gets_no_tables(no_store):
    no_store.mkdir()
    sql(no_store, "CREATE TABLE tickets (text)")
    with pytest.raises(InputError, match="not MLflow's"):
        train()
    assert sql(no_store, "SELECT name FROM sqlite_master") == [("tickets",)]
