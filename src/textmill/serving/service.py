"""One model's way from a request's body to its answer's.

Small requests are batched. Large ones and explanations take turns on a thread of their own, from
parsing to serialising, so that they hold up neither the small ones nor the health checks.
"""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, NamedTuple

import orjson

from textmill.data.batch import Batch
from textmill.errors import InputError
from textmill.serving.batching import BATCH_BYTES, BATCH_ROWS, Batcher
from textmill.serving.follower import Follower, Served
from textmill.serving.metrics import Metrics
from textmill.serving.prediction_log import PredictionLog
from textmill.serving.questions import Question
from textmill.serving.refusal import Capacity, RefusalError

if TYPE_CHECKING:
    from textmill.models.model import Answer

MAX_WAITING_SMALL = 1_024
MAX_WAITING_LARGE = 64
MAX_EXPLAINED_ROWS = 100
MAX_SCORES = 1_000_000
# These bound the memory that one step of a large request takes, and how long it holds the GIL.
_PIECE_ROWS = 500
_PIECE_CHARACTERS = 1_000_000


class Reply(NamedTuple):
    version: int
    predictions: bytes  # a JSON array


class Service:
    def __init__(self, follower: Follower, metrics: Metrics, log: PredictionLog | None) -> None:
        self.follower = follower
        self.reference = follower.reference
        self.log = log
        self.latency = metrics.latency(self.reference)
        self._metrics = metrics
        self._batcher = Batcher(metrics.batch_size(self.reference))
        self._small = Capacity(MAX_WAITING_SMALL, "waiting requests")
        self._large = Capacity(MAX_WAITING_LARGE, "waiting large requests")
        self._thread = ThreadPoolExecutor(1, "large-requests")

    async def answer(self, parse: Callable[[bytes], Question], body: bytes) -> Reply:
        if len(body) <= BATCH_BYTES:
            question = parse(body)
            if 0 < len(question.rows) <= BATCH_ROWS and not question.options.explain:
                served = self.follower.served
                batch = _batch(served, question)
                self._small.take()
                try:
                    answers = await self._batcher.submit(served, batch, question.options, len(body))
                finally:
                    self._small.give_back()
                return self._reply(served, question, answers)
        self._large.take()
        try:
            return await asyncio.wrap_future(self._thread.submit(self._answer_alone, parse, body))
        finally:
            self._large.give_back()

    def _answer_alone(self, parse: Callable[[bytes], Question], body: bytes) -> Reply:
        question, served = parse(body), self.follower.served
        _check_size(served, question)
        batch, options = _batch(served, question), question.options._asdict()
        answers: list[Answer] = []
        for piece in _pieces(batch):
            answers += served.model.answers(piece, **options)
        return self._reply(served, question, answers)

    def _reply(self, served: Served, question: Question, answers: "list[Answer]") -> Reply:
        for answer in answers:
            labels = answer["labels"] if "labels" in answer else [answer["label"]]
            if not labels or labels[0] is None:
                self._metrics.abstentions(self.reference).inc()
                continue
            for label in labels:
                self._metrics.predictions(self.reference, label).inc()
        if self.log:
            self.log.add(served, question.rows, answers)
        return Reply(served.version.number, orjson.dumps(answers))


def _batch(served: Served, question: Question) -> Batch:
    try:
        return served.model.inputs.batch(question.rows)
    except InputError as error:
        raise RefusalError(400, f"{question.field}: {error}") from None


def _pieces(batch: Batch) -> Iterator[Batch]:
    start = characters = 0
    for end, text in enumerate(batch.texts, 1):
        characters += len(text)
        if end - start == _PIECE_ROWS or characters >= _PIECE_CHARACTERS or end == len(batch):
            yield batch[start:end]
            start, characters = end, 0


def _check_size(served: Served, question: Question) -> None:
    rows, options, classes = len(question.rows), question.options, len(served.model.classes)
    if options.explain and rows > MAX_EXPLAINED_ROWS:
        raise RefusalError(
            413, f"explain: a request may hold {MAX_EXPLAINED_ROWS} rows, and this has {rows:,}."
        )
    if rows * min(options.top_k or classes, classes) > MAX_SCORES:
        raise RefusalError(
            413, f"An answer may hold {MAX_SCORES:,} scores. Send fewer rows, or set top_k."
        )
