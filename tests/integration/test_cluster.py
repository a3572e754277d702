"""Training and scoring on `dask scheduler` and workers that share no folder with the driver."""

import os
import re
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import textmill
from tests.commands import run
from tests.corpus import corpus
from tests.flows.scheduled import ask
from tests.integration.services import Cluster
from textmill.data.batch import Batch
from textmill.distributed import cluster as dask_cluster
from textmill.distributed.cluster import open_workers
from textmill.errors import InputError, UnavailableError
from textmill.models import batch_scoring
from textmill.neural import hub
from textmill.training.workers import FatalCallError, map_in_order

pytestmark = pytest.mark.integration

# The word list is on the driver alone.
JOB = """
data: rows.csv
preset: fast
trials: 12
seed: 3
search:
  steps: [[], [lower, "stem:english"]]
  lexicons: [[words.txt]]
"""


@pytest.fixture(scope="module")
def lasting_cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture
def cluster(lasting_cluster):
    """With two workers, whatever the last test did to them."""
    for _ in range(2 - len(lasting_cluster.live_workers())):
        lasting_cluster.add_worker()
    lasting_cluster.live_workers()
    return lasting_cluster


@pytest.fixture
def empty_cluster(tmp_path):
    with Cluster(tmp_path) as cluster:
        yield cluster


def train(name, *arguments):
    result = run("train", *arguments, "--name", name, "--json")
    assert not re.search("distributed|dask|warning|traceback", result.err, re.I), result.err
    return result.json


def probabilities(name):
    return textmill.load(f"{name}/1").predict_proba(list(corpus(300, seed=1).text))


def values_held(cluster):
    return {worker: len(keys) for worker, keys in cluster.client.has_what().items()}


def test_a_search_that_loses_a_worker_makes_the_local_model(team, member, cluster, monkeypatch):
    corpus(6000).to_csv("rows.csv", index=False)
    Path("job.yaml").write_text(JOB)
    Path("words.txt").write_text("\n".join(corpus(20).text.str.split().explode()))
    local = train(f"{member}-local", "job.yaml")
    victim, survivor = cluster.live_workers()
    trials = "SELECT count(*) FROM trials JOIN studies USING (study_id) WHERE study_name LIKE %s"

    def trials_done():
        return team.postgres.sql("optuna", trials, f"{member}/%")[0][0]

    def kill_in_mid_trial():
        cluster.wait_until(lambda: trials_done() >= 3)
        held = values_held(cluster)
        cluster.wait_until(lambda: cluster.client.processing()[victim.address])
        victim.stop()
        return held, trials_done()

    monkeypatch.setenv("SCHEDULER", cluster.address)
    with ThreadPoolExecutor(1) as pool:
        killing = pool.submit(kill_in_mid_trial)
        spread = train(member, "job.yaml", "--cluster", "${SCHEDULER}")
    held, done = killing.result()
    assert all(held.values()) and done < 12
    assert (spread["trials"], spread["score"]) == (12, local["score"])
    assert np.array_equal(probabilities(member), probabilities(f"{member}-local"))
    cluster.wait_until(lambda: values_held(cluster) == {survivor.address: 0})


def test_workers_make_the_vectors_and_the_driver_keeps_them(member, cluster, tmp_path, monkeypatch):
    try:
        hub.open_encoder(hub.ENGLISH)
    except UnavailableError as error:
        pytest.skip(str(error))
    corpus(300).to_csv("rows.csv", index=False)
    job = ["rows.csv", "--trials", 4, "--set", f"encoder={hub.ENGLISH}"]
    with monkeypatch.context() as driver:
        driver.setenv("TEXTMILL_HOME", str(tmp_path / "driver"))
        spread = train(member, *job, "--cluster", cluster.address)
    local = train(f"{member}-local", *job)
    assert [each["name"] for each in spread["standings"]] == ["sparse", "encoder", "few-shot"]
    for key in ("validation_score", "score"):
        assert [s[key] for s in spread["standings"]] == [s[key] for s in local["standings"]]
    assert list((tmp_path / "driver").rglob("vectors-*.sqlite"))
    for worker in cluster.live_workers():
        assert not list(worker.log.parent.rglob("vectors-*"))
        ran_it = cluster.client.run(
            lambda: "onnxruntime" in __import__("sys").modules, workers=[worker.address]
        )
        assert ran_it == {worker.address: True}


