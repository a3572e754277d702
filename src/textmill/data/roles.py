"""Decides which columns are the text, the label and the features."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar

import pandas as pd

from textmill.config.job import Job
from textmill.data.column_names import match_column, plain_name
from textmill.data.columns import infer_kind
from textmill.data.inputs import Inputs
from textmill.data.labels import Labelling
from textmill.data.labels.class_names import fold
from textmill.data.labels.parsing import NO, YES
from textmill.data.labels.rule import LabelRule
from textmill.data.lineage import Lineage
from textmill.data.reading import read_table
from textmill.data.source_info import source_info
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
    "some texts with `textmill label`."
)
_SAMPLE_ROWS = 2_000
_MOST_CATEGORIES = 100
_FEWEST_FLAG_COLUMNS = 3  # two 0/1 columns may well be a label and something else
_PROSE_SPACES = 4  # in the average cell
_Rows = TypeVar("_Rows", pd.DataFrame, "pd.Series[str]")


def named_columns(job: Job) -> list[str]:
    """Every column that the job names."""
    rule_columns = LabelRule(job.label_rule).columns if job.label_rule else []
    optional = filter(None, [job.id, job.split.group, job.split.time])
    inputs_and_labels = [*job.text, *job.label, *rule_columns, *job.feature]
    return list(dict.fromkeys([*inputs_and_labels, *job.slices, *optional]))


def read_job_data(job: Job) -> pd.DataFrame:
    """The table that the job's `data` names."""
    return read_table(job.data, job, expected=named_columns(job), query=job.query, settle=True)


def require_columns(table: pd.DataFrame, names: Sequence[str], source: str) -> None:
    if missing := [name for name in names if name not in table.columns]:
        raise InputError(
            f"{source} has no column {_quoted(missing)}. {_found(table)}",
            summary="The data lacks a column that the job needs.",
        )


def text_columns(
    table: pd.DataFrame, job: Job, champion: Lineage | None = None, usual: Sequence[str] = ()
) -> list[str]:
    """The job's text columns, else the champion's, else the `usual` ones, else the likeliest."""
    sample = _sample(table).drop(columns=named_columns(job), errors="ignore")
    text = job.text
    if champion:
        # A version that did not save its text columns was given at least its first input.
        text = text or _present(champion.labelling.text_columns or champion.columns[:1], sample)
        sample = sample.drop(columns=_champions_label(sample, job, champion))
    text = text or _present(list(usual), sample)
    return list(dict.fromkeys(text or _guess_text(table, sample, source_info(table).text)))


def assign_roles(
    table: pd.DataFrame,
    job: Job,
    champion: Lineage | None = None,
    classes: Sequence[str] = (),
    usual_text: Sequence[str] = (),
    *,
    may_lack_labels: bool = False,
) -> tuple[Inputs, Labelling]:
    """The model's inputs and the way to read its labels.

    What the job leaves open follows the champion, then the file's format, then the columns' names
    and contents. If the `classes` are known, the table need not have a label column.
    """
    named = named_columns(job)
    require_columns(table, named, "The data")
    text = text_columns(table, job, champion, usual_text)
    sample = _sample(table).drop(columns=[*named, *text], errors="ignore")
    label = list(dict.fromkeys(job.label)) or _champions_label(sample, job, champion)
    if not label and not job.label_rule:
        label = _present([source_info(table).label or ""], sample) or (
            _find_label(table, sample, [*classes, *job.class_names])
            if classes or may_lack_labels
            else _guess_label(table, sample)
        )

    labelling = Labelling(label, job.label_rule, **_cell_settings(job))
    if champion and champion.has_file_labels and label and keeps_reading(job, champion):
        same_columns = set(label) == set(_present(champion.labelling.columns, table))
        only_renamed = not job.label and len(label) == len(champion.labelling.columns)
        if same_columns or only_renamed:
            labelling = replace(champion.labelling, columns=label)
    elif (
        champion and job.multilabel is None and champion.labelling.multilabel is True and not label
    ):
        labelling = replace(labelling, multilabel=True)
    labelling = replace(labelling, class_names=job.class_names, text_columns=text)
    if leaking := [name for name in [*text, *job.feature] if name in labelling.sources]:
        raise InputError(
            f"{_quoted(leaking)} cannot be a text or a feature, because the label comes from it."
        )
    kinds = {
        name: job.feature_kinds.get(name) or infer_kind(name, table[name].tolist())
        for name in job.feature
    }
    return Inputs.from_table(table, text, kinds, job), labelling


