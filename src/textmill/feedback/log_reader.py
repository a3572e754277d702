"""Reads a model's prediction logs."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path

import orjson

from textmill.data.cells import as_text
from textmill.errors import TextmillError
from textmill.feedback.log_files import LogFile, file_numbers, older_file, open_files, parse_line
from textmill.feedback.records import NewLabel, Origin, Prediction, Row

_ERASED = b"{ "  # an erased line is padded to its old length, so that no other line moves


@dataclass(frozen=True)
class LoggedAnswer:
    """One line of a prediction log."""

    row: Row
    prediction: Prediction
    scores: dict[str, float]  # only the best few, if the request gave `top_k`
    familiarity: float | None  # None from a model of release 0.3

    def labelled(self, labels: tuple[str, ...]) -> NewLabel:
        """A label for this row, which is sampled only if it was marked for checking."""
        origin: Origin = "sampled" if self.prediction.check else "selected"
        return NewLabel(self.row, labels, origin, self.prediction)


@dataclass(frozen=True)
class LogReader:
    """One model's answers in its prediction logs. Servers may be writing to them meanwhile."""

    model: str
    paths: Sequence[Path]  # the current file of each log

    def answers(self, since: datetime | None = None) -> Iterator[LoggedAnswer]:
        """Every answer, or those from a time on. Each log is read from its oldest line."""
        with _explained():
            for file in self._open():
                if since and os.fstat(file.stream.fileno()).st_mtime < since.timestamp() - 1:
                    continue
                file.stream.seek(0)
                for answer in filter(None, map(self._answer, file.stream)):
                    if since is None or answer.prediction.time >= since:
                        yield answer

    def find(self, ids: Collection[str]) -> dict[str, list[LoggedAnswer]]:
        """The answers that each of the ids was given, oldest first. An unknown id is left out."""
        found, wanted = defaultdict[str, list[LoggedAnswer]](list), set(ids)
        with _explained():
            for file in self._open() if wanted else ():
                for _, line in file.find(wanted):
                    if (answer := self._answer(line)) and answer.row.id in wanted:
                        found[answer.row.id].append(answer)
        return {id: sorted(each, key=lambda a: a.prediction.time) for id, each in found.items()}

    def marks(self) -> dict[tuple[str, date], int]:
        """How many ids were marked for checking, by the key of the file and the day in UTC."""
        with _explained():
            return {(file.key, day): n for file in self._open() for day, n in file.marks().items()}

    def erase(self, ids: Collection[str]) -> None:
        """Blank the input cells of the ids' lines. The ids are unknown from then on."""
        wanted = set(ids)
        with _explained():
            for file in self._open("rb+"):
                for offset, line in list(file.find(wanted)):
                    if (answer := self._answer(line)) and answer.row.id in wanted:
                        blank = orjson.dumps(
                            orjson.loads(line) | dict.fromkeys(answer.row.cells, "")
                        )
                        file.stream.seek(offset)
                        file.stream.write(b"{" + blank[1:].rjust(len(line) - 2))

    def files(self) -> list[Path]:
        """The paths of the logs' current and older files."""
        return [older_file(log, n) for log in self.paths for n in [0, *file_numbers(log)]]

    def _open(self, mode: str = "rb") -> Iterator[LogFile]:
        for path in self.paths:
            with open_files(path, self.model, mode) as files:
                yield from files

    def _answer(self, line: bytes) -> LoggedAnswer | None:
        cells, fields = parse_line(line) or ({}, {})
        if fields.get("model") != self.model or line.startswith(_ERASED):
            return None
        row = Row.of(
            {name: as_text(cell) for name, cell in cells.items()},
            fields.get("text_columns") or [next(iter(cells))],
            fields.get("id", ""),  # release 0.3 logged none
        )
        scores = fields["scores"]
        likeliest = max(scores, key=scores.__getitem__)
        given = fields["labels"] if "labels" in fields else fields["label"]
        prediction = Prediction(
            datetime.fromisoformat(fields["time"]),
            fields["version"],
            (likeliest,) if given is None else (given,) if "label" in fields else tuple(given),
            scores[likeliest],
            withheld=given is None,
            check=fields.get("check", False),
        )
        return LoggedAnswer(row, prediction, scores, fields.get("familiarity"))


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise TextmillError(f"The prediction log cannot be used: {error}.") from None
