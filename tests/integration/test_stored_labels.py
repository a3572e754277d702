"""Stored labels in PostgreSQL, and across `kill -9` of a busy server."""

import os
import signal
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count

import httpx
import psutil
import pytest

from tests.feedback.any_database import AnyDatabase, label, labels_by_id
from tests.models_by_hand import fit_model, sample
from tests.serving.running import eventually, register, running
from textmill.api import open_registry
from textmill.errors import UnavailableError
from textmill.feedback.database import LabelStore

pytestmark = pytest.mark.integration


@pytest.fixture
def database(postgres, tmp_path, monkeypatch):
    name = f"labels_{uuid.uuid4().hex}"
    postgres.sql("postgres", f"CREATE DATABASE {name}")
    monkeypatch.setenv("TEXTMILL_HOME", str(tmp_path / "home"))
    return name


@pytest.fixture
def stored(postgres, database, monkeypatch):
    monkeypatch.setenv("TEXTMILL_LABELS_URL", postgres.url(database))
    return LabelStore("tickets")


class TestPostgres(AnyDatabase):
    pass


def test_a_store_on_postgresql_holds_its_labels(postgres, database, monkeypatch, tmp_path):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", postgres.url(database))
    stored = LabelStore("tickets")
    assert stored.current() == []
    assert postgres.sql(database, "SELECT 1 FROM pg_tables WHERE schemaname = 'public'") == []
    stored.add([label("1", "card")], "file")
    assert postgres.sql(database, "SELECT id FROM textmill_labels") == [("1",)]
    assert not (tmp_path / "home").exists()


def test_a_deleted_text_is_not_in_the_tables_file(postgres, database, stored):
    def is_on_disk():
        postgres.sql(database, "CHECKPOINT")
        query = "SELECT pg_read_binary_file(pg_relation_filepath('textmill_label_rows'))"
        return b"private words" in bytes(postgres.sql(database, query)[0][0])

    stored.add([label("1", "a", text="private words"), label("2", "a")], "file")
    assert is_on_disk()
    stored.delete(["1"])
    assert not is_on_disk()


def test_a_database_that_is_down_is_named_without_its_password(postgres, stored):
    stored.add([label("1", "a")], "file")
    postgres.stop()
    try:
        with pytest.raises(UnavailableError) as error:
            stored.add([label("2", "a")], "file")
    finally:
        postgres.start()
    assert postgres.password not in str(error.value)
    assert labels_by_id(stored) == {"1": ("a",)}


@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
def test_no_acknowledged_label_is_lost_when_a_busy_server_is_killed(
    kind, request, tmp_path, monkeypatch
):
    monkeypatch.setenv("TEXTMILL_HOME", str(tmp_path / "home"))
    stored = request.getfixturevalue("stored") if kind == "postgresql" else LabelStore("tickets")
    registry, model = open_registry(), fit_model(*sample())
    register(registry, "tickets", model)
    acknowledged, numbers = {}, count()

    def client(url):
        """Predict and give feedback, on new connections so that either worker may get them."""
        closing = {"connection": "close"}
        with suppress(httpx.TransportError), httpx.Client(headers=closing, **options) as http:
            for number in numbers:
                text, right = f"text {number}", model.classes[number % len(model.classes)]
                answer = http.post(f"{url}/predict", json={"texts": [text]}).json()
                id = answer["predictions"][0]["id"]
                reply = http.post(
                    f"{url}/feedback", json={"feedback": [{"id": id, "label": right}]}
                )
                assert reply.status_code == 200, reply.text
                acknowledged[id] = text, (right,)

    options = {"timeout": 60, "trust_env": False}
    settings = {"workers": 2, "prediction_log": tmp_path / "seen.jsonl", "check_share": 0.2}
    for enough in (100, 200):
        with running(registry, ["tickets"], **settings) as server, ThreadPoolExecutor(12) as pool:
            clients = [pool.submit(client, server.url) for _ in range(12)]
            family = [server.process, *psutil.Process(server.process.pid).children()]
            try:
                eventually(lambda enough=enough: len(acknowledged) >= enough, 120)
            finally:
                for process in family:
                    os.kill(process.pid, signal.SIGKILL)
            for each in clients:
                each.result()
        kept = {each.row.id: (each.row.text, each.labels) for each in stored.current()}
        assert acknowledged.items() <= kept.items()
    assert stored.marks().total() >= sum(each.prediction.check for each in stored.current()) > 0
