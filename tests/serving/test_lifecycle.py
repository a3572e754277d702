"""Promotions, faults, several workers and stopping."""

import http.client
import json
import shutil
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import psutil
import pytest

from tests.serving.running import eventually, register, running
from textmill.config.reading import ReadOptions
from textmill.data.reading import read_table
from textmill.serving import watcher as watching
from textmill.serving.metrics import Metrics
from textmill.serving.watcher import AliasWatcher


def test_two_workers_follow_the_alias_count_and_log_every_request_and_drain(
    registry, model, tmp_path
):
    register(registry, "moving", model)
    odd = registry.load(registry.resolve("odd"))
    register(registry, "moving", odd, promote=False)
    log, done, seen = tmp_path / "log.jsonl", threading.Event(), []

    with running(registry, ["moving"], workers=2, prediction_log=log) as server:

        def client():
            while not done.is_set():  # a connection each time, so that both workers take some
                answer = server.http.post(
                    "/predict", json={"texts": ["a refund"]}, headers={"connection": "close"}
                ).json()
                classes = (model if answer["version"] == 1 else odd).classes
                assert [*answer["predictions"][0]["scores"]] == classes
                seen.append(answer["version"])

        with ThreadPoolExecutor(3) as pool:
            clients = [pool.submit(client) for _ in range(3)]
            try:
                registry.promote("moving", 2, automatic=False)
                eventually(lambda: seen[-30:] == [2] * 30)
                registry.rollback("moving")
                eventually(lambda: seen[-30:] == [1] * 30)
            finally:
                done.set()
        for each in clients:
            each.result()
        eventually(lambda: server.metric("requests_total", status="200") == len(seen))
        assert server.metric("request_seconds_count") == len(seen)
        eventually(lambda: server.metric("model_version", model="moving") == 1)
        assert server.metric("model_age_seconds", model="moving") > 0

        body = json.dumps({"texts": ["the last one"]}).encode()
        with closing(http.client.HTTPConnection("127.0.0.1", server.http.base_url.port)) as late:
            late.request("GET", "/ready")
            late.getresponse().read()
            headers = {"content-type": "application/json", "content-length": len(body)}
            late.request("POST", "/predict", body[:5], headers)
            server.process.terminate()
            eventually(lambda: not is_listening(server))
            late.send(body[5:])
            assert late.getresponse().status == 200
        assert server.process.wait(30) == 0

    table = read_table(str(log), ReadOptions())
    assert sorted(table["textmill:version"].astype(int)) == sorted([*seen, 1])
    assert table["text"].iloc[-1] == "the last one"


def is_listening(server):
    try:
        server.http.get("/ping", timeout=2)
    except httpx.TransportError:
        return False
    return True


def test_a_dead_worker_is_replaced_and_none_outlives_the_server(registry):
    with running(registry, ["support"], workers=2) as server:

        def workers():
            children = psutil.Process(server.process.pid).children()
            return {child for child in children if is_alive(child) and is_worker(child)}

        first = workers()
        first.copy().pop().kill()
        eventually(lambda: len(workers() - first) == 1)
        assert server.predict(texts=["hello"]).is_success
        last = workers()
        server.process.kill()
        eventually(lambda: not any(map(is_alive, last)))


@pytest.mark.parametrize("workers", [1, 2])
def test_a_stopping_server_is_not_ready_and_ends_quietly(registry, workers, tmp_path, capfd):
    log = tmp_path / "log.jsonl"
    with running(registry, ["support"], workers=workers, prediction_log=log) as server:
        assert server.predict(texts=["hello"]).is_success
        server.process.terminate()
        eventually(lambda: server.http.get("/ready").status_code == 503)
        assert server.process.wait(30) == 0
    assert "hello" in log.read_text()
    assert capfd.readouterr().err == ""


def test_workers_that_cannot_load_the_model_end_the_server(registry, model, capfd):
    shutil.rmtree(registry.folder(register(registry, "lost", model)))
    with (
        pytest.raises(AssertionError, match="did not start"),
        running(registry, ["lost"], workers=2),
    ):
        pass
    assert "lost/1 will not load" in capfd.readouterr().err


def is_worker(process):
    return "spawn_main" in " ".join(process.cmdline())


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_broken_version_or_registry_leaves_the_old_one_serving(registry, model, tmp_path):
    register(registry, "fragile", model)
    with running(registry, ["fragile@challenger"]) as server:

        def problem():
            return server.http.get("/health").json()["models"][0]["problem"] or ""

        database = registry.store.home / "mlflow.db"
        database.rename(tmp_path / "away.db")
        try:
            eventually(problem)
            assert server.predict(texts=["hello"]).json()["version"] == 1
        finally:
            (tmp_path / "away.db").rename(database)
        eventually(lambda: not problem())

        with registry.store.client() as client:
            client.create_model_version("fragile", (tmp_path / "gone").as_uri())
            client.set_registered_model_alias("fragile", "challenger", "2")
        eventually(lambda: "fragile/2 will not load" in problem())
        assert server.http.get("/health").json()["status"] == "degraded"
        eventually(lambda: server.metric("model_stale") == 1)
        assert server.predict(texts=["hello"]).json()["version"] == 1


def test_a_failed_load_is_tried_again_and_the_old_model_is_freed(
    registry, model, tmp_path, monkeypatch
):
    register(registry, "patient", model)
    watcher = AliasWatcher(registry, "patient", Metrics())
    old = weakref.ref(watcher.loaded.model)
    folder = registry.folder(register(registry, "patient", model))
    shutil.move(folder, tmp_path / "away")
    watcher.refresh()
    assert "will not load" in watcher.problem
    shutil.move(tmp_path / "away", folder)
    monkeypatch.setattr(watching, "_RELOAD_SECONDS", 0)
    watcher.refresh()
    assert (watcher.loaded.version.number, watcher.problem, old()) == (2, None, None)
