"""Measures trials a minute on one and on two single-core Dask workers, and a cluster's overheads.

Usage: python benchmarks/cluster.py DATA [--text COLUMN] [--label COLUMN] [--rows N] [--trials N]

A real search chooses the candidates. Each number of workers then runs those same candidates on
every fold, with Optuna's and MLflow's records, so that both do the same work. It needs Linux.
"""

import argparse
import logging
import math
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from textmill.api import open_registry
from textmill.config.job import Job
from textmill.config.loading import load_job
from textmill.data.roles import read_job_data
from textmill.data.split import Split, split
from textmill.distributed.cluster import open_workers
from textmill.expectations.validation import validate
from textmill.store.tracking import start_run
from textmill.tasks.tuning import child_runs
from textmill.training import defaults, studies
from textmill.training.search import Search
from textmill.training.workers import Workers
from textmill.training.workspace import Workspace

TARGET = 1.7
ROUND_TRIPS = 30


@dataclass(frozen=True)
class TimedSearch:
    search: Search
    seconds: float
    driver_seconds: float  # of processor time, on all its threads

    @property
    def trials(self) -> int:
        return len(self.search.records)

    @property
    def rate(self) -> float:
        return 60 * self.trials / self.seconds


@dataclass(frozen=True)
class Problem:
    job: Job
    split: Split

    def workspace(self) -> Workspace:
        space = defaults.sparse_space(self.job, self.split.train)
        return Workspace.of(self.job, self.split, space.corners())

    def search(
        self,
        workers: Workers,
        workspace: Workspace,
        candidates: Sequence[dict[str, Any]],
        trials: int,
    ) -> TimedSearch:
        job, space = self.job, defaults.sparse_space(self.job, self.split.train)
        study, _ = studies.open_study(job.name, "sparse", "rows", job.seed, learn_from_last=False)
        with start_run(open_registry().store, job.name, "benchmark", {}) as run:
            started, driver_started = time.monotonic(), time.process_time()
            with child_runs(run, job) as log:
                search = Search(job, space, workspace, workers, study, log)
                for candidate in candidates:
                    search.enqueue(candidate)
                search.run(math.inf, trials)
            return TimedSearch(
                search, time.monotonic() - started, time.process_time() - driver_started
            )

    def replay(
        self, address: str, candidates: list[dict[str, Any]]
    ) -> tuple[TimedSearch, TimedSearch]:
        """Time the same trials twice: from a cold start, and then with the features cached."""
        with open_workers(address) as workers:
            workspace = self.workspace()
            cold = self.search(workers, workspace, candidates, len(candidates))
            return cold, self.search(workers, workspace, candidates, len(candidates))


@contextmanager
def dask(arguments: str, folder: str, core: int | None = None) -> Iterator[psutil.Process]:
    command = [sys.executable, "-m", "dask", *arguments.split(), "--host", "127.0.0.1"]
    command += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    pinned = [] if core is None else ["taskset", "--cpu-list", str(core)]
    with subprocess.Popen(pinned + command, cwd=folder, stderr=subprocess.DEVNULL) as process:
        try:
            yield psutil.Process(process.pid)
        finally:
            process.terminate()


def wait_for_slots(workers: Workers, slots: int) -> None:
    deadline = time.monotonic() + 60
    while workers.slots != slots:
        if time.monotonic() > deadline:
            sys.exit(f"The cluster has {workers.slots} workers and not {slots}.")
        time.sleep(0.2)


def round_trip_seconds(workers: Workers) -> float:
    started = time.monotonic()
    workers.submit(int).result()
    return time.monotonic() - started


def measure(problem: Problem, trials: int, folder: str) -> None:
    first_core, second_core = sorted(os.sched_getaffinity(0))[:2]
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    address = f"tcp://127.0.0.1:{port}"
    worker = f"worker {address} --nthreads 1 --no-nanny"
    with ExitStack() as stack:
        scheduler = stack.enter_context(dask(f"scheduler --port {port}", folder))
        stack.enter_context(dask(worker, folder, first_core))
        with dask(worker, folder, second_core):
            with open_workers(address) as workers:  # this search also pays for the imports
                wait_for_slots(workers, 2)
                before = sum(scheduler.cpu_times()[:2])
                real = problem.search(
                    workers, problem.workspace(), defaults.SPARSE_PORTFOLIO, trials
                )
                scheduler_seconds = sum(scheduler.cpu_times()[:2]) - before
                trip = statistics.median(round_trip_seconds(workers) for _ in range(ROUND_TRIPS))
                sent = max(workers.bytes_sent.values())  # type: ignore[attr-defined]
            tried = [trial.user_attrs[studies.SETTINGS] for trial in real.search.study.trials]
            candidates = list({repr(settings): settings for settings in tried}.values())[:trials]
            two = problem.replay(address, candidates)
        one = problem.replay(address, candidates)

    started = time.monotonic()
    problem.workspace().fit(real.search.results[0].candidate, None)
    final_fit = time.monotonic() - started

    print(f"{len(problem.split.train):,} training rows, {len(candidates)} trials on every fold\n")
    print(f"| Trials a minute | 1 worker | 2 workers | Speed-up (target {TARGET}) |")
    print("|---|---|---|---|")
    for name, alone, pair in zip(
        ("From a cold start", "With the features cached"), one, two, strict=True
    ):
        print(f"| {name} | {alone.rate:.1f} | {pair.rate:.1f} | {pair.rate / alone.rate:.2f} |")
    cold, warm = one
    driver, trial = real.driver_seconds / real.trials, warm.seconds / warm.trials
    costs = {
        "A trial on a worker, caches full": f"{1000 * trial:.0f} ms",
        "Driver's processor time a trial (sampler, study, MLflow, Dask)": f"{1000 * driver:.0f} ms",
        "Scheduler's processor time a trial": f"{1000 * scheduler_seconds / real.trials:.0f} ms",
        "Round trip of a call (two a trial)": f"{1000 * trip:.1f} ms",
        "Data sent to each worker": f"{sent / 1e6:.1f} MB",
        "Building features, on each worker": f"{cold.seconds - warm.seconds:.1f} s",
        "Counting and the final fit, on the driver": f"{final_fit:.1f} s",
        "Workers that the driver can keep busy (trial / driver time)": f"{trial / driver:.0f}",
    }
    print("\n| Cost | Measured |\n|---|---|")
    for name, figure in costs.items():
        print(f"| {name} | {figure} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--text", default="text")
    parser.add_argument("--label", default="label")
    parser.add_argument("--rows", type=int, default=50_000)
    parser.add_argument("--trials", type=int, default=24)
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    # With a budget, the search takes results as they come and uses every worker.
    settings = {"text": options.text, "label": options.label, "budget": 3600}
    job = load_job(str(Path(options.data).resolve()), settings)
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(
            TEXTMILL_HOME=folder,
            MLFLOW_TRACKING_URI="",
            TEXTMILL_STUDY_URL="",
            OPENBLAS_NUM_THREADS="1",
        )
        table = read_job_data(job)
        data, validation = validate(table.head(options.rows), job, None)
        if data is None or validation.problem:
            sys.exit(validation.problem)
        measure(Problem(job, split(data, None, job)), options.trials, folder)


if __name__ == "__main__":
    main()