def test_a_file_is_scored_as_it_is_locally(member, cluster, monkeypatch):
    train(member, "rows.csv", "--preset", "fast", "--trials", 1)
    monkeypatch.setattr(batch_scoring, "CHUNK_ROWS", 70)
    scoring = ["predict", member, "--input", "rows.csv", "--explain", "--output"]
    assert run(*scoring, "local.csv").status == 0
    spread = run(*scoring, "spread.csv", "--cluster", cluster.address)
    assert spread.err == "Wrote 900 rows to spread.csv.\n"
    assert Path("spread.csv").read_text() == Path("local.csv").read_text()

    Path("other.csv").write_text("a,b\n1,2\n")
    flags = ["--input", "other.csv", "--output", "none.csv", "--cluster", cluster.address]
    assert run("predict", member, *flags).status == 2
    assert not Path("none.csv").exists()


def test_a_secret_in_the_clusters_address_is_not_recorded(member, monkeypatch):
    train(member, "rows.csv", "--preset", "fast", "--trials", 1)
    monkeypatch.setenv("TEXTMILL_SCHEDULER", "")  # so that it is put back afterwards
    flags = ["--input", "rows.csv", "--output", "none.csv", "--cluster", "no://me:hunter2@[::1]:1"]
    refused = run("predict", member, *flags)
    assert refused.status == 2 and "hunter2" not in refused.err
    named = {"name": {"any_": [member]}}
    recorded = str(ask(os.environ["PREFECT_API_URL"], "flow_runs", flow_runs=named))
    assert "none.csv" in recorded and "hunter2" not in recorded


def test_data_reaches_each_worker_once_and_a_late_one_too(cluster):
    with open_workers(cluster.address) as workers:
        batch = workers.share(Batch(["x" * 1_000_000]))

        def work_until_all_have_it(count):
            lengths = map_in_order(workers, len, [batch] * 20)
            return set(lengths) == {1} and len(workers.bytes_sent) == count

        cluster.wait_until(lambda: work_until_all_have_it(2))
        late = cluster.add_worker()
        cluster.wait_until(lambda: work_until_all_have_it(3))
        cluster.wait_until(lambda: workers.slots == 3)
        time.sleep(5)  # long enough for Dask to drop any copy that it takes for a spare
        assert len(set(map_in_order(workers, id, [batch] * 20))) == 3
        changed = workers.share(replace(batch, columns={"n": np.ones(1)}))
        assert list(map_in_order(workers, len, [changed] * 20)) == [1] * 20
        assert all(1_000_000 < sent < 1_010_000 for sent in workers.bytes_sent.values())
    late.stop()


@contextmanager
def paused(cluster, worker):
    """Dask pauses a worker whose memory is over a share of its limit."""

    def set_share(share, dask_worker):
        dask_worker.memory_manager.memory_pause_fraction = share
        dask_worker.memory_manager.memory_spill_fraction = False

    cluster.client.run(set_share, 1e-9, workers=[worker.address])
    try:
        yield
    finally:
        cluster.client.run(set_share, 0.8, workers=[worker.address])


@contextmanager
def stopped(cluster, worker):
    worker.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        worker.process.send_signal(signal.SIGCONT)


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(dask_cluster, "TIMEOUT_SECONDS", 8)
    monkeypatch.setattr(dask_cluster, "PAUSE_SECONDS", 2)


@pytest.mark.parametrize("stall", [paused, stopped])
@pytest.mark.usefixtures("impatient")
def test_the_calls_of_a_stalled_worker_go_to_another(cluster, stall):
    victim, other = cluster.live_workers()
    both = {victim.process.pid, other.process.pid}
    with open_workers(cluster.address) as workers:

        def used():
            return {call.result(90) for call in [workers.submit(os.getpid) for _ in range(8)]}

        cluster.wait_until(lambda: used() == both)
        queued = [workers.submit(time.sleep, 1) for _ in range(6)]
        cluster.wait_until(lambda: len(cluster.client.processing()[victim.address]) > 1)
        with stall(cluster, victim):
            batch = workers.share(Batch(["new data"]))
            later = [workers.submit(len, batch) for _ in range(4)]
            assert [call.result(90) for call in queued + later] == [None] * 6 + [1] * 4
            assert (used(), workers.slots) == ({other.process.pid}, 1)
        cluster.wait_until(lambda: used() == both)


@pytest.mark.usefixtures("impatient")
def test_a_paused_worker_finishes_the_call_that_it_has_begun(cluster, monkeypatch):
    monkeypatch.setattr(dask_cluster, "ATTEMPTS", 1)
    first, second = cluster.live_workers()
    with open_workers(cluster.address) as workers:
        call = workers.submit(time.sleep, 6)
        cluster.wait_until(lambda: any(cluster.client.call_stack().values()))
        with paused(cluster, first), paused(cluster, second):
            assert call.result(90) is None


