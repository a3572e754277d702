"""Validates a table, and returns the rows that can be learned from with an account of the rest."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from textmill.arrays import Rows
from textmill.config import limits
from textmill.config.job import Job
from textmill.data.dataset import Dataset
from textmill.data.findings import Check, Validation
from textmill.data.guessing import NO_LABELS_YET, quoted, unused_texts
from textmill.data.labelled_rows import NO_STORED_LABELS, LabelledRows, read_rows
from textmill.data.labels import Labels
from textmill.data.labels.class_names import suspect_classes
from textmill.data.labels.separators import joined_classes
from textmill.data.leaks import leaking_features
from textmill.data.lineage import Lineage
from textmill.data.roles import named_columns
from textmill.data.rows import RowInfo
from textmill.data.source_info import SourceInfo, source_info
from textmill.data.stored_labels import StoredLabels
from textmill.data.summary import NOT_LABELLED, DataSummary
from textmill.expectations.profile import check_against_champion
from textmill.expectations.suites import Result, built_in, run_suite
from textmill.feedback.unlabelled import with_unlabelled_files

_FEWEST_ROWS = 10
_ONE_CLASS_SO_FAR = "Label some texts of another class, or list the classes with --classes FILE."
_SHOWN_ROWS = 8
_ALWAYS_UNUSABLE = 2  # rows that may be set aside however small the table is


def validate(
    table: pd.DataFrame, job: Job, champion: Lineage | None, stored: StoredLabels = NO_STORED_LABELS
) -> tuple[Dataset | None, Validation]:
    """The usable rows, if any, and the findings. Train on them only if there is no `problem`."""
    source, read = source_info(table), read_rows(table, job, champion, stored)
    table, labels, info = read.table, read.labels, read.info
    rows = np.flatnonzero(read.has_label)

    checks, reasons = _check_rows(read, rows, job)
    set_aside, notes = _set_aside(table, info, reasons), [*source.notes, *labels.notes]
    if reasons:
        notes.append(f"Set aside {_rows(len(reasons))}. {_by_reason(set_aside)}")

    data, usable = None, np.setdiff1d(rows, list(reasons)).astype(int)
    if len(usable) or len(read.listed_classes) > 1:
        data, more_notes = with_unlabelled_files(read.dataset(usable), job)
        notes += more_notes
        checks += _check_dataset(data, notes)
    summary = _summary(read, source, data, len(set_aside))
    if not job.text:
        notes += unused_texts(table, summary.columns_left_out)
    # A stored label that cannot be used says nothing about the file, so it stops no run.
    of_file = set_aside[info.in_file[sorted(reasons)]]
    problem = _problem(checks, of_file, int(info.in_file[rows].sum()), job)
    if data is None:
        problem = problem or _no_labels(labels)
    elif not problem:
        notes += _class_notes(data, job) + (leaking_features(data) if len(data) else [])
        checks += check_against_champion(data, champion) if champion else []
    counts = len(table) - len(rows), read.superseded
    return data, Validation(summary, *counts, set_aside, checks, notes, problem)


def _summary(
    read: LabelledRows, source: SourceInfo, data: Dataset | None, set_aside: int
) -> DataSummary:
    left_out = {NOT_LABELLED: int((~read.has_label).sum()), "set aside": set_aside}
    superseded = {"replaced by a later row with the same id": read.superseded}
    source = replace(source, left_out={**source.left_out, **superseded})
    sizes, others = {} if data is None else data.class_sizes, named_columns(read.job)
    summary = DataSummary.of(read.table, source, read.inputs, read.labels, sizes, left_out, others)
    if data is None:
        return summary
    stored = data[np.flatnonzero(data.rows.stored)]  # one label covers every copy of its row
    return replace(
        summary,
        stored_labels=len(np.unique(stored.row_hashes)),
        selected_rows=len(np.unique(stored.row_hashes[stored.rows.selected])),
        unlabelled_rows=len(data.unlabelled),
    )


def _class_notes(data: Dataset, job: Job) -> list[str]:
    """Notes on classes that may be mistakes."""
    sizes = {label: rows for label, rows in data.class_sizes.items() if rows}
    notes = suspect_classes(sizes) + ([] if job.label_separator else joined_classes(data.classes))
    if job.classes and (unlisted := [each for each in sizes if each not in data.descriptions]):
        notes.append(f"These classes have rows, but the classes file omits them: {unlisted[:20]}.")
    return notes


def _check_rows(read: LabelledRows, rows: Rows, job: Job) -> tuple[list[Check], dict[int, str]]:
    """The built-in row checks and the job's own, and why each row that fails is set aside."""
    results = [(rows, each) for each in _built_in_row_checks(read, rows, job)] if len(rows) else []
    # A row that is only stored lacks most of the file's columns, which a user's suite may check.
    in_file = rows[read.info.in_file[rows]]
    for suite in job.validation.suites if len(in_file) else []:
        results += [(in_file, each) for each in run_suite(Path(suite), read.table.iloc[in_file])]
    reasons = {
        int(checked[position]): check.failure or f"Fails the check: {check.description}"
        for checked, (check, failing) in results
        if check.consequence == "set_aside"
        for position in failing
    }
    return [result.check for _, result in results], reasons


def _built_in_row_checks(read: LabelledRows, rows: Rows, job: Job) -> list[Result]:
    inputs, labels = read.inputs, read.labels
    table, sets = read.table.iloc[rows], [labels.sets[row] or () for row in rows.tolist()]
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
    return run_suite(built_in("rows"), pd.DataFrame(measures), parameters, skip_absent=True)


def _check_dataset(data: Dataset, notes: list[str]) -> list[Check]:
    """The checks of the data as a whole. Adds a note if some texts have conflicting labels."""
    conflicts = np.zeros(len(data), int)
    conflicts[data.conflicting_rows()] = 1
    if conflicts.any():
        notes.append(
            f"Kept {_rows(conflicts.sum())} ({conflicts.mean():.1%}) whose text also occurs with "
            f"another label, such as {data.rows.name(int(conflicts.argmax()))}."
        )
    codes = pd.factorize(pd.Series(data.labels, dtype=object))[0]
    rows = pd.DataFrame({"labels": codes, "conflicts": conflicts})
    classes = pd.DataFrame({"rows": list(data.class_sizes.values()) or [0]})
    are_listed = len(data.descriptions) > 1  # then their names stand in for rows
    in_file = {label for row in np.flatnonzero(data.rows.in_file) for label in data.labels[row]}
    label = quoted(data.labelling.sources)
    parameters = {
        "most_classes": limits.MAX_CLASSES,
        "fewest_rows": 0 if are_listed else _FEWEST_ROWS,
        "fewest_labels": 0 if are_listed else 2,
        "fewest_in_largest": 3 if len(in_file - data.descriptions.keys()) > 1 else 0,
        "label": label or "the label",
        "if_one_label": f"Is {label} the right column?" if label else _ONE_CLASS_SO_FAR,
        "if_no_labels": NO_LABELS_YET,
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
    if 0 < len(set_aside) == labelled or len(set_aside) > most:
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
    return f"No row has a label. {NO_LABELS_YET}"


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
