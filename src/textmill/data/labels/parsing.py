"""Parses label cells: names, lists, scores, and 0/1 columns."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from textmill.data.cells import as_score, as_text, cell_value
from textmill.data.labels.class_names import fold

YES = {"1", "1.0", "1,0", "true", "yes", "y", "x", "checked", "✓", "✔"}
NO = {"0", "0.0", "0,0", "false", "no", "n", "unchecked"}
_NUMPY_NUMBERS = re.compile(r"\[[\d.\s]+\]")
_NUMPY_GAP = re.compile(r"""(['"])\s+(['"])(?![,\]])""")  # between the names of ['a' 'b']
_BARE_VECTOR = re.compile(r"[01]([,;| ] ?[01]){2,}")  # such as 0,1,1
_THRESHOLD = 0.5
_ROUNDING = 0.02  # how far rounded probabilities may sum from 1

Cell = TypeVar("Cell", str, tuple[str, ...])  # of one column, or a row's cells in several


@dataclass
class Parsed(Generic[Cell]):
    """What each distinct cell means. A cell in neither `names` nor `unclear` is not labelled."""

    description: str  # for the summary: "lists of names"
    names: dict[Cell, list[str]] = field(default_factory=dict)
    unclear: set[Cell] = field(default_factory=set)
    multilabel: bool = False  # whether the cells call for a multi-label job
    vectors: bool | None = None  # whether lists were read as vectors; None if there were none


def parse_flags(
    rows: Counter[tuple[str, ...]], columns: list[str], blank_is_zero: bool
) -> Parsed[tuple[str, ...]]:
    """Several 0/1 columns, each named for a class. Surveys write that name in place of a 1."""
    blank = "0" if blank_is_zero else "not labelled yet"
    parsed = Parsed[tuple[str, ...]](f"0/1 columns, where a blank is {blank}", multilabel=True)
    ticks = [YES | ({fold(name)} - NO) for name in columns]
    for row in rows:
        cells = [fold(cell) for cell in row]
        if not (blank_is_zero or all(cells)):
            continue
        if all(
            not cell or cell in NO or cell in yes for cell, yes in zip(cells, ticks, strict=True)
        ):
            found = zip(columns, cells, ticks, strict=True)
            parsed.names[row] = [name for name, cell, yes in found if cell in yes]
        else:
            parsed.unclear.add(row)
    return parsed


def parse_structures(
    cells: Counter[str], known: Sequence[str], vectors: bool | None, single: bool
) -> Parsed[str] | None:
    """A column that holds lists or objects, or None if it holds only plain names.

    `vectors` says whether `[0, 1, 0]` marks classes by position, or is None to tell from the
    cells. With `single`, the highest score is the label. A cell in `known` is a class's name.
    """
    whole = set(known)
    values = {cell: None if cell.strip() in whole else load_structure(cell) for cell in cells}
    if all(cell.startswith(("[", "{")) for cell in cells):
        unquoted = {c: _unquoted_list(c) for c in cells if values[c] is None and c not in whole}
        items = [item for each in unquoted.values() for item in each or []]
        if len(set(items)) < len(items):  # or else `[bug]` and `[idea, big]` are names
            values |= unquoted
    if vectors is not False and all(map(_BARE_VECTOR.fullmatch, cells)):
        values = {cell: re.findall("[01]", cell) for cell in cells}
    lists = {cell: value for cell, value in values.items() if isinstance(value, list)}
    objects = {cell: value for cell, value in values.items() if isinstance(value, dict)}
    if not lists and not objects:
        return None
    if vectors is None and lists:
        vectors = _are_vectors(list(lists.values()))
    parsed = Parsed[str]("lists of names", vectors=vectors)
    structured_rows = sum(cells[cell] for cell in (*lists, *objects))

    choices = {c: value["choices"] for c, value in objects.items() if value.keys() == {"choices"}}
    scores = {cell: value for cell, value in objects.items() if cell not in choices}
    if vectors and lists:
        width = Counter(len(each) for each in lists.values() if each).most_common(1)
        for cell, vector in lists.items():
            if vector and len(vector) != width[0][0]:
                parsed.unclear.add(cell)
            else:
                scores[cell] = dict(enumerate(vector))
        lists = {}
    for cell, listing in (lists | choices).items():
        if (names := _item_names(listing)) is None:
            parsed.unclear.add(cell)
        else:
            parsed.names[cell] = names
    if scores:
        _add_scores(scores, single, parsed)

    # Label Studio writes a lone choice as a plain name. Among other tools' lists, plain text that
    # names none of their classes is more likely a broken cell than a new class.
    listed = {fold(name) for names in (known, *parsed.names.values()) for name in names}
    expects_plain = bool(choices) or 2 * structured_rows <= cells.total()
    for cell in cells:
        if values[cell] is None and (expects_plain or fold(cell) in listed):
            parsed.names[cell] = [cell]
        elif values[cell] is None:
            parsed.unclear.add(cell)
    several = any(len(set(names)) > 1 for names in parsed.names.values())
    one_class = bool(lists) and len(listed) == 1  # `["spam"]` against `[]`
    parsed.multilabel |= several or one_class
    return parsed


def load_structure(cell: str) -> list[Any] | dict[Any, Any] | None:
    """The list or object in a cell, as JSON, Python or NumPy prints it. `[bug]` is neither."""
    text = cell.strip()
    if text.startswith("(") and not text.startswith(("('", "()")):  # a range, such as (1, 5)
        return None
    if _NUMPY_NUMBERS.fullmatch(text):
        text = f"[{','.join(text[1:-1].split())}]"
    elif text.startswith("['"):
        text = _NUMPY_GAP.sub(r"\1, \2", text)
    value = [] if text == "set()" else cell_value(text)
    if isinstance(value, list) and value and all(map(_is_scored_label, value)):
        return {as_text(each["label"]): each["score"] for each in value}
    return None if isinstance(value, str) else value


def _is_scored_label(item: object) -> bool:
    """Whether an item is one class's score, as Hugging Face's pipelines write it."""
    return isinstance(item, dict) and item.keys() == {"label", "score"}


def _unquoted_list(cell: str) -> list[str] | None:
    """The items of `[a, b]` as Java and Spark print it, or of PostgreSQL's `{a,b}`."""
    match = re.fullmatch(r"""[\[{]((?:"[^"]*"|[^\[\]{}"':])*)[\]}]""", cell.strip())
    return (
        [item.strip(' "') for item in re.findall(r'\s*"[^"]*"|[^,]+', match[1])] if match else None
    )


def _are_vectors(lists: list[list[Any]]) -> bool:
    """Whether lists hold a 0 or 1 (or a probability) for each class, and not class numbers."""
    numeric = [each for each in lists if len(each) > 1 and None not in map(as_score, each)]
    filled = sum(map(bool, lists))
    if 2 * len(numeric) <= filled:
        return False
    # As class numbers, 0 and 1 can only make the lists [0], [1], [0, 1] and [1, 0].
    return len(numeric) == filled or any(sorted(map(float, each)) != [0, 1] for each in numeric)


def _item_names(items: object) -> list[str] | None:
    """The names in a list, or None if it holds other things. GitHub's are `{"name": ...}`."""
    if not isinstance(items, list):
        return None
    items = [each.get("name", each) if isinstance(each, dict) else each for each in items]
    if any(isinstance(each, dict | list | tuple) for each in items):
        return None
    return [name for name in map(as_text, items) if name.strip()]


def _add_scores(cells: dict[str, dict[Any, Any]], single: bool, parsed: Parsed[str]) -> None:
    """Add cells that give each class a score from 0 to 1."""
    valid: dict[str, dict[Any, Any]] = {}
    for cell, written in cells.items():
        scores: dict[Any, Any] = {name: as_score(value) for name, value in written.items()}
        if None in scores.values():
            parsed.unclear.add(cell)
        elif scores:
            valid[cell] = scores
    classes = set().union(*valid.values())
    exclusive = single or all(abs(sum(each.values()) - 1) <= _ROUNDING for each in valid.values())
    for cell, scores in valid.items():
        least = max(scores.values()) if exclusive else _THRESHOLD
        names = [str(name) for name, score in scores.items() if score >= least and score > 0]
        if exclusive and len(names) > 1:  # a tie
            parsed.unclear.add(cell)
        elif names or len(scores) == len(classes):  # a class with no score is not known to be 0
            parsed.names[cell] = names
            parsed.multilabel |= not names
    what = "vectors, with classes named by position from 0" if parsed.vectors else "scores"
    rule = "the highest value is the label" if exclusive else f"{_THRESHOLD} or more is a label"
    parsed.description = f"{what}; {rule}"
