"""Scores the small requests that are waiting as one batch. It never waits for more to arrive."""

import asyncio
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import compress, groupby
from operator import attrgetter
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np
from prometheus_client import Histogram

from textmill.data.batch import Batch
from textmill.models.staged import Staged
from textmill.serving.requests import Options
from textmill.serving.watcher import LoadedModel

if TYPE_CHECKING:
    from textmill.models.model import Answer

T = TypeVar("T")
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
    """A queue of small requests for one model.

    If the model has stages, a request with a text that the first stage passes on moves to a second
    queue, so that no easy request waits behind it.
    """

    def __init__(self, sizes: Histogram, *, for_hard_requests: bool = False) -> None:
        self._sizes = sizes
        self._waiting: deque[_Queued] = deque()
        self._task: asyncio.Task[None] | None = None
        self._thread = ThreadPoolExecutor(1, "batches")
        self._hard = None if for_hard_requests else Batcher(sizes, for_hard_requests=True)

    def submit(
        self, loaded: LoadedModel, batch: Batch, options: Options, size: int
    ) -> "asyncio.Future[list[Answer]]":
        future = asyncio.get_running_loop().create_future()
        self._enqueue(_Queued(loaded, batch, options, size, future))
        return future

    def _enqueue(self, item: _Queued) -> None:
        self._waiting.append(item)
        # The task starts on the loop's next turn, after every request that arrived in this one.
        self._task = self._task or asyncio.create_task(self._drain_queue())

    async def _drain_queue(self) -> None:
        while self._waiting:
            if items := await self._without_hard(self._next_batch()):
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

    async def _without_hard(self, items: list[_Queued]) -> list[_Queued]:
        """Move the hard requests to their own queue, and return the others."""
        if not (self._hard and isinstance(items[0].loaded.model.scorer, Staged)):
            return items
        try:
            are_hard = await self._run(_are_hard, items)
        except Exception:  # scoring will fail too, and tell the request that is to blame
            are_hard = [True] * len(items)
        for item in compress(items, are_hard):
            self._hard._enqueue(item)
        return [item for item, is_hard in zip(items, are_hard, strict=True) if not is_hard]

    async def _run(self, work: Callable[[list[_Queued]], T], items: list[_Queued]) -> T:
        if items[0].loaded.fast and self._hard:
            return work(items)
        return await asyncio.wrap_future(self._thread.submit(work, items))

    async def _score(self, items: list[_Queued]) -> None:
        try:
            answers = await self._run(_answers, items)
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


def _are_hard(items: list[_Queued]) -> list[bool]:
    """For each request, whether any of its rows needs more than the model's first stage."""
    is_hard = items[0].loaded.model.is_hard(_concatenate([item.batch for item in items]))
    ends = np.cumsum([len(item.batch) for item in items])
    return [bool(rows.any()) for rows in np.split(is_hard, ends[:-1])]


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
