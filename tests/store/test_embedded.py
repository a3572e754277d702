import os
import shutil
import sqlite3
import subprocess
from contextlib import closing

import mlflow
import pytest

from tests.store.samples import python, snapshot, train
from textmill.api import open_registry
from textmill.errors import TextmillError
from textmill.store import prune


def test_a_moved_store_works_through_plain_mlflow_too(home, tmp_path):
    version = train(promote=True)
    os.environ["TEXTMILL_HOME"] = str(home.rename(tmp_path / "moved 50%"))

    uri = open_registry().store.uri
    client = mlflow.MlflowClient(uri, uri)
    model = mlflow.pyfunc.load_model(client.get_model_version_download_uri("spam", "1"))
    assert model.predict(["hi"])[0]["label"] == "short"
    assert "moved" in client.get_run(version.run_id).info.artifact_uri
    assert train(promote=True).number == 2
    assert not home.exists()


def test_a_store_restored_under_a_running_process_is_the_one_used(home, tmp_path):
    train()
    backup = shutil.copytree(home, tmp_path / "backup")
    train()
    shutil.rmtree(home)
    backup.rename(home)
    assert train().number == 2


def test_a_copy_leaves_its_original_alone(home, tmp_path):
    train(), train(promote=True)
    before = snapshot(home)
    copy = shutil.copytree(home, tmp_path / "copy")
    os.environ["TEXTMILL_HOME"] = str(copy)

    train(promote=True)
    assert prune.apply(open_registry(), prune.plan(open_registry(), "spam", 0)).bytes > 0
    assert open_registry().folder(open_registry().rollback("spam")).is_relative_to(copy)
    assert snapshot(home) == before


def test_a_copy_that_cannot_be_written_is_read_from_its_own_files(home, tmp_path):
    train(promote=True)
    copy = home.rename(tmp_path / "frozen")
    with (copy / "mlflow.db").open("rb+") as file:  # unlike permissions, this stops root too
        file.seek(18)  # SQLite only reads a file whose write version it does not know
        file.write(b"\x03")
    before = snapshot(copy)
    os.environ["TEXTMILL_HOME"] = str(copy)

    registry = open_registry()
    assert registry.load(registry.resolve("spam")).predict(["hi"]).tolist() == ["short"]
    assert snapshot(copy) == before
    with pytest.raises(TextmillError, match="readonly"):
        train()


def test_loading_imports_neither_mlflow_nor_pandas(home):
    train(promote=True)
    process = python(
        "registry = open_registry(); registry.load(registry.resolve('spam'))\n"
        "print(sorted({'mlflow', 'pandas', 'sqlalchemy'} & set(sys.modules)))"
    )
    assert process.communicate()[0] == "[]\n"


def test_two_first_trainings_after_a_killed_creation_leave_one_champion(no_store):
    no_store.mkdir()
    with closing(sqlite3.connect(no_store / "mlflow.db.draft")) as half_made:
        half_made.execute("CREATE TABLE experiments (name)")
    assert open_registry().names() == []

    both = [python("train(promote=True)", stderr=subprocess.STDOUT) for _ in range(2)]
    assert [(each.communicate()[0], each.returncode) for each in both] == [("", 0)] * 2
    registry = open_registry()
    champion, [earlier] = registry.champion("spam"), registry.past_champions("spam")
    assert {champion.number, earlier.number} == {1, 2}
    assert registry.resolve("spam@challenger").number == 2
    assert registry.load(champion).classes == ["short", "long"]


def test_a_sqlite_tracking_uri_names_the_store(home, tmp_path):
    train()
    os.environ.update(
        MLFLOW_TRACKING_URI=open_registry().store.uri, TEXTMILL_HOME=str(tmp_path / "x")
    )
    assert open_registry().folder(train()).is_relative_to(home)


def test_a_damaged_database_is_named(no_store):
    no_store.mkdir()
    (no_store / "mlflow.db").write_text("not a database" * 100)
    with pytest.raises(TextmillError, match=r"mlflow\.db cannot be used"):
        open_registry().names()