def with_text_column(table: pd.DataFrame, inputs: Inputs) -> pd.DataFrame:
    """The table, with its text column under the model's name for it if it has another."""
    if len(inputs.text) == 1 and inputs.text[0] not in table:
        with suppress(InputError):  # the caller then says which column is needed
            theirs = _guess_text(table, _sample(table), source_info(table).text)[-1]
            return table.rename(columns={theirs: inputs.text[0]})
    return table


def label_columns(table: pd.DataFrame, inputs: Inputs, classes: Sequence[str]) -> list[str]:
    """The columns that hold labels, for a model whose own data had no label column."""
    sample = _sample(table).drop(columns=inputs.names, errors="ignore")
    found = _present([source_info(table).label or ""], sample)
    return found or _find_label(table, sample, classes) or _guess_label(table, sample)


def keeps_reading(job: Job, champion: Lineage) -> bool:
    """Whether the job sets nothing that contradicts how the champion read its label cells."""
    settings = _cell_settings(job).items()
    return all(value in (None, getattr(champion.labelling, key)) for key, value in settings)


def unused_texts(table: pd.DataFrame, left_out: list[str]) -> list[str]:
    """A note if some of the columns that are left out hold titles or sentences."""
    sample = _sample(table)
    prose = [
        name
        for name in left_out
        if _is_title(sample[name])
        or (sample[name].str.count(" ").mean() >= _PROSE_SPACES and _is_words(sample[name]))
    ]
    advice = "To learn from it too, give --text once for each text column."
    return [f"There is also text in {_quoted(prose)}. {advice}"] if prose else []


def _cell_settings(job: Job) -> dict[str, Any]:
    return {
        "separator": job.label_separator,
        "multilabel": job.multilabel,
        "vectors": job.label_vectors,
        "blank_is_zero": job.blank_is_zero,
    }


def _champions_label(sample: pd.DataFrame, job: Job, champion: Lineage | None) -> list[str]:
    is_open = not job.label and not job.label_rule
    return _present(champion.labelling.columns, sample) if champion and is_open else []


def _guess_text(table: pd.DataFrame, sample: pd.DataFrame, defined: str | None) -> list[str]:
    """The main text column, after any title columns. `defined` is the format's own."""
    titles = [name for name in sample.columns if _is_title(sample[name])]
    rest = sample.drop(columns=titles)
    named = _present([defined or ""], sample) or _with_usual_name(_TEXT_NAMES, rest)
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


def _guess_label(table: pd.DataFrame, sample: pd.DataFrame) -> list[str]:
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
    return [
        _only_choice(
            table, "label", named, repeating if sample.shape[1] > 1 else list(sample.columns)
        )
    ]


def _find_label(table: pd.DataFrame, sample: pd.DataFrame, classes: Sequence[str]) -> list[str]:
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


def _holds_classes(cells: "pd.Series[str]", names: set[str]) -> bool:
    """Whether most filled cells name one of these classes, or the cells name half of them."""
    filled = [cell for cell in map(fold, _sample(cells[cells != ""])) if cell]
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
    several = "several 0/1 columns" if role == "label" else "several columns"
    raise InputError(
        f"Say which column holds the {role}, with --{role}. {_found(table)} "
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


def _sample(table: _Rows) -> _Rows:
    return table.iloc[:: max(1, len(table) // _SAMPLE_ROWS)]


def _with_usual_name(usual: Sequence[str], table: pd.DataFrame) -> list[str]:
    return [found for name in usual if (found := match_column(name, table.columns))]


def _present(names: list[str], table: pd.DataFrame) -> list[str]:
    """The names as the table spells them, or none if any is missing."""
    found = _with_usual_name(names, table)
    return found if len(found) == len(names) else []


def _found(table: pd.DataFrame) -> str:
    return f"The columns are {_quoted(list(table.columns))}."


def _quoted(names: list[str]) -> str:
    return ", ".join(repr(name[:60]) for name in names[:60])
