"""A store straight on PostgreSQL, with no other service."""

import uuid

import pytest

from tests.store.samples import train
from textmill.api import open_registry
from textmill.errors import InputError
from textmill.store import prune

pytestmark = pytest.mark.integration
ROOT = "MLFLOW_DEFAULT_ARTIFACT_ROOT"
TABLES = "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"


@pytest.fixture
def database(postgres, tmp_path, monkeypatch):
    name = f"store_{uuid.uuid4().hex}"
    postgres.sql("postgres", f"CREATE DATABASE {name}")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", postgres.url(name))
    monkeypatch.setenv("TEXTMILL_HOME", str(tmp_path / "home"))
    monkeypatch.delenv(ROOT, raising=False)
    return name


def test_reading_creates_no_tables(postgres, database):
    registry = open_registry()
    assert (registry.names(), registry.champion("spam")) == ([], None)
    assert not prune.plan(registry, None, keep_runs=0)
    assert postgres.sql(database, TABLES) == []


def test_an_older_database_is_not_migrated(postgres, database):
    postgres.sql(database, "CREATE TABLE experiments (name text)")
    with pytest.raises(InputError, match="mlflow db upgrade") as caught:
        open_registry().names()
    assert postgres.password not in str(caught.value)
    assert postgres.sql(database, TABLES) == [("experiments",)]


def test_files_are_saved_only_where_the_team_chose(database, tmp_path, monkeypatch):
    for root in ("", "relative/folder"):
        monkeypatch.setenv(ROOT, root)
        with pytest.raises(InputError, match=ROOT):
            train()
    monkeypatch.setenv(ROOT, str(tmp_path / "first"))
    train(promote=True)

    monkeypatch.setenv(ROOT, str(tmp_path / "second"))  # the experiment still names the first
    with pytest.raises(InputError, match="rename its experiment"):
        train()
    registry = open_registry()
    with registry.store.client() as client:
        client.rename_experiment(client.get_experiment_by_name("spam").experiment_id, "spam-old")
    assert registry.folder(train(promote=True)).is_relative_to(tmp_path / "second")
    assert registry.rollback("spam").number == 1
