"""Turns a request's body into one model's predictions.

Small requests are batched. Large ones and explanations run one at a time on a separate thread, so
that they delay neither small requests nor health checks.
"""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, NamedTuple

import orjson

from textmill.data.batch import Batch
from textmill.errors import CellError, InputError
from textmill.serving.batching import BATCH_BYTES, BATCH_ROWS, Batcher
from textmill.serving.errors import Capacity, RequestError
from textmill.serving.feedback import FeedbackService
from textmill.serving.metrics import Metrics
from textmill.serving.prediction_log import PredictionLog
from textmill.serving.requests import PredictRequest
from textmill.serving.shadow import Shadow
from textmill.serving.watcher import AliasWatcher, LoadedModel

if TYPE_CHECKING:
    from textmill.models.model import Answer

MAX_WAITING_SMALL = 1_024
MAX_WAITING_LARGE = 64
MAX_EXPLAINED_ROWS = 100
MAX_SCORES = 1_000_000
# A large request is scored in chunks, to bound its memory and how long it holds the GIL.
_CHUNK_ROWS = 500
_CHUNK_CHARACTERS = 1_000_000


class Reply(NamedTuple):
    version: int
    predictions: bytes  # a JSON array


class Service:
    """Answers the prediction requests for one model."""

    def __init__(
        self,
        watcher: AliasWatcher,
        metrics: Metrics,
        log: PredictionLog | None,
        feedback: FeedbackService | None = None,
        shadow: Shadow | None = None,
    ) -> None:
        self.watcher = watcher
        self.reference = watcher.reference
        self.log = log
        self.feedback = feedback  # None for an export, which has no store
        self.latency = metrics.latency(self.reference)
        self._shadow = shadow
        self._metrics = metrics
        self._batcher = Batcher(metrics.batch_size(self.reference))
        self._small = Capacity(MAX_WAITING_SMALL, "waiting requests")
        self._large = Capacity(MAX_WAITING_LARGE, "waiting large requests")
        self._thread = ThreadPoolExecutor(1, "large-requests")

    async def answer(self, parse: Callable[[bytes], PredictRequest], body: bytes) -> Reply:
        if len(body) <= BATCH_BYTES:
            request = parse(body)
            if 0 < len(request.rows) <= BATCH_ROWS and not request.options.explain:
                loaded = self.watcher.loaded
                batch = _batch(loaded, request)
                self._small.reserve()
                try:
                    answers = await self._batcher.submit(loaded, batch, request.options, len(body))
                finally:
                    self._small.release()
                return self._reply(loaded, request, answers)
        self._large.reserve()
        try:
            return await asyncio.wrap_future(self._thread.submit(self._answer_large, parse, body))
        finally:
            self._large.release()

    def _answer_large(self, parse: Callable[[bytes], PredictRequest], body: bytes) -> Reply:
        request, loaded = parse(body), self.watcher.loaded
        _check_options(loaded, request)
        batch, options = _batch(loaded, request), request.options._asdict()
        answers: list[Answer] = []
        for chunk in _chunks(batch):
            answers += loaded.model.answers(chunk, **options)
        return self._reply(loaded, request, answers)

    def _reply(
        self, loaded: LoadedModel, request: PredictRequest, answers: "list[Answer]"
    ) -> Reply:
        """Count and log the answers, and return them as JSON."""
        for answer in answers:
            labels = answer["labels"] if "labels" in answer else [answer["label"]]
            if not labels or labels[0] is None:
                self._metrics.abstentions(self.reference).inc()
                continue
            for label in labels:
                self._metrics.predictions(self.reference, label).inc()
        if request.ids:
            for answer, id in zip(answers, request.ids, strict=True):
                answer["id"] = id
        if self.log and request.log:
            self.log.add(loaded, request.rows, answers)
        if self._shadow and request.log:
            self._shadow.offer(loaded, request, answers)
        return Reply(loaded.version.number, orjson.dumps(answers))


def _batch(loaded: LoadedModel, request: PredictRequest) -> Batch:
    inputs = loaded.model.inputs
    try:
        return inputs.batch(request.rows_for(inputs))
    except CellError as error:
        raise RequestError(400, f"{request.field}: {error.problem}", column=error.column) from None
    except InputError as error:
        raise RequestError(400, f"{request.field}: {error}") from None


def _chunks(batch: Batch) -> Iterator[Batch]:
    start = characters = 0
    for end, text in enumerate(batch.texts, 1):
        characters += len(text)
        if end - start == _CHUNK_ROWS or characters >= _CHUNK_CHARACTERS or end == len(batch):
            yield batch[start:end]
            start, characters = end, 0


def _check_options(loaded: LoadedModel, request: PredictRequest) -> None:
    rows, options, classes = len(request.rows), request.options, len(loaded.model.classes)
    if isinstance(options.explain, str) and options.explain not in loaded.model.classes:
        raise RequestError(400, f"explain_label: the model has no class {options.explain!r:.80}.")
    if options.explain and rows > MAX_EXPLAINED_ROWS:
        raise RequestError(
            413, f"explain: a request may hold {MAX_EXPLAINED_ROWS} rows, and this has {rows:,}."
        )
    if rows * min(options.top_k or classes, classes) > MAX_SCORES:
        raise RequestError(
            413, f"An answer may hold {MAX_SCORES:,} scores. Send fewer rows, or set top_k."
        )
