"""Scores the small requests that are waiting as one batch. It never waits for more to arrive."""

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

# A batch is full at either limit. They bound how long a fast model blocks the event loop.
BATCH_ROWS = 128
BATCH_BYTES = 16 * 1024


class _Queued(NamedTuple):
    loaded: LoadedModel
    batch: Batch
    options: Options
    size: int  # of the request's body, in bytes
    future: "asyncio.Future[list[Answer]]"


class Batcher:
    """A queue of small requests for one model."""

    def __init__(self, sizes: Histogram) -> None:
        self._sizes = sizes
        self._waiting: deque[_Queued] = deque()
        self._task: asyncio.Task[None] | None = None
        self._thread = ThreadPoolExecutor(1, "batches")

    def submit(
        self, loaded: LoadedModel, batch: Batch, options: Options, size: int
    ) -> "asyncio.Future[list[Answer]]":
        loop = asyncio.get_running_loop()
        future = loop.create_future()
        self._waiting.append(_Queued(loaded, batch, options, size, future))
        # The task starts on the loop's next turn, after every request that arrived in this one.
        self._task = self._task or loop.create_task(self._drain_queue())
        return future

    async def _drain_queue(self) -> None:
        while self._waiting:
            items = self._next_batch()
            self._sizes.observe(len(items))
            await self._score(items)
            if self._waiting:
                await asyncio.sleep(0)
        self._task = None

    def _next_batch(self) -> list[_Queued]:
        waiting, loaded = self._waiting, self._waiting[0].loaded
        items, rows, size = [], 0, 0
        while waiting and waiting[0].loaded is loaded and rows < BATCH_ROWS and size < BATCH_BYTES:
            item = waiting.popleft()
            items.append(item)
            rows += len(item.batch.texts)
            size += item.size
        return items

    async def _score(self, items: list[_Queued]) -> None:
        try:
            if items[0].loaded.fast:
                answers = _answers(items)
            else:
                answers = await asyncio.wrap_future(self._thread.submit(_answers, items))
        except Exception as error:
            if len(items) > 1:  # retry each alone, so that only the bad request fails
                for item in items:
                    await self._score([item])
            elif not items[0].future.cancelled():
                items[0].future.set_exception(error)
            return
        end = 0
        for item in items:
            start, end = end, end + len(item.batch.texts)
            if not item.future.cancelled():
                item.future.set_result(answers[start:end])


def _answers(items: list[_Queued]) -> "list[Answer]":
    """Return the answers for all the rows, each with the options of its own request."""
    model = items[0].loaded.model
    batch = _concatenate([item.batch for item in items])
    result = model.classify(batch)
    answers: list[Answer] = []
    for options, group in groupby(items, attrgetter("options")):
        rows = slice(len(answers), len(answers) + sum(len(item.batch.texts) for item in group))
        answers += model.describe(batch[rows], result[rows], **options._asdict())
    return answers


def _concatenate(batches: list[Batch]) -> Batch:
    return Batch(
        [text for batch in batches for text in batch.texts],
        {name: np.concatenate([b.columns[name] for b in batches]) for name in batches[0].columns},
    )
