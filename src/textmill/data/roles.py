"""Which column is the text, which the label, and what kind each feature column is."""

from collections.abc import Sequence

import pandas as pd

from textmill.config.job import Job
from textmill.data.columns import infer_kind
from textmill.data.headers import match_column
from textmill.data.inputs import Inputs
from textmill.data.label_rule import LabelRule
from textmill.data.labels import Labelling
from textmill.data.reading import read_table
from textmill.errors import InputError

_TEXT_NAMES = ("text", "content", "message", "body", "tweet", "comment", "review", "sentence")
_LABEL_NAMES = ("label", "labels", "class", "category", "target", "sentiment", "intent", "topic")
_SAMPLE_ROWS = 2_000


def named_columns(job: Job) -> list[str]:
    """Every column that the job names."""
    rule_columns = LabelRule(job.label_rule).columns if job.label_rule else []
    optional = filter(None, [job.id, job.split.group, job.split.time])
    return list(dict.fromkeys([*job.text, *job.label, *rule_columns, *job.feature, *optional]))


def read_job_data(job: Job) -> pd.DataFrame:
    return read_table(job.data, job, expected=named_columns(job), query=job.query, settle=True)


def require_columns(table: pd.DataFrame, names: Sequence[str], source: str) -> None:
    if missing := [name for name in names if name not in table.columns]:
        raise InputError(f"{source} has no column {_quoted(missing)}. {_found(table)}")


def assign_roles(table: pd.DataFrame, job: Job) -> tuple[Inputs, Labelling]:
    """The job's columns, with the text and the label filled in where they are obvious."""
    named = named_columns(job)
    require_columns(table, named, "The data")
    sample = table.iloc[:: max(1, len(table) // _SAMPLE_ROWS)].drop(columns=named)
    text = job.text or [_obvious(table, "text", _TEXT_NAMES, sample, _longest(sample))]
    sample = sample.drop(columns=text, errors="ignore")
    label = job.label
    if not label and not job.label_rule:
        label = [_obvious(table, "label", _LABEL_NAMES, sample, _repeating(sample))]
    labelling = Labelling(list(dict.fromkeys(label)), job.label_rule, job.class_names)
    if leaking := [name for name in [*text, *job.feature] if name in labelling.sources]:
        raise InputError(
            f"{_quoted(leaking)} cannot be a text or a feature, because the label comes from it."
        )
    kinds = {
        name: job.feature_kinds.get(name) or infer_kind(name, table[name].tolist())
        for name in job.feature
    }
    return Inputs.from_table(table, list(dict.fromkeys(text)), kinds, job), labelling


def _obvious(
    table: pd.DataFrame, role: str, usual: Sequence[str], sample: pd.DataFrame, shaped: list[str]
) -> str:
    """The column named for the role, else the only one usually so named, else the only likely."""
    named = [found for name in usual if (found := match_column(name, sample.columns))]
    if named and (len(named) == 1 or match_column(role, named[:1])):
        return named[0]
    if not named and len(shaped) == 1:
        return shaped[0]
    raise InputError(f"Say which column holds the {role}, with --{role}. {_found(table)}")


def _longest(sample: pd.DataFrame) -> list[str]:
    lengths = {name: sample[name].str.len().mean() for name in sample.columns}
    return [name for name, length in lengths.items() if 2 * length >= max(lengths.values())]


def _repeating(sample: pd.DataFrame) -> list[str]:
    if len(sample.columns) == 1:
        return list(sample.columns)
    return [name for name in sample.columns if 2 <= sample[name].nunique() <= len(sample) / 2]


def _found(table: pd.DataFrame) -> str:
    return f"The columns are {_quoted(list(table.columns))}."


def _quoted(names: list[str]) -> str:
    return ", ".join(repr(name[:60]) for name in names[:60])
