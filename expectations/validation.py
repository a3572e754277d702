"""Validates a table, and returns the rows that can be learned from with an account of the rest."""

from collections import Counter
from pathlib import Path
from typing import cast

import numpy as np
import pandas as pd

from textmill.arrays import Array, Rows
from textmill.config import limits
from textmill.config.job import Job
from textmill.data.dataset import Dataset
from textmill.data.findings import Check, Validation
from textmill.data.inputs import Inputs
from textmill.data.labels import Labels, LabelSet
from textmill.data.labels.class_names import suspect_classes
from textmill.data.labels.classes_file import read_classes
from textmill.data.labels.separators import joined_classes
from textmill.data.leaks import leaking_features
from textmill.data.lineage import Lineage
from textmill.data.roles import assign_roles, keeps_reading, named_columns, unused_texts
from textmill.data.rows import RowInfo
from textmill.data.source_info import source_info
from textmill.data.summary import DataSummary
from textmill.expectations.profile import check_against_champion
from textmill.expectations.suites import Result, built_in, run_suite

_SHOWN_ROWS = 8
_ALWAYS_UNUSABLE = 2  # rows that may be set aside however small the table is


def validate(
    table: pd.DataFrame, job: Job, champion: Lineage | None
) -> tuple[Dataset | None, Validation]:
    """The usable rows, if any, and the findings. Train on them only if there is no `problem`."""
    source = source_info(table)
    inputs, labelling = assign_roles(table, job, champion)
    known = champion.class_sizes() if champion and keeps_reading(job, champion) else []
    classes = read_classes(job.classes, job) if job.classes else {}
    labels = labelling.read(table, job, [*job.validation.classes, *classes, *known])
    info = RowInfo.of(table, source, job.id)
    superseded = _superseded(table, job.id)
    labelled = np.array([each is not None for each in labels.sets]) | labels.unclear
    rows, blank = np.flatnonzero(~superseded & labelled), np.flatnonzero(~superseded & ~labelled)

    results = _check_rows(table, rows, inputs, labels, job) if len(rows) else []
    reasons = {
        int(rows[position]): check.failure or f"Fails the check: {check.description}"
        for check, failing in results
        if check.consequence == "set_aside"
        for position in failing
    }
    set_aside = _set_aside(table, info, reasons)
    checks, notes = [result.check for result in results], [*source.notes, *labels.notes]
    if reasons:
        notes.append(f"Set aside {_rows(len(reasons))}. {_by_reason(set_aside)}")

    data = None
    if len(usable := np.setdiff1d(rows, list(reasons))):
        sets = cast(list[LabelSet], [labels.sets[row] for row in usable.tolist()])
        data = Dataset.of(
            table.iloc[usable], inputs, labels.labelling, sets, labels.multilabel, job, info[usable]
        )
        short = sum(table[name].iloc[blank].str.len().to_numpy() + 1 for name in inputs.text)
        readable = table.iloc[blank[short <= limits.MAX_TEXT_CHARACTERS]]
        data = data.with_unlabelled(inputs.batch(readable, job)).with_classes(classes)
        checks += _check_dataset(data, notes)
    left_out = {
        "not labelled yet": len(blank),
        "replaced by a later row with the same id": int(superseded.sum()),
        "set aside": len(set_aside),
    }
    sizes = data.class_sizes if data else {}
    summary = DataSummary.of(table, source, inputs, labels, sizes, left_out, named_columns(job))
    if not job.text:
        notes += unused_texts(table, summary.columns_left_out)
    problem = _problem(checks, set_aside, len(rows), job) if len(rows) else _no_labels(labels)
    if data and not problem:
        notes += suspect_classes(sizes) + leaking_features(data)
        notes += [] if job.label_separator else joined_classes(data.classes)
        checks += check_against_champion(data, champion) if champion else []
    counts = len(blank), int(superseded.sum())
    return data, Validation(summary, *counts, set_aside, checks, notes, problem)


def _superseded(table: pd.DataFrame, id_column: str | None) -> Array:
    """True for each row whose id occurs again in a later row."""
    if id_column is None:
        return np.zeros(len(table), bool)
    ids = table[id_column].str.strip()
    return (ids.duplicated(keep="last") & (ids != "")).to_numpy()


