"""The search, with its progress report and a child run for each trial."""

import math
import re
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from textmill.config.job import Job
from textmill.data.split import Split
from textmill.distributed.cluster import open_workers
from textmill.evaluation.metrics import direction, format_score
from textmill.store.tracking import Run
from textmill.system.terminal import messages, note, printable, tell
from textmill.tasks.step import step
from textmill.training.presets import run_search
from textmill.training.records import SearchResult, TrialRecord
from textmill.training.state import Listener

_LINE_SECONDS = 15
_LABEL_PATTERNS = {"str": "(?s).*", "int": r"[-+]?\d+", "bool": "(?i)true|false"}


@step("tune and fit")
def tune(job: Job, split: Split, fingerprint: str, run: Run) -> SearchResult:
    if not all(re.fullmatch(_LABEL_PATTERNS[job.label_type], name) for name in split.train.classes):
        job = job.model_copy(update={"label_type": "str"})  # a listed or stored class is a word
    with (
        _progress(job) as bar,
        child_runs(run, job) as log,
        open_workers(job.cluster) as workers,
    ):

        def on_trial(record: TrialRecord) -> None:
            bar.on_trial(record)
            log(record)

        return run_search(job, split, fingerprint, workers, Listener(bar.on_status, on_trial, note))


@contextmanager
def child_runs(run: Run, job: Job) -> Iterator[Callable[[TrialRecord], None]]:
    """A function that logs a trial to MLflow, from a thread so that an outage stops no search."""
    backlog: deque[TrialRecord] = deque()

    def catch_up() -> None:
        while backlog:
            _log_trial(run, job, backlog[0])
            backlog.popleft()

    with ThreadPoolExecutor(1) as thread:
        writing = thread.submit(catch_up)

        def log(record: TrialRecord) -> None:
            nonlocal writing
            backlog.append(record)
            if writing.done():
                writing = thread.submit(catch_up)

        yield log
    catch_up()  # if the store is still down, this raises


def _log_trial(run: Run, job: Job, record: TrialRecord) -> None:
    settings = {key: value for key, value in record.settings.items() if value not in (None, [])}
    terms = f", k={settings['k']}" if "k" in settings else ""
    run.log_trial(
        f"trial {record.number}: {record.variant}, {settings['model']}{terms}",
        settings | {"variant": record.variant},
        {f"cv_{job.metric}": record.score, f"first_fold_{job.metric}": record.first_fold_score},
        {f"epoch_{name}": curve for name, curve in record.curves.items()},
        {"state": record.state} | ({"error": record.error} if record.error else {}),
        record.started,
        record.seconds,
        failed=record.state == "failed",
    )


class _Progress:
    """The search's stage, how far along it is, and its best score so far."""

    def __init__(self, job: Job) -> None:
        self._job, self._started = job, time.monotonic()
        self._status, self._trials = "Counting n-grams", 0
        self._scores: list[float] = []

    def on_status(self, status: str) -> None:
        self._status = status

    def on_trial(self, record: TrialRecord) -> None:
        self._trials = record.number
        self._scores += [] if record.score is None else [record.score]

    def line(self) -> str:
        job = self._job
        line = f"{time.monotonic() - self._started:.0f} s"
        line += f" of {job.seconds:.0f}" if math.isfinite(job.seconds) else ""
        line += f": {self._status}."
        if self._trials:
            best = max(self._scores, key=lambda score: direction(job.metric) * score, default=None)
            line += f" Trial {self._trials}" + (f" of {job.trials}" if job.trials else "")
            line += f", best {job.metric} {format_score(job.metric, best)}."
        return line

    def __rich__(self) -> Table:
        """The line, after a bar of the trials done or the budget spent, whichever is further."""
        spent = (time.monotonic() - self._started) / self._job.seconds
        done = self._trials / (self._job.trials or math.inf)
        row = Table.grid(padding=(0, 1))
        row.add_row(ProgressBar(1, max(spent, done), width=16), Text(printable(self.line())))
        return row


@contextmanager
def _progress(job: Job) -> Iterator[_Progress]:
    """Show the progress as a live bar on a terminal, and otherwise as a line now and then."""
    progress, finished = _Progress(job), threading.Event()
    if messages().is_terminal:
        with Live(progress, console=messages(), transient=True):
            yield progress
        return

    def print_lines() -> None:
        while not finished.wait(_LINE_SECONDS):
            tell(progress.line())

    threading.Thread(target=print_lines, daemon=True).start()
    try:
        yield progress
    finally:
        finished.set()
