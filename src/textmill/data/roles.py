"""Decides which columns are the text, the label and the features."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import pandas as pd

from textmill.config.job import Job
from textmill.data.columns import infer_kind
from textmill.data.guessing import (
    describe_columns,
    find_label,
    guess_label,
    guess_text,
    present,
    quoted,
    sample_of,
)
from textmill.data.inputs import Inputs
from textmill.data.labels import Labelling
from textmill.data.labels.rule import LabelRule
from textmill.data.lineage import Lineage
from textmill.data.reading import read_table
from textmill.data.source_info import source_info
from textmill.errors import InputError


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
            f"{source} has no column {quoted(missing)}. {describe_columns(table)}",
            summary="The data lacks a column that the job needs.",
        )


def text_columns(
    table: pd.DataFrame, job: Job, champion: Lineage | None = None, usual: Sequence[str] = ()
) -> list[str]:
    """The job's text columns, else the champion's, else the `usual` ones, else the likeliest."""
    sample = sample_of(table).drop(columns=named_columns(job), errors="ignore")
    text = job.text
    if champion:
        # A version that did not save its text columns was given at least its first input.
        text = text or present(champion.labelling.text_columns or champion.columns[:1], sample)
        sample = sample.drop(columns=_champions_label(sample, job, champion))
    text = text or present(list(usual), sample)
    return list(dict.fromkeys(text or guess_text(table, sample, source_info(table).text)))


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
    sample = sample_of(table).drop(columns=[*named, *text], errors="ignore")
    label = list(dict.fromkeys(job.label)) or _champions_label(sample, job, champion)
    if not label and not job.label_rule:
        label = present([source_info(table).label or ""], sample) or (
            find_label(table, sample, [*classes, *job.class_names])
            if classes or may_lack_labels
            else guess_label(table, sample)
        )

    labelling = Labelling(label, job.label_rule, **_cell_settings(job))
    if champion and champion.has_file_labels and label and keeps_reading(job, champion):
        same_columns = set(label) == set(present(champion.labelling.columns, table))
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
            f"{quoted(leaking)} cannot be a text or a feature, because the label comes from it."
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
            theirs = guess_text(table, sample_of(table), source_info(table).text)[-1]
            return table.rename(columns={theirs: inputs.text[0]})
    return table


def label_columns(table: pd.DataFrame, inputs: Inputs, classes: Sequence[str]) -> list[str]:
    """The columns that hold labels, for a model whose own data had no label column."""
    sample = sample_of(table).drop(columns=inputs.names, errors="ignore")
    found = present([source_info(table).label or ""], sample)
    return found or find_label(table, sample, classes) or guess_label(table, sample)


def keeps_reading(job: Job, champion: Lineage) -> bool:
    """Whether the job sets nothing that contradicts how the champion read its label cells."""
    settings = _cell_settings(job).items()
    return all(value in (None, getattr(champion.labelling, key)) for key, value in settings)


def _cell_settings(job: Job) -> dict[str, Any]:
    return {
        "separator": job.label_separator,
        "multilabel": job.multilabel,
        "vectors": job.label_vectors,
        "blank_is_zero": job.blank_is_zero,
    }


def _champions_label(sample: pd.DataFrame, job: Job, champion: Lineage | None) -> list[str]:
    is_open = not job.label and not job.label_rule
    return present(champion.labelling.columns, sample) if champion and is_open else []
