"""Scores a model on labelled rows."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
import pandas as pd

from textmill.arrays import Array
from textmill.config.limits import MAX_CLASSES
from textmill.config.reading import ReadOptions
from textmill.data.batch import Batch
from textmill.data.dataset import Dataset
from textmill.data.inputs import Inputs
from textmill.data.labels import Labelling, LabelSet, indicators
from textmill.data.labels.separators import joined_classes
from textmill.data.reading import read_table
from textmill.data.roles import label_columns, require_columns, with_text_column
from textmill.data.rows import RowInfo
from textmill.data.source_info import SourceInfo, source_info
from textmill.data.summary import DataSummary
from textmill.errors import InputError
from textmill.evaluation.metrics import METRICS, Predictions
from textmill.models.model import Model
from textmill.system.environment import without_secrets


@dataclass(frozen=True)
class TestFile:
    """Labelled rows to score a model on."""

    name: str
    data: Dataset
    summary: DataSummary
    notes: list[str]


def read_test_files(
    sources: list[str],
    inputs: Inputs,
    labelling: Labelling,
    classes: list[str],
    options: ReadOptions,
    columns: Sequence[str] = (),
) -> TestFile:
    """The files' labelled rows together, read as `labelling` says and spelled as in `classes`.

    Each file must also have `columns`.
    """
    options, name = inputs.default_options(options), without_secrets(", ".join(sources))
    if not labelling.sources:  # the model learned from class names or stored labels
        first = read_table(sources[0], options, expected=inputs.names)
        labelling = replace(
            labelling, columns=label_columns(with_text_column(first, inputs), inputs, classes)
        )
    tables = [_read_columns(each, inputs, labelling, options, columns) for each in sources]
    infos = [source_info(each) for each in tables]
    source = SourceInfo(
        format=", ".join(dict.fromkeys(each.format for each in infos)),
        files=[file for each in infos for file in each.files],
        left_out=sum((Counter(each.left_out) for each in infos), Counter[str]()),
    )
    table = pd.concat(tables).fillna("")
    info, labels = RowInfo.of(table, source), labelling.read(table, options, classes)
    notes = [note for each in infos for note in each.notes] + labels.notes
    if unclear := sum(labels.unclear):
        several = "" if labels.multilabel else ", or has several classes for a single-label model"
        notes.append(
            f"In {unclear:,} rows of {name}, such as {info.name(labels.unclear.index(True))}, the "
            f"label is not written like the others{several}. They are not scored."
        )
    rows = np.flatnonzero([each is not None for each in labels.sets])
    if not len(rows):
        raise InputError(" ".join([f"No row of {name} has a label.", *notes]))
    sets = cast(list[LabelSet], [labels.sets[row] for row in rows.tolist()])
    data = Dataset.of(
        table.iloc[rows], inputs, labels.labelling, sets, labels.multilabel, options, info[rows]
    )
    blank = table.iloc[np.flatnonzero([each is None for each in labels.sets])]
    data = data.with_unlabelled(blank, options)
    if len(data.classes) > MAX_CLASSES:
        raise InputError(f"{name} has {len(data.classes):,} classes; the limit is {MAX_CLASSES:,}.")
    left_out = {"not labelled yet": len(table) - len(rows) - unclear, "unclear label": unclear}
    summary = DataSummary.of(table, source, inputs, labels, data.class_sizes, left_out)
    summary = replace(summary, unlabelled_rows=len(data.unlabelled))
    if reasons := summary.facts().get("Rows left out"):
        notes.append(f"Rows of {name} that are not scored: {reasons}.")
    if unknown := [label for label in data.classes if label not in classes]:
        notes.append(
            f"{name} has classes that the model never learned, which count as errors: "
            f"{unknown[:20]}."
        )
        notes += joined_classes([*unknown, *classes])
    return TestFile(name, data, summary, notes)


def _read_columns(
    source: str, inputs: Inputs, labelling: Labelling, options: ReadOptions, columns: Sequence[str]
) -> pd.DataFrame:
    """A file's table. A labelling tool's text and label columns take the model's names for them."""
    expected = list(dict.fromkeys([*inputs.names, *labelling.sources, *columns]))
    table = read_table(source, options, expected=expected)
    info = source_info(table)
    for theirs, ours in ((info.text, inputs.text), (info.label, labelling.columns)):
        if theirs and theirs not in expected and len(ours) == 1 and ours[0] not in table:
            table = table.rename(columns={theirs: ours[0]})
    if inputs.text[0].isdecimal():  # the model's own data had no header, so no name can match
        table = with_text_column(table, inputs)
    require_columns(table, expected, without_secrets(source))
    return table


def predict_labelled(
    model: Model, data: Dataset, positive: str | None, batch: Batch | None = None
) -> Predictions:
    """The model's predictions beside the true labels. A class that it lacks has probability 0."""
    present = {label for labels in set(data.labels) for label in labels}
    classes = model.classes + sorted(present - set(model.classes))
    result = model.classify(data.batch if batch is None else batch)

    def widened(array: Array) -> Array:
        return np.pad(array, [(0, 0), (0, len(classes) - len(model.classes))])

    return Predictions(
        classes,
        indicators(data.labels, classes),
        widened(result.probabilities),
        widened(result.decisions),
        model.multilabel,
        classes.index(positive) if positive in classes and len(model.classes) == 2 else None,
        withheld=result.withheld if model.withholding else None,
    )


def all_scores(predictions: Predictions) -> dict[str, Any]:
    """Every metric, overall and for each class. A metric that is undefined here is None."""
    overall = {metric: predictions.score(metric) for metric in METRICS}
    return {
        "metrics": {
            metric: None if np.isnan(score) else score for metric, score in overall.items()
        },
        "classes": {
            each.label: {
                "precision": each.precision,
                "recall": each.recall,
                "f1": each.f1,
                "rows": each.rows,
            }
            for each in predictions.per_class()
        },
    }
