"""A store on a server: its faults, its lock and its cache."""

import os
import shutil
import subprocess
import sys
import threading
import time
import traceback
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.store.samples import copy_version, free_port, python, serving, tiny_model, train
from textmill.api import open_registry
from textmill.errors import InputError, UnavailableError
from textmill.store import connection, lease, prune, remote
from textmill.store.connection import Store
from textmill.store.tracking import close_orphans, start_run


@pytest.fixture(scope="module")
def server_address(tmp_path_factory, empty_store):
    folder, port = tmp_path_factory.mktemp("server"), free_port()
    shutil.copy(empty_store / "mlflow.db", folder)
    options = f"--backend-store-uri sqlite:///mlflow.db --workers 1 --port {port}"
    process = subprocess.Popen(
        [sys.executable, "-m", "mlflow", "server", *options.split()],
        cwd=folder,
        env=os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"},
        stdout=subprocess.DEVNULL,
    )
    with serving(process, f"http://127.0.0.1:{port}/health"):
        yield f"http://127.0.0.1:{port}"


@pytest.fixture
def server(server_address):
    os.environ["MLFLOW_TRACKING_URI"] = server_address


@pytest.fixture(params=["home", pytest.param("server", marks=pytest.mark.integration)])
def store(request):
    """The lease needs only MLflow's registry, so it runs on either."""
    request.getfixturevalue(request.param)
    return Store()


@pytest.fixture
def name():
    return f"model-{uuid.uuid4().hex[:6]}"


@pytest.mark.parametrize("scheme", ["http", "postgresql"])
def test_a_server_that_is_down_is_named_without_its_password(scheme, monkeypatch, capfd):
    monkeypatch.setattr(connection, "_CONNECT_ATTEMPTS", 2)
    port, password = free_port(), uuid.uuid4().hex
    os.environ["MLFLOW_TRACKING_URI"] = f"{scheme}://me:{password}@127.0.0.1:{port}/mlflow"
    os.environ["MLFLOW_HTTP_REQUEST_MAX_RETRIES"] = "1"
    with pytest.raises(UnavailableError, match=f"127.0.0.1:{port}.*cannot be reached") as caught:
        open_registry().resolve("spam")
    assert password not in "".join(traceback.format_exception(caught.value))
    assert capfd.readouterr() == ("", "")


def test_a_folder_is_no_tracking_uri():
    os.environ["MLFLOW_TRACKING_URI"] = "file:///somewhere"
    with pytest.raises(InputError, match="TEXTMILL_HOME"):
        open_registry()


def test_the_lease_admits_one_at_a_time(store, name):
    total = [0]

    def add_one(_):
        with lease.lease(store, name):
            seen = total[0]
            time.sleep(0.05)
            total[0] = seen + 1

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add_one, range(6)))
    assert total == [6]


def test_a_live_holder_outlasts_the_lease(store, name, monkeypatch):
    monkeypatch.setattr(lease, "LEASE_SECONDS", 1.5)
    entered = threading.Event()

    def contend():
        with lease.lease(store, name):
            entered.set()

    other = threading.Thread(target=contend)
    with lease.lease(store, name), lease.lease(store, "another model"):
        other.start()
        assert not entered.wait(2.5)
    other.join()
    assert entered.is_set()


def test_a_stalled_holder_is_replaced_and_may_write_no_more(store, name, monkeypatch):
    with lease.lease(store, name) as check:  # its first renewal is seconds away
        monkeypatch.setattr(lease, "LEASE_SECONDS", 0.3)
        with lease.lease(store, name), pytest.raises(UnavailableError, match="lost"):
            check()


@pytest.mark.integration
def test_every_command_works_on_a_server(server, name, no_store, monkeypatch, capfd):
    monkeypatch.setattr(remote, "CACHED_VERSIONS", 2)
    registry = open_registry()
    for slope, promoted in enumerate([True, False, True, True], start=1):
        train(name, tiny_model(slope), promoted, trials=1)
    assert name in registry.names()
    assert lease.QUEUE not in registry.names()
    assert [v.aliases for v in registry.versions(name)] == [[], [], [], ["challenger", "champion"]]
    assert registry.load(registry.rollback(name)).scorer.weights[1] == 3
    assert registry.is_held(name)
    assert len(list((no_store / "cache" / "models").iterdir())) == 2

    with start_run(open_registry().store, name, "live", {}) as run:
        run.log_text("<p>", "reports/a.html")
        assert run.url.startswith(os.environ["MLFLOW_TRACKING_URI"])
        assert close_orphans(open_registry().store, name) == []
        done = prune.apply(open_registry(), prune.plan(open_registry(), name, keep_runs=0))
        assert not prune.plan(open_registry(), name, keep_runs=0)
    assert [version.number for version in done.models[0].versions] == [2]
    with registry.store.files(done.models[0].versions[0].source) as files:
        assert files.list_artifacts() == []
    assert [registry.load(v).scorer.weights[1] for v in registry.versions(name)] == [1, 3, 4]
    assert capfd.readouterr() == ("", "")


@pytest.mark.integration
@pytest.mark.parametrize("way", ["models", "copy", "chain", "runs"])
def test_a_copied_version_loads_from_a_server_and_outlives_pruning(server, name, way):
    registry, first = open_registry(), train(name, tiny_model(7))
    with start_run(registry.store, name, "retried", {}) as run:
        run.log_text("half", "model/MLmodel")
        registry.register(name, run.id, tiny_model(8), {}, {})
    with registry.store.client() as client:
        copy_version(client, first, f"{name}-prod", way)
        client.delete_model_version(name, "1")
    assert prune.apply(registry, prune.plan(registry, name, keep_runs=0)).bytes == 4
    assert not prune.plan(registry, name, keep_runs=0)
    assert registry.load(registry.resolve(f"{name}-prod/1")).scorer.weights[1] == 7
    assert registry.load(registry.resolve(f"{name}/2")).scorer.weights[1] == 8


@pytest.mark.integration
def test_a_killed_holders_lock_is_taken_over(server, name, monkeypatch):
    train(name)
    holder = python(
        f"with open_registry().lock({name!r}): print('held', flush=True); time.sleep(300)"
    )
    try:
        assert holder.stdout.readline() == "held\n"
    finally:
        holder.kill()
        holder.communicate()
    monkeypatch.setattr(lease, "LEASE_SECONDS", 1.0)
    assert "champion" in open_registry().promote(name, 1, automatic=True).aliases
