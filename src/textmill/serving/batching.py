"""Scores together whatever small requests are waiting. None ever waits for others to arrive."""

import asyncio
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from operator import attrgetter
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from prometheus_client import Histogram

from textmill.data.batch import Batch
from textmill.serving.requests import Options
from textmill.serving.watcher import LoadedModel

if TYPE_CHECKING:
    from textmill.models.model import Answer

# A batch closes at either, which bounds how long a fast model holds the event loop.
BATCH_ROWS = 128
BATCH_BYTES = 16 * 1024


class _Job(NamedTuple):
    loaded: LoadedModel
    batch: Batch
    options: Options
    size: int
    outcome: "asyncio.Future[list[Answer]]"


class Batcher:
    def __init__(self, sizes: Histogram) -> None:
        self._sizes = sizes
        self._waiting: deque[_Job] = deque()
        self._task: asyncio.Task[None] | None = None
        self._thread = ThreadPoolExecutor(1, "batches")

    def submit(
        self, loaded: LoadedModel, batch: Batch, options: Options, size: int
    ) -> "asyncio.Future[list[Answer]]":
        loop = asyncio.get_running_loop()
        outcome = loop.create_future()
        self._waiting.append(_Job(loaded, batch, options, size, outcome))
        # The task starts on the loop's next turn, after every request that arrived in this one.
        self._task = self._task or loop.create_task(self._work())
        return outcome

    async def _work(self) -> None:
        while self._waiting:
            jobs = self._next_batch()
            self._sizes.observe(len(jobs))
            await self._settle(jobs)
            if self._waiting:
                await asyncio.sleep(0)
        self._task = None

    def _next_batch(self) -> list[_Job]:
        waiting, loaded = self._waiting, self._waiting[0].loaded
        jobs, rows, size = [], 0, 0
        while waiting and waiting[0].loaded is loaded and rows < BATCH_ROWS and size < BATCH_BYTES:
            job = waiting.popleft()
            jobs.append(job)
            rows += len(job.batch.texts)
            size += job.size
        return jobs

    async def _settle(self, jobs: list[_Job]) -> None:
        try:
            if jobs[0].loaded.fast:
                answers = _answers(jobs)
            else:
                answers = await asyncio.wrap_future(self._thread.submit(_answers, jobs))
        except Exception as error:
            if len(jobs) > 1:  # one request's fault must not be another's
                for job in jobs:
                    await self._settle([job])
            elif not jobs[0].outcome.cancelled():
                jobs[0].outcome.set_exception(error)
            return
        end = 0
        for job in jobs:
            start, end = end, end + len(job.batch.texts)
            if not job.outcome.cancelled():
                job.outcome.set_result(answers[start:end])


def _answers(jobs: list[_Job]) -> "list[Answer]":
    model = jobs[0].loaded.model
    batch = _joined([job.batch for job in jobs])
    probabilities = model.probabilities(batch)
    answers: list[Answer] = []
    for options, alike in groupby(jobs, attrgetter("options")):
        rows = slice(len(answers), len(answers) + sum(len(job.batch.texts) for job in alike))
        answers += model.describe(batch[rows], probabilities[rows], **options._asdict())
    return answers


def _joined(batches: list[Batch]) -> Batch:
    return Batch(
        [text for batch in batches for text in batch.texts],
        {name: np.concatenate([b.columns[name] for b in batches]) for name in batches[0].columns},
    )
