"""`POST /feedback`: stores labels for logged ids or whole rows, and answers once they are safe."""

import asyncio
import logging
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import ConfigDict, Field, TypeAdapter, with_config
from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

from textmill.config.limits import MAX_LABEL_CHARACTERS
from textmill.data.cells import as_text
from textmill.errors import InputError, TextmillError
from textmill.feedback.intake import (
    Feedback,
    UnknownIdError,
    describe_unknown,
    find_rows,
    match_classes,
)
from textmill.feedback.records import IdConflictError, Row
from textmill.serving.errors import Capacity, RequestError
from textmill.serving.job_tags import JobTags
from textmill.serving.prediction_log import WRITE_SECONDS, PredictionLog, input_cells
from textmill.serving.requests import check_rows, json_object, read_id, validated
from textmill.serving.watcher import AliasWatcher

if TYPE_CHECKING:
    from textmill.feedback.database import LabelStore
    from textmill.store.connection import Store

logger = logging.getLogger(__name__)

MAX_WAITING = 256
# How long to wait for an id that another worker may not have written to the log yet. The wait is
# shorter if the row was sent too: it can be stored without the log, and often was never logged.
_WAIT_SECONDS = 2.0
_WAIT_SECONDS_WITH_ROW = 2 * WRITE_SECONDS


@with_config(ConfigDict(strict=True, extra="forbid"))
class FeedbackItem(TypedDict, total=False):
    """The right answer for one row. Name the row by its `id`, or give its `text` or `row`."""

    id: Annotated[str | int, Field(description="The `id` of a logged answer.")]
    text: Annotated[str, Field(description="A text, in place of a logged one.")]
    row: Annotated[dict[str, Any], Field(description="Each column that the model reads.")]
    label: Annotated[str | int | bool, Field(description="The right class.")]
    labels: Annotated[list[str | int], Field(description="The classes, for a multi-label model.")]


@with_config(ConfigDict(strict=True, extra="forbid"))
class FeedbackBody(TypedDict):
    """Labels to store. Either all of them are stored, or none."""

    feedback: Annotated[list[FeedbackItem], Field(fail_fast=True)]


class FeedbackReply(TypedDict):
    """The labels are stored."""

    new: Annotated[int, Field(description="Rows that had no label.")]
    changed: Annotated[int, Field(description="Rows that had another label.")]
    unchanged: Annotated[int, Field(description="Rows that had this label already.")]


FEEDBACK_BODY = TypeAdapter(FeedbackBody)