def _check_rows(
    table: pd.DataFrame, rows: Rows, inputs: Inputs, labels: Labels, job: Job
) -> list[Result]:
    """The results of the built-in row checks and of the job's own suites."""
    table, sets = table.iloc[rows], [labels.sets[row] or () for row in rows.tolist()]
    longest = {each: max(map(len, each), default=0) for each in set(sets)}
    measures = {
        "text_length": sum(table[name].str.len().to_numpy() + 1 for name in inputs.text) - 1,
        "filled_length": sum(table[name].str.strip().str.len().to_numpy() for name in inputs.text),
        "label_length": [longest[each] for each in sets],
    }
    if labels.multilabel or any(labels.unclear):
        measures["label_is_clear"] = ~np.array(labels.unclear)[rows]
    if allowed := set(job.validation.classes):
        measures["label_is_allowed"] = [allowed.issuperset(each) for each in sets]
    several = ", or has several classes (to allow those, give --set multilabel=true)"
    parameters = {
        "shortest_text": 0 if inputs.features else 1,  # a row may have features and no text
        "longest_text": limits.MAX_TEXT_CHARACTERS,
        "longest_label": limits.MAX_LABEL_CHARACTERS,
        "or_several": "" if labels.multilabel else several,
    }
    results = run_suite(built_in("rows"), pd.DataFrame(measures), parameters, skip_absent=True)
    for suite in job.validation.suites:
        results += run_suite(Path(suite), table)
    return results


def _check_dataset(data: Dataset, notes: list[str]) -> list[Check]:
    """The checks of the data as a whole. Adds a note if some texts have conflicting labels."""
    conflicts = np.zeros(len(data), int)
    conflicts[data.conflicting_rows()] = 1
    if conflicts.any():
        notes.append(
            f"Kept {_rows(conflicts.sum())} ({conflicts.mean():.1%}) whose text also occurs with "
            f"another label, such as {data.rows.name(int(conflicts.argmax()))}."
        )
    rows = pd.DataFrame({"labels": pd.factorize(pd.Series(data.labels))[0], "conflicts": conflicts})
    classes = pd.DataFrame({"rows": list(data.class_sizes.values()) or [0]})
    parameters = {
        "most_classes": limits.MAX_CLASSES,
        "label": ", ".join(map(repr, data.labelling.sources)),
    }
    results = run_suite(built_in("dataset"), rows, parameters)
    results += run_suite(built_in("classes"), classes, parameters)
    return [result.check for result in results]


def _set_aside(table: pd.DataFrame, info: RowInfo, reasons: dict[int, str]) -> pd.DataFrame:
    positions = sorted(reasons)
    rows = table.iloc[positions].rename(columns={"row": "row_", "reason": "reason_"})
    rows.insert(0, "row", [info.place(row) for row in positions])
    rows.insert(1, "reason", [reasons[row] for row in positions])
    return rows.set_axis([info.name(row) for row in positions])


def _problem(checks: list[Check], set_aside: pd.DataFrame, labelled: int, job: Job) -> str | None:
    """Why the data cannot be trained on, or None if it can."""
    share = job.validation.max_unusable
    most = max(share * labelled, _ALWAYS_UNUSABLE if share else 0)
    if len(set_aside) == labelled or len(set_aside) > most:
        return (
            f"{len(set_aside):,} of {_rows(labelled)} cannot be used, which is over {share:.0%}. "
            f"{_by_reason(set_aside)} Correct them, or raise `validation.max_unusable`."
        )
    if failed := [check for check in checks if check.consequence == "stop" and not check.passed]:
        return "The data cannot be trained on. " + " ".join(map(str, failed))
    return None


def _no_labels(labels: Labels) -> str:
    if len(labels.labelling.columns) > 1:
        return (
            "No row has a label, because each has a blank in one of the label columns. "
            "If a blank means 0, give --set blank_is_zero=true."
        )
    return "No row has a label."


def _by_reason(set_aside: pd.DataFrame) -> str:
    """A sentence for each reason, naming its first rows."""
    sentences = []
    for reason, count in Counter(set_aside["reason"]).items():
        names = set_aside.index[set_aside["reason"] == reason][:_SHOWN_ROWS]
        more = f" and {count - len(names):,} more" if count > len(names) else ""
        sentences.append(f"{reason.rstrip('.')}: {', '.join(names)}{more}.")
    return " ".join(sentences)


def _rows(count: int) -> str:
    return f"{count:,} row{'' if count == 1 else 's'}"
