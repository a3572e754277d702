"""A real `textmill schedule`, and ways to feed it and to watch it."""

import os
import re
import signal
import subprocess
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil

from tests.commands import COMMAND
from tests.corpus import corpus

JOB = "name: tickets\ndata: tickets.csv\npreset: fast\ntrials: 2\n"


def export(folder, rows, name="tickets.csv"):
    """`rows` is a table or a number. The file is dated back, so that no run waits for it."""
    draft = folder / "draft"
    (corpus(rows) if isinstance(rows, int) else rows).to_csv(draft, index=False)
    os.utime(draft, (time.time() - 10,) * 2)
    draft.replace(folder / name)


def until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.2)
    return found


def ask(api, path, **body):
    """One of Prefect's `filter` endpoints. Its SQLite answers 503 when it is busy."""
    with httpx.Client(trust_env=False, timeout=120) as http:

        def answer():
            response = http.post(f"{api}/{path}/filter", json=body)
            return response.status_code != 503 and response

        return until(answer).raise_for_status().json()


def in_state(*states):
    return {"state": {"type": {"any_": states}}}


@dataclass
class Scheduled:
    process: psutil.Popen
    log: Path

    @property
    def output(self):
        assert self.process.poll() in (None, 0, -9), self.log.read_text()
        return self.log.read_text()

    @property
    def ui(self):
        return until(lambda: re.search(r"UI is at (\S+)\n", self.output))[1]

    @property
    def api(self):
        return f"{self.ui}/api"

    def runs(self, *states):
        return ask(self.api, "flow_runs", flow_runs=in_state(*states), sort="START_TIME_ASC")

    @contextmanager
    def saying(self, *patterns):
        """After the block, wait until it has printed each of these, in order."""
        start = len(self.output)
        yield
        try:
            until(lambda: re.search(".*".join(patterns), self.output[start:], re.DOTALL))
        except AssertionError:
            raise AssertionError(f"No {patterns} in: {self.output[start:]}") from None

    def child(self, word):
        return next(each for each in self.process.children() if word in " ".join(each.cmdline()))


@contextmanager
def scheduled(folder, *arguments, command=COMMAND):
    log = folder / f"{time.time_ns()}.log"
    variables = os.environ | {"TEXTMILL_HOME": str(folder / "mlruns")}
    with log.open("w") as file:
        process = psutil.Popen(
            [*command, "schedule", "--port", "0", *map(str, arguments)],
            cwd=folder,
            env=variables,
            stdout=file,
            stderr=subprocess.STDOUT,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # as at a terminal
        )
    try:
        yield Scheduled(process, log)
    finally:
        with suppress(psutil.NoSuchProcess):
            process.terminate()
        process.wait(60)


def have_ended(processes):
    def is_alive(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE

    return not any(map(is_alive, processes))
