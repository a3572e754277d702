"""Guesses from the columns' names and contents which hold the text and the label."""

import re
from collections.abc import Sequence
from typing import TypeVar

import pandas as pd

from textmill.data.column_names import match_column, plain_name
from textmill.data.columns import infer_kind
from textmill.data.labels.class_names import fold
from textmill.data.labels.parsing import NO, YES
from textmill.errors import InputError

_TEXT_NAMES = ("text", "content", "message", "body", "tweet", "comment", "review", "sentence")
_LABEL_NAMES = ("label", "labels", "class", "category", "target", "sentiment", "intent", "topic")
# The text's own title, perhaps nested in an export. A `job_title` or `product_title` is not one.
_TITLE_NAME = re.compile(
    r"((data|fields|inputs|ticket|issue|case|e?mail|message|post|review|article|news|question)[_.])?"
    r"(title|subject|summary|headline)"
)
_PARTS = re.compile("[|,;]")  # of a cell that lists several classes
NO_LABELS_YET = (
    "If the texts have no labels yet, list two or more classes with --classes FILE, or label "
    "some texts with `textmill label`. If you have done that, give the same name with --name."
)
_SAMPLE_ROWS = 2_000
_MOST_CATEGORIES = 100
_FEWEST_FLAG_COLUMNS = 3  # two 0/1 columns may well be a label and something else
_PROSE_SPACES = 4  # in the average cell
_Rows = TypeVar("_Rows", pd.DataFrame, "pd.Series[str]")


def guess_text(table: pd.DataFrame, sample: pd.DataFrame, defined: str | None) -> list[str]:
    """The main text column, after any title columns. `defined` is the format's own."""
    titles = [name for name in sample.columns if _is_title(sample[name])]
    rest = sample.drop(columns=titles)
    named = present([defined or ""], sample) or _with_usual_name(_TEXT_NAMES, rest)
    if description := match_column("description", rest.columns):
        # In a help desk's export, the description is the request and comments are replies to it.
        only_comment = [plain_name(name) for name in named] == ["comment"]
        if titles and (only_comment or not named):
            named = [description]
        elif only_comment and _is_varied(rest[description]):
            named.append(description)
    wordy = [name for name in sample.columns if _is_words(sample[name])] or list(sample.columns)
    lengths = {name: sample[name].str.len().mean() for name in wordy}
    longest = [name for name, length in lengths.items() if 2 * length >= max(lengths.values())]
    if titles:  # they can be the whole text, so only a column of varied prose joins them
        named = [name for name in named if name in wordy]
        longest = [n for n in longest if n not in titles and 2 * rest[n].nunique() > len(rest)]
        if not named and not longest:
            return titles
    return [*titles, _only_choice(table, "text", named, longest)]


def guess_label(table: pd.DataFrame, sample: pd.DataFrame) -> list[str]:
    """One label column, or several 0/1 columns if nothing else could be the label."""
    named = _with_usual_name(_LABEL_NAMES, sample)
    repeating = [
        name
        for name in sample.columns
        if 2 <= sample[name].nunique() <= len(sample) / 2
        and infer_kind(name, sample[name].tolist()) not in ("date", "time")
    ]
    if not named and len(repeating) > 1 and all(_is_flags(sample[name]) for name in repeating):
        # The sample may hold no row of a rare class.
        flags = [name for name in sample.columns if name in repeating or _is_flags(table[name])]
        if len(flags) >= _FEWEST_FLAG_COLUMNS:
            return flags
    is_only_one = sample.shape[1] == 1 and not match_column("id", sample.columns)
    return [_only_choice(table, "label", named, list(sample.columns) if is_only_one else repeating)]


def find_label(table: pd.DataFrame, sample: pd.DataFrame, classes: Sequence[str]) -> list[str]:
    """The column called `label`, else any that holds these classes. Empty if none does.

    An unlabelled export often has a column such as `channel`, which must not pass for the label.
    """
    if called := _with_usual_name(_LABEL_NAMES[:2], sample):
        return called[:1]
    names = set(map(fold, classes))
    flags = [name for name in sample.columns if fold(name) in names and _is_flags(table[name])]
    if len(flags) > 1:
        return flags
    named = _with_usual_name(_LABEL_NAMES, sample)
    if not names:  # then only a column that someone has begun to fill in can be told apart
        return [name for name in named if (table[name].str.strip() == "").mean() > 0.5][:1]
    # Any column may hold yes and no, or small numbers, so then its name has to tell.
    are_codes = all(name in {*YES, *NO} or name.isdecimal() for name in names)
    holding = [
        name
        for name in (named if are_codes else sample.columns)
        if not name.startswith("textmill:") and _holds_classes(table[name], names)
    ]
    named = [name for name in named if name in holding]
    return [_only_choice(table, "label", named, holding)] if holding else []