class FeedbackService:
    """Answers the feedback requests for one model, on a thread of its own."""

    def __init__(
        self, watcher: AliasWatcher, store: "Store", job: JobTags, log: PredictionLog | None
    ) -> None:
        self._watcher = watcher
        self._store = store
        self._job = job
        self._log = log
        self._is_log_recorded = False
        self._waiting = Capacity(MAX_WAITING, "waiting feedback requests")
        self._thread = ThreadPoolExecutor(1, "feedback")
        try:
            self._record_log()
        except TextmillError as error:  # a read-only store can still serve
            logger.warning("The store has not recorded where the prediction log is. %s", error)

    async def answer(self, body: bytes) -> FeedbackReply:
        """Store the labels in a request's body, and return the counts."""
        self._waiting.reserve()
        try:
            return await self._answer(body)
        except IdConflictError as error:
            raise RequestError(409, f"{error} Nothing was stored.") from None
        except InputError as error:
            raise RequestError(400, str(error)) from None
        except TextmillError as error:
            raise RequestError(503, f"{error} Send the same request again later.") from None
        finally:
            self._waiting.release()

    async def _answer(self, body: bytes) -> FeedbackReply:
        run, start = asyncio.get_running_loop().run_in_executor, time.monotonic()
        feedback = await run(self._thread, self._parse, body)
        while not (
            reply := await run(self._thread, self._save, feedback, time.monotonic() - start)
        ):
            await asyncio.sleep(WRITE_SECONDS / 2)
        return reply

    @cached_property
    def _stored(self) -> "LabelStore":
        from textmill.feedback.database import LabelStore

        return LabelStore(self._job.name, self._store)

    def _record_log(self) -> None:
        if self._log and not self._is_log_recorded:
            self._stored.add_log(self._log.path)
            self._is_log_recorded = True

    def _save(self, feedback: list[Feedback], waited: float) -> FeedbackReply | None:
        """Store the labels and return the reply, or return None to wait for the log."""
        if self._log:
            self._log.flush()
            self._record_log()
        try:
            labels = find_rows(self._stored, feedback)
        except UnknownIdError:
            if self._log and waited < _WAIT_SECONDS:
                return None
            raise
        with_row = (
            label for each, label in zip(feedback, labels, strict=True) if each.id and each.row
        )
        if (
            self._log
            and waited < _WAIT_SECONDS_WITH_ROW
            and not all(label.prediction for label in with_row)
        ):
            return None
        added = self._stored.add(labels, "http")
        return {"new": added.new, "changed": added.changed, "unchanged": added.unchanged}

    def _parse(self, body: bytes) -> list[Feedback]:
        sent = json_object(body)
        if not isinstance(sent.get("feedback"), list):
            raise InputError('Send a list, as in {"feedback": [{"id": "...", "label": "..."}]}.')
        check_rows("feedback", len(sent["feedback"]))
        feedback = []
        for position, item in enumerate(validated(FEEDBACK_BODY, sent)["feedback"]):
            try:
                feedback.append(self._with_row(item, Feedback(self._labels(item))))
            except InputError as error:
                raise InputError(f"feedback[{position}]: {error}") from None
        return self._with_known_classes(feedback)

    def _labels(self, item: FeedbackItem) -> tuple[str, ...]:
        if self._watcher.loaded.model.multilabel:
            if "labels" not in item or "label" in item:
                raise InputError('This model is multi-label. Give "labels", a list of classes.')
            labels = tuple(map(as_text, item["labels"]))
        elif "label" not in item or "labels" in item:
            raise InputError('Give "label", the name of one class.')
        else:
            labels = (as_text(item["label"]),)
        if not all(0 < len(label.strip()) <= MAX_LABEL_CHARACTERS for label in labels):
            raise InputError(f"A class's name has 1 to {MAX_LABEL_CHARACTERS:,} characters.")
        return labels

    def _with_row(self, item: FeedbackItem, feedback: Feedback) -> Feedback:
        id = read_id(item["id"]) if "id" in item else ""
        given: list[Any] = [
            each for each in (item.get("text"), item.get("row")) if each is not None
        ]
        if len(given) > 1 or not (given or id):
            raise InputError('Give the "id" of an answer, or else one of "text" and "row".')
        if not given:
            return replace(feedback, id=id)
        inputs = self._watcher.loaded.model.inputs
        if not inputs.batch(given).texts[0].strip():  # this also checks the columns and the length
            raise InputError("The text is blank.")
        cells = input_cells(given[0], inputs.names, self._job.slices)
        row = Row.of(
            {name: as_text(cell) for name, cell in cells.items()}, inputs.text, id, inputs.features
        )
        return replace(feedback, id=id, row=row)

    def _with_known_classes(self, feedback: list[Feedback]) -> list[Feedback]:
        known = self._watcher.loaded.model.classes
        matched, unknown = match_classes(feedback, known)
        if unknown:
            known = [*known, *self._stored.known_classes()]
            matched, unknown = match_classes(feedback, known)
        if unknown and not self._job.refresh().allow_new_classes:
            raise InputError(
                f"{describe_unknown(self._stored.name, unknown, known)} Nothing was stored. To add "
                "a class, use `textmill feedback --yes`, or train with `allow_new_classes: true`."
            )
        return matched
