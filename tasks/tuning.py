"""The search, with its progress bar and a child run for each trial."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from rich.progress import BarColumn, Progress, Task, TextColumn, TimeElapsedColumn
from rich.progress_bar import ProgressBar

from textmill.config.job import Job
from textmill.data.split import Split
from textmill.distributed.cluster import open_workers
from textmill.evaluation.metrics import direction, format_score
from textmill.store.tracking import Run
from textmill.system.terminal import messages, note, printable
from textmill.tasks.step import step
from textmill.training.presets import run_search
from textmill.training.records import SearchResult, TrialRecord
from textmill.training.state import Listener


@step("tune and fit")
def tune(job: Job, split: Split, fingerprint: str, run: Run) -> SearchResult:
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


class _Bar(BarColumn):
    """A bar that shows the trials done or the budget spent, whichever is further along."""

    def __init__(self, job: Job) -> None:
        super().__init__(bar_width=24)
        self._job, self._started = job, time.monotonic()

    def render(self, task: Task) -> ProgressBar:
        spent = (time.monotonic() - self._started) / self._job.seconds
        done = task.completed / (self._job.trials or float("inf"))
        return ProgressBar(total=1, completed=max(spent, done), width=self.bar_width)


@contextmanager
def _progress(job: Job) -> Iterator[Listener]:
    columns = (_Bar(job), TimeElapsedColumn(), TextColumn("{task.description}", markup=False))
    with Progress(
        *columns,
        TextColumn("{task.fields[best]}", style="bold"),
        console=messages(),
        transient=True,
        disable=not messages().is_terminal,
    ) as progress:
        bar, scores = progress.add_task("Counting n-grams", total=None, best=""), []

        def on_trial(record: TrialRecord) -> None:
            scores.extend([] if record.score is None else [record.score])
            best = max(scores, key=lambda score: direction(job.metric) * score, default=None)
            summary = f"trial {record.number}, best {job.metric} {format_score(job.metric, best)}"
            progress.update(bar, advance=1, best=summary)

        yield Listener(lambda text: progress.update(bar, description=printable(text)), on_trial)