def unused_texts(table: pd.DataFrame, left_out: list[str]) -> list[str]:
    """A note if some of the columns that are left out hold titles or sentences."""
    sample = sample_of(table)
    prose = [
        name
        for name in left_out
        if _is_title(sample[name])
        or (sample[name].str.count(" ").mean() >= _PROSE_SPACES and _is_words(sample[name]))
    ]
    advice = "To learn from it too, give --text once for each text column."
    return [f"There is also text in {quoted(prose)}. {advice}"] if prose else []


def _holds_classes(cells: "pd.Series[str]", names: set[str]) -> bool:
    """Whether most filled cells name one of these classes, or the cells name half of them."""
    filled = [cell for cell in map(fold, sample_of(cells[cells != ""])) if cell]
    naming = sum(
        cell in names or not names.isdisjoint(part.strip(" []'\"") for part in _PARTS.split(cell))
        for cell in filled
    )
    return 2 * naming > len(filled) or 2 * len(names & set(filled)) >= max(len(names), 4)


def _only_choice(table: pd.DataFrame, role: str, named: list[str], likely: list[str]) -> str:
    """The column called `role`, else the only one with a usual name, else the only likely one."""
    if named and (len(named) == 1 or match_column(role, named[:1])):
        return named[0]
    if not named and len(likely) == 1:
        return likely[0]
    if role == "label" and len(table.columns) == 1:
        raise InputError(f"The data has only one column, so no labels. {NO_LABELS_YET}")
    several = "several 0/1 columns" if role == "label" else "several columns"
    raise InputError(
        f"Say which column holds the {role}, with --{role}. {describe_columns(table)} "
        f"For {several}, repeat --{role}." + (f" {NO_LABELS_YET}" if role == "label" else ""),
        summary="It is not clear which columns hold the text and the label.",
    )


def _is_flags(cells: "pd.Series[str]") -> bool:
    """Whether a column holds only ones, zeros and blanks, and not the same in every row."""
    allowed, values = {"", fold(str(cells.name)), *YES, *NO}, cells.unique()
    return len(values) > 1 and all(fold(value) in allowed for value in values)


def _is_title(cells: "pd.Series[str]") -> bool:
    """Whether a column holds titles. One whose values mostly repeat is a category."""
    named = _TITLE_NAME.fullmatch(plain_name(str(cells.name)))
    return bool(named) and _is_varied(cells) and _is_words(cells)


def _is_varied(cells: "pd.Series[str]") -> bool:
    filled = cells[cells != ""]
    return filled.nunique() > min(len(filled) / 4, _MOST_CATEGORIES)


def _is_words(cells: "pd.Series[str]") -> bool:
    """Whether a column holds language, and not dates, numbers, codes, links or JSON."""
    start = "".join(cells.head(200).str[:200])
    is_data = cells.str.match(r'[\[{]+"|https?://\S+$').mean() > 0.5
    return not is_data and sum(map(str.isalpha, start)) > sum(map(str.isdigit, start))


def sample_of(table: _Rows) -> _Rows:
    return table.iloc[:: max(1, len(table) // _SAMPLE_ROWS)]


def _with_usual_name(usual: Sequence[str], table: pd.DataFrame) -> list[str]:
    return [found for name in usual if (found := match_column(name, table.columns))]


def present(names: list[str], table: pd.DataFrame) -> list[str]:
    """The names as the table spells them, or none if any is missing."""
    found = _with_usual_name(names, table)
    return found if len(found) == len(names) else []


def describe_columns(table: pd.DataFrame) -> str:
    return f"The columns are {quoted(list(table.columns))}."


def quoted(names: list[str]) -> str:
    return ", ".join(repr(name[:60]) for name in names[:60])