DRIVER = """
import sys
from textmill.distributed import cluster
cluster.TIMEOUT_SECONDS, cluster.PAUSE_SECONDS = 4, 1
with cluster.open_workers(sys.argv[1]) as workers:
    print(workers.submit(len, workers.share([1, 2])).result(), flush=True)
    sys.stdin.readline()
    calls = [workers.submit(len, ()), workers.submit(len, workers.share([3]))]
    calls[0].result()
"""


@contextmanager
def driver_process(cluster):
    """A driver that has left data on a worker, and makes more calls when it reads a line."""
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    command = [sys.executable, "-c", DRIVER, cluster.address]
    with subprocess.Popen(command, text=True, **pipes) as process:
        try:
            assert process.stdout.readline() == "2\n"
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize("stall", [paused, stopped])
def test_the_driver_exits_if_every_worker_stalls(cluster, stall):
    first, second = cluster.live_workers()
    with driver_process(cluster) as driver, stall(cluster, first), stall(cluster, second):
        time.sleep(1)  # a worker looks at its memory ten times a second
        assert "paused for lack of memory, or silent" in driver.communicate("\n", 90)[1]


def test_workers_drop_the_data_of_a_killed_driver(cluster):
    before = values_held(cluster)
    with driver_process(cluster):
        assert values_held(cluster) != before
    cluster.wait_until(lambda: values_held(cluster) == before)


def test_a_worker_that_restarts_at_its_address_is_sent_the_data_again(empty_cluster):
    worker = empty_cluster.add_worker()
    empty_cluster.live_workers()
    with open_workers(empty_cluster.address) as workers:
        batch = workers.share(Batch(["text"]))
        assert workers.submit(len, batch).result(90) == 1
        worker.stop()
        empty_cluster.live_workers()
        worker.start()
        empty_cluster.live_workers()
        assert workers.submit(len, batch).result(90) == 1


def test_losing_every_worker_ends_the_run(member, cluster, monkeypatch):
    monkeypatch.setattr(dask_cluster, "TIMEOUT_SECONDS", 3)

    def kill_all():
        cluster.wait_until(lambda: any(cluster.client.processing().values()))
        for worker in cluster.live_workers():
            worker.stop()

    with ThreadPoolExecutor(1) as pool:
        pool.submit(kill_all)
        result = run("train", "rows.csv", "--preset", "fast", "--cluster", cluster.address)
    assert result.status == 1
    assert f"The cluster at {cluster.address} has had no worker for 3 s" in result.err


def test_a_call_that_kills_its_workers_is_given_up(tmp_path, monkeypatch):
    monkeypatch.setattr(dask_cluster, "ATTEMPTS", 1)
    with Cluster(tmp_path) as cluster:
        cluster.add_worker()
        cluster.live_workers()
        with open_workers(cluster.address) as workers, pytest.raises(FatalCallError, match="died"):
            workers.submit(os._exit, 1).result()


def test_a_worker_with_another_textmill_or_none_is_named(empty_cluster, tmp_path):
    (tmp_path / "older/textmill-0.0.1.dist-info").mkdir(parents=True)
    (tmp_path / "older/textmill-0.0.1.dist-info/METADATA").write_text("Version: 0.0.1\n")
    (tmp_path / "none").mkdir()
    (tmp_path / "none/sitecustomize.py").write_text("import sys; sys.modules['textmill'] = None")
    for folder, fault in [("older", "has textmill 0.0.1"), ("none", "is not a package")]:
        path = os.pathsep.join([str(tmp_path / folder), os.environ.get("PYTHONPATH", "")])
        with empty_cluster.add_worker(PYTHONPATH=path) as worker:
            empty_cluster.live_workers()
            with (
                open_workers(empty_cluster.address) as workers,
                pytest.raises(InputError, match=f"{worker.address} .* {fault}"),
            ):
                workers.submit(len, Batch([])).result()


def test_losing_the_scheduler_ends_the_wait(empty_cluster, capfd):
    with open_workers(empty_cluster.address) as workers:
        waiting = workers.submit(time.time)
        assert not wait([waiting], 1).done
        empty_cluster.client.close()
        empty_cluster.stop()
        with pytest.raises(UnavailableError, match=f"{empty_cluster.address} was lost"):
            waiting.result()
    assert capfd.readouterr().err == ""
