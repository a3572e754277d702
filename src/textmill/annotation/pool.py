"""The rows that wait for a label, from a file or from the prediction log."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from textmill.arrays import Floats, Rows
from textmill.data.dataset import stable_hashes, text_keys
from textmill.data.labelled_rows import LabelledRows
from textmill.data.labels import LabelSet
from textmill.feedback.log_reader import LoggedAnswer
from textmill.feedback.records import MAX_ID_CHARACTERS, Origin, Prediction, Row

Reason = Literal["sampled", "uncertain", "unseen", "typical", "doubt"]
MAX_POOL_ROWS = 100_000  # if there are more, a random sample is used
SAMPLE_EVERY = 5  # one row in this many is a random check
_SUGGESTIONS = 9  # one for each number key


@dataclass(frozen=True)
class Task:
    """A row that a person is asked to label."""

    key: str  # see `Pool.keys`
    row: Row
    place: str  # where a person can find the row
    origin: Origin
    reason: Reason
    suggestions: Sequence[str] = ()  # classes, the likeliest first
    predicted: LabelSet = ()
    current: LabelSet | None = None  # the label that is in doubt
    prediction: Prediction | None = None  # the server's, if the row is from the log

    def suggesting(self, classes: list[str], log_odds: Floats, multilabel: bool) -> "Task":
        """This task, with the classes that a model's scores suggest."""
        order = np.argsort(-log_odds, kind="stable")
        predicted = np.flatnonzero(log_odds > 0) if multilabel else order[:1]
        likeliest = [classes[n] for n in order[:_SUGGESTIONS]]
        return replace(self, suggestions=likeliest, predicted=tuple(classes[n] for n in predicted))


@dataclass(frozen=True)
class Pool:
    """Rows to label.

    The first `fixed` rows are random checks or doubted labels, and are shown in their order. A
    model picks among the rest.
    """

    keys: list[str]  # a hash of each row's text, or the `id_key` of an answer marked for checking
    texts: list[str]
    task: Callable[[int], Task]  # for the row at a position
    fixed: int
    mixed: bool  # whether the fixed rows are spread among the others, rather than coming first
    left_out: int = 0  # rows past `MAX_POOL_ROWS`

    def is_fixed_turn(self, turn: int) -> bool:
        """Whether a fixed row is due, when `turn` rows have been labelled or handed out."""
        return not self.mixed or turn % SAMPLE_EVERY == SAMPLE_EVERY // 2


def keys_of(texts: Iterable[str]) -> list[str]:
    """A key for each text, which ignores case and spacing."""
    return [*map(str, text_keys(texts).tolist())]


def id_key(id: str) -> str:
    return f"id {id}"


def table_pool(rows: LabelledRows, labelled: set[str]) -> Pool:
    """The table's distinct texts that have no label, except those whose keys are in `labelled`.

    A fifth of them are set apart by their hashes, to be drawn at random. No model ever picks one of
    those, so they stay a fair sample however many others are picked, in this run or another.
    """
    blank = np.flatnonzero(~rows.has_label)
    texts = joined_texts(rows, blank)
    keys = keys_of(texts)
    order, drawn = _in_random_order(keys, texts, labelled)
    fixed = min(drawn, max(MAX_POOL_ROWS // SAMPLE_EVERY, MAX_POOL_ROWS - len(order) + drawn))
    kept = np.concatenate([order[:fixed], order[drawn:]])[:MAX_POOL_ROWS]
    row_at = row_maker(rows)

    def task(position: int) -> Task:
        row, key = int(blank[kept[position]]), keys[kept[position]]
        if position < fixed:
            return Task(key, row_at(row), rows.info.name(row), "sampled", "sampled")
        return Task(key, row_at(row), rows.info.name(row), "selected", "typical")

    left_out = len(order) - len(kept)
    return Pool([keys[n] for n in kept], [texts[n] for n in kept], task, fixed, True, left_out)


def log_pool(answers: Iterable[LoggedAnswer], labelled: set[str]) -> Pool:
    """The answers that were marked for checking, the newest first, and then the other texts.

    Only the marked ones count as sampled. The others are no fair sample, since the answers that
    people have corrected are missing from them.
    """
    marked: dict[str, LoggedAnswer] = {}
    others: dict[str, LoggedAnswer] = {}
    left_out = 0
    for answer in answers:
        if answer.prediction.check:
            marked[id_key(answer.row.id)] = answer
        elif len(others) < MAX_POOL_ROWS:
            others[answer.row.text] = answer
        else:
            left_out += answer.row.text not in others
    first = [(key, answer) for key, answer in marked.items() if key not in labelled]
    first.sort(key=lambda pair: pair[1].prediction.time, reverse=True)
    texts, keys = list(others), keys_of(others)
    covered = labelled.union(keys_of(answer.row.text for _, answer in first))
    rest = [(keys[n], others[texts[n]]) for n in _in_random_order(keys, texts, covered)[0]]
    pairs = first + rest

    def task(position: int) -> Task:
        key, answer = pairs[position]
        row, prediction = answer.row, answer.prediction
        place = f"{prediction.time:%Y-%m-%d %H:%M} UTC"
        if prediction.check:
            return Task(key, row, place, "sampled", "sampled", prediction=prediction)
        return Task(key, row, place, "selected", "typical", prediction=prediction)

    texts = [answer.row.text for _, answer in pairs]
    return Pool([key for key, _ in pairs], texts, task, len(first), False, left_out)


def joined_texts(rows: LabelledRows, positions: Rows) -> list[str]:
    """The text of each of these rows, as a model reads it."""
    columns = (rows.table[name].iloc[positions].tolist() for name in rows.inputs.text)
    return [*map("\n".join, zip(*columns, strict=True))]


def row_maker(rows: LabelledRows) -> Callable[[int], Row]:
    """A function that gives the row at a position of the table, without its label cells."""
    table = rows.table.drop(columns=rows.labels.labelling.columns)
    _, first, counts = np.unique(rows.info.ids, return_inverse=True, return_counts=True)

    def row_at(position: int) -> Row:
        id = rows.info.ids[position]
        is_usable = counts[first[position]] == 1 and len(id) <= MAX_ID_CHARACTERS
        cells = dict(zip(table.columns, table.iloc[position].tolist(), strict=True))
        return Row.of(cells, rows.inputs.text, id if is_usable and id.isprintable() else "")

    return row_at


def _in_random_order(keys: list[str], texts: list[str], labelled: set[str]) -> tuple[Rows, int]:
    """The first row of each text that needs a label, and how many of them are set apart."""
    # The key is hashed again, so that this draw is independent of whether the row is held out.
    draws, first = np.unique(stable_hashes(f"draw {key}" for key in keys), return_index=True)
    needed = np.array([keys[n] not in labelled and bool(texts[n].strip()) for n in first], bool)
    return first[needed], int((draws[needed] < 2**64 // SAMPLE_EVERY).sum())
