"""Scores a model on labelled rows."""

from dataclasses import dataclass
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
from textmill.data.reading import read_table
from textmill.data.roles import require_columns
from textmill.errors import InputError
from textmill.evaluation.metrics import METRICS, Predictions
from textmill.models.model import Model
from textmill.system.environment import without_secrets


@dataclass(frozen=True)
class TestFile:
    name: str
    data: Dataset
    notes: list[str]


def read_test_files(
    sources: list[str],
    inputs: Inputs,
    labelling: Labelling,
    classes: list[str],
    options: ReadOptions,
) -> TestFile:
    """Their labelled rows together, with each class spelled as in `classes`."""
    options = inputs.default_options(options)
    expected, name = inputs.names + labelling.sources, without_secrets(", ".join(sources))
    tables = [read_table(source, options, expected=expected) for source in sources]
    for source, each in zip(sources, tables, strict=True):
        require_columns(each, expected, without_secrets(source))
    table = pd.concat(tables).fillna("")
    labels = labelling.read(table, options, classes)
    rows = [row for row, each in enumerate(labels.sets) if each is not None]
    if not rows:
        raise InputError(f"No row of {name} has a label.")
    sets = cast(list[LabelSet], [labels.sets[row] for row in rows])
    data = Dataset.of(table.iloc[rows], inputs, labelling, sets, labels.multilabel, options)
    if len(data.classes) > MAX_CLASSES:
        raise InputError(f"{name} has {len(data.classes):,} classes; the limit is {MAX_CLASSES:,}.")
    notes = [note for each in tables for note in each.attrs["notes"]] + labels.notes
    if skipped := len(table) - len(rows):
        notes.append(
            f"{skipped:,} rows of {name} have a blank or unclear label, and are not scored."
        )
    if unknown := [label for label in data.classes if label not in classes]:
        notes.append(
            f"{name} has classes that were never learned, so count as missed: {unknown[:20]}."
        )
    return TestFile(name, data, notes)


def predict_labelled(
    model: Model, data: Dataset, positive: str | None, batch: Batch | None = None
) -> Predictions:
    """A class that the data has and the model lacks is given a probability of 0."""
    present = {label for labels in set(data.labels) for label in labels}
    classes = model.classes + sorted(present - set(model.classes))
    probabilities = model.probabilities(data.batch if batch is None else batch)

    def widened(array: Array) -> Array:
        return np.pad(array, [(0, 0), (0, len(classes) - len(model.classes))])

    return Predictions(
        classes,
        indicators(data.labels, classes),
        widened(probabilities),
        widened(model.rule.decide(probabilities)),
        model.multilabel,
        classes.index(positive) if positive in classes and len(model.classes) == 2 else None,
    )


def all_scores(predictions: Predictions) -> dict[str, Any]:
    """Every metric, overall and for each class. One that the rows cannot give is None."""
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
