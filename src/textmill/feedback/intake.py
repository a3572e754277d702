"""Matches feedback, from a file or over HTTP, with its rows and the model's classes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import TYPE_CHECKING

from textmill.data.labels.class_names import fold
from textmill.errors import InputError
from textmill.feedback.records import NewLabel, Origin, Row, check_same_text, is_same_text, text_id

if TYPE_CHECKING:
    from textmill.feedback.database import LabelStore

_NAMED = 5  # ids or classes in one message


@dataclass(frozen=True)
class Feedback:
    """A label as someone sent it: for an id, for a whole row, or for a row with its id."""

    labels: tuple[str, ...]
    id: str = ""
    row: Row | None = None
    origin: Origin = "selected"  # an answer that was marked for checking is sampled anyway
    mended: bool = False  # whether it is for a row that `label --doubts` offered


class UnknownIdError(InputError):
    """Some ids are neither stored nor in a prediction log."""

    def __init__(self, ids: Sequence[str], stored: "LabelStore") -> None:
        logs = ", ".join(path.name for path in stored.logs().paths)  # a client gets no full path
        why = (
            f"An id lasts as long as its line in the prediction log ({logs})."
            if logs
            else "Ids come from `textmill serve --prediction-log`, and there is no such log here."
        )
        super().__init__(
            f"{stored.name} has no row with {_listed('the id', 'the ids', ids)}. {why} "
            "Nothing was stored. Leave those ids out, or send their texts too."
        )


def find_rows(stored: "LabelStore", feedback: Sequence[Feedback]) -> list[NewLabel]:
    """The labels with their rows. Raises an error for an unknown id, or one with two texts."""
    ids = {each.id for each in feedback if each.id}
    logged = stored.logs().find(ids)
    rows = {label.row.id: label.row for label in stored.current(ids - logged.keys())}
    labels, unknown = [], []
    for each in feedback:
        if answers := logged.get(each.id):
            for other in filter(None, [each.row, *(answer.row for answer in answers)]):
                check_same_text(answers[0].row, other)
            answer = next((a for a in answers if a.prediction.check), answers[0])
            label = answer.labelled(each.labels)
            labels.append(replace(label, origin="sampled") if each.origin == "sampled" else label)
        elif row := each.row or rows.get(each.id):
            labels.append(NewLabel(row, each.labels, each.origin))
        else:
            unknown.append(each.id)
    if unknown:
        raise UnknownIdError(list(dict.fromkeys(unknown)), stored)
    return labels


def with_free_ids(stored: "LabelStore", feedback: Sequence[Feedback]) -> list[Feedback]:
    """The feedback. A row whose id belongs to another text gets an id made from its own text."""
    ids = {each.id for each in feedback if each.id}
    rows = {id: answers[0].row for id, answers in stored.logs().find(ids).items()}
    rows |= {label.row.id: label.row for label in stored.current(ids)}
    return [
        replace(each, id="", row=replace(each.row, id=text_id(each.row.text)))
        if each.row and not is_same_text(each.row, rows.setdefault(each.row.id, each.row))
        else each
        for each in feedback
    ]


def match_classes(
    feedback: Sequence[Feedback], known: Iterable[str]
) -> tuple[list[Feedback], list[str]]:
    """The feedback with each class spelled as it is known, and the classes that are not known."""
    exact = set(known)
    spelling = {fold(name): name for name in sorted(exact, reverse=True)}

    def spelled(name: str) -> str:
        return name if name in exact else spelling.setdefault(fold(name), name.strip())

    matched = [replace(each, labels=tuple(map(spelled, each.labels))) for each in feedback]
    return matched, [name for name in spelling.values() if name not in exact]


def describe_unknown(model: str, unknown: Sequence[str], known: Iterable[str]) -> str:
    """A sentence that names the unknown classes, and a known one that may have been meant."""
    close = get_close_matches(unknown[0][:200], list(known), n=1)
    hint = f" The nearest to {unknown[0]!r:.80} is {close[0]!r}." if close else ""
    return f"{model} does not have {_listed('the class', 'the classes', unknown)}.{hint}"


def _listed(one: str, several: str, names: Sequence[str]) -> str:
    shown = ", ".join(f"{name!r:.80}" for name in names[:_NAMED])
    more = f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else ""
    return f"{one if len(names) == 1 else several} {shown}{more}"
