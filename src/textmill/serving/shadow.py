"""Hands a served model's traffic to a shadow process, which scores it with another version.

A request only adds its rows to a queue. When the shadow falls behind, rows are dropped and counted.
"""

import logging
import multiprocessing
import threading
import time
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from textmill.errors import InputError
from textmill.exporting.folder import Export, find_source
from textmill.serving.requests import PredictRequest
from textmill.serving.shadow_scorer import Served, Traffic, score_traffic
from textmill.serving.watcher import LoadedModel
from textmill.store.registry import Registry

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

    from textmill.models.model import Answer

logger = logging.getLogger(__name__)

MAX_WAITING_CHARACTERS = 1_000_000
_SEND_SECONDS = 0.25
_RESTART_SECONDS = 10


def shadowed_reference(registry: Registry, references: list[str], shadow: str) -> str:
    """Which of the served models `shadow` follows: the only one, or the one with its name."""
    if any(isinstance(find_source(each, registry), Export) for each in references):
        raise InputError("--shadow follows a model of the store, and not an exported folder.")
    name = registry.resolve(shadow).name
    matches = [each for each in references if registry.resolve(each).name == name]
    if len(choices := matches or references) > 1:
        raise InputError(
            f"--shadow {shadow} could follow any of {', '.join(choices)}. Serve that one alone."
        )
    return choices[0]


class Shadow:
    """The server's side of a shadow. `reference` is looked up anew, so an alias is followed."""

    def __init__(self, reference: str, log: Path | None) -> None:
        self._reference, self._log = reference, log
        self._lock = threading.Lock()
        self._waiting: list[Served] = []
        self._characters = self._dropped_rows = 0

    def offer(self, loaded: LoadedModel, request: PredictRequest, answers: "list[Answer]") -> None:
        """Queue a request that has been answered, or drop it if too much is waiting."""
        with self._lock:
            if self._characters > MAX_WAITING_CHARACTERS:
                self._dropped_rows += len(answers)
                return
            version, now, limit = str(loaded.version), time.time(), request.options.min_confidence
            for row, answer in zip(request.rows_for(loaded.model.inputs), answers, strict=True):
                label = answer.get("labels", answer.get("label"))
                self._waiting.append((version, limit, now, row, answer.get("id"), label))
                self._characters += len(str(row)) + 1

    def take(self) -> Traffic:
        """Empty the queue, and return what it held."""
        with self._lock:
            traffic = Traffic(self._waiting, self._dropped_rows)
            self._waiting, self._characters, self._dropped_rows = [], 0, 0
        return traffic

    def keep_sending(self) -> None:
        """Run the shadow process, and start another if it dies. It ends when the server does."""
        context = multiprocessing.get_context("spawn")
        while True:
            ours, theirs = context.Pipe()
            arguments = (theirs, self._reference, self._log)
            with theirs:
                context.Process(target=score_traffic, args=arguments, daemon=True).start()
            try:
                self._send_on_request(ours)
            except (OSError, EOFError):
                time.sleep(_RESTART_SECONDS)  # first, as the server itself may be stopping
                logger.warning("The shadow process ended. Starting another.")

    def _send_on_request(self, connection: "Connection") -> NoReturn:
        """Send rows whenever the shadow asks. It asks by sending its new status, or else None."""
        while True:
            if news := connection.recv():
                logger.info("%s", news)
            time.sleep(_SEND_SECONDS)
            connection.send(self.take())
