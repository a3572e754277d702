"""From a table as read to the rows that can be learned from, with an account of the rest."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import cast

import numpy as np
import pandas as pd

from textmill.arrays import Rows
from textmill.config import limits
from textmill.config.job import Job
from textmill.data.dataset import Dataset, Unlabelled
from textmill.data.findings import Check, Validation
from textmill.data.inputs import Inputs
from textmill.data.labels import Labels, LabelSet
from textmill.data.leaks import giveaway_columns
from textmill.data.lineage import Lineage
from textmill.data.roles import assign_roles
from textmill.data.rows import RowInfo
from textmill.expectations.profile import check_against_champion
from textmill.expectations.suites import Result, built_in, run_suite

_SHOWN_ROWS = 8


def validate(
    table: pd.DataFrame, job: Job, champion: Lineage | None
) -> tuple[Dataset | None, Validation]:
    """There is a dataset if any row is usable. Train on it only if there is no `problem`."""
    inputs, labelling = assign_roles(table, job)
    known = [*job.validation.classes, *(champion.class_sizes() if champion else [])]
    labels = labelling.read(table, job, known)
    info = RowInfo.of(table, table.attrs["files"], job.id)
    current = ~_superseded(table, job.id)
    labelled = np.array([each is not None for each in labels.sets]) | labels.unclear
    rows = np.flatnonzero(current & labelled)

    results = _check_rows(table, rows, inputs, labels, job) if len(rows) else []
    reasons = {
        int(rows[position]): result.check.description
        for result in results
        if result.check.consequence == "set_aside"
        for position in result.failing_rows
    }
    set_aside = _set_aside(table, reasons)
    usable = np.setdiff1d(rows, list(reasons))
    checks = [result.check for result in results]
    notes = [*table.attrs["notes"], *labels.notes]
    unlabelled, superseded = int((current & ~labelled).sum()), int((~current).sum())
    if unlabelled:
        notes.append(f"Left out {_rows(unlabelled)} with a blank label, as not labelled yet.")
    if superseded:
        notes.append(f"Left out {_rows(superseded)} whose {job.id} stands again in a later row.")
    if reasons:
        notes.append(f"Set aside {_rows(len(reasons))}. {_which(set_aside)}")

    data = None
    if len(usable):
        sets = cast(list[LabelSet], [labels.sets[row] for row in usable.tolist()])
        data = Dataset.of(
            table.iloc[usable], inputs, labelling, sets, labels.multilabel, job, info[usable]
        )
        blank = np.flatnonzero(current & ~labelled)
        data = replace(data, unlabelled=Unlabelled(table.iloc[blank], info[blank]))
        checks += _check_dataset(data, notes)
    problem = _problem(checks, set_aside, len(rows), job)
    if data and not problem:
        notes += giveaway_columns(data)
        checks += check_against_champion(data, champion) if champion else []
    return data, Validation(len(table), unlabelled, superseded, set_aside, checks, notes, problem)


def _superseded(table: pd.DataFrame, id_column: str | None) -> np.ndarray:
    if id_column is None:
        return np.zeros(len(table), bool)
    ids = table[id_column].str.strip()
    return (ids.duplicated(keep="last") & (ids != "")).to_numpy()


def _check_rows(
    table: pd.DataFrame, rows: Rows, inputs: Inputs, labels: Labels, job: Job
) -> list[Result]:
    table, sets = table.iloc[rows], [labels.sets[row] or () for row in rows.tolist()]
    allowed = set(job.validation.classes)
    longest = {each: max(map(len, each), default=0) for each in set(sets)}
    measures = {
        "text_length": sum(table[name].str.len().to_numpy() + 1 for name in inputs.text) - 1,
        "filled_length": sum(table[name].str.strip().str.len().to_numpy() for name in inputs.text),
        "label_length": [longest[each] for each in sets],
        "label_is_clear": ~np.array(labels.unclear)[rows],
        "label_is_allowed": [not allowed or allowed.issuperset(each) for each in sets],
    }
    parameters = {
        "shortest_text": 0 if inputs.features else 1,  # feature columns can speak without a text
        "longest_text": limits.MAX_TEXT_CHARACTERS,
        "longest_label": limits.MAX_LABEL_CHARACTERS,
    }
    if not labels.multilabel:
        del measures["label_is_clear"]
    if not allowed:
        del measures["label_is_allowed"]
    results = run_suite(built_in("rows"), pd.DataFrame(measures), parameters, skip_absent=True)
    for suite in job.validation.suites:
        results += run_suite(Path(suite), table)
    return results


def _check_dataset(data: Dataset, notes: list[str]) -> list[Check]:
    conflicts = np.zeros(len(data), int)
    conflicts[data.conflicting_rows()] = 1
    if conflicts.any():
        notes.append(
            f"Kept {_rows(conflicts.sum())} ({conflicts.mean():.1%}) whose text also stands with "
            "another label."
        )
    rows = pd.DataFrame({"labels": pd.factorize(pd.Series(data.labels))[0], "conflicts": conflicts})
    sizes = Counter(label for labels in data.labels for label in labels)
    classes = pd.DataFrame({"rows": [sizes[label] for label in data.classes] or [0]})
    results = run_suite(built_in("dataset"), rows)
    results += run_suite(built_in("classes"), classes, {"most_classes": limits.MAX_CLASSES})
    return [result.check for result in results]


def _set_aside(table: pd.DataFrame, reasons: dict[int, str]) -> pd.DataFrame:
    positions = sorted(reasons)
    rows = table.iloc[positions].rename(columns={"row": "row_", "reason": "reason_"})
    numbers = [str(number) for number in rows.index]
    if len(files := table.attrs["files"]) > 1:
        names = np.repeat([name for name, _ in files], [size for _, size in files])[positions]
        numbers = [f"{number} of {name}" for number, name in zip(numbers, names, strict=True)]
    account = pd.DataFrame({"row": numbers, "reason": [reasons[row] for row in positions]})
    return pd.concat([account, rows.reset_index(drop=True)], axis=1)


def _problem(checks: list[Check], set_aside: pd.DataFrame, labelled: int, job: Job) -> str | None:
    if not labelled:
        return "No row has a label."
    most = job.validation.max_unusable
    if len(set_aside) == labelled or len(set_aside) > max(most * labelled, 2 if most else 0):
        return (
            f"{len(set_aside):,} of {_rows(labelled)} cannot be used, which is over {most:.0%}. "
            f"{_which(set_aside)} Mend them, or raise `validation.max_unusable`."
        )
    failed = [check for check in checks if check.consequence == "stop" and not check.passed]
    if failed:
        return "The data cannot be trained on. " + " ".join(map(str, failed))
    return None


def _which(set_aside: pd.DataFrame) -> str:
    sentences = []
    for reason, rows in set_aside.groupby("reason", sort=False)["row"]:
        more = f" and {len(rows) - _SHOWN_ROWS:,} more" if len(rows) > _SHOWN_ROWS else ""
        which = "row" if len(rows) == 1 else "rows"
        sentences.append(f'"{reason}" fails on {which} {", ".join(rows[:_SHOWN_ROWS])}{more}.')
    return " ".join(sentences)


def _rows(count: int) -> str:
    return f"{count:,} row{'' if count == 1 else 's'}"
