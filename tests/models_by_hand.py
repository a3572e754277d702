"""Real models fitted in milliseconds, for tests that are not about the search or the flow."""

import csv
from pathlib import Path

import numpy as np

from textmill.data.inputs import Inputs
from textmill.data.labels import indicators
from textmill.evaluation.goal import Goal
from textmill.features.columns import column_block
from textmill.features.ngrams import Ngrams
from textmill.features.reduction import side_by_side
from textmill.models.base import Problem
from textmill.models.linear import SVM
from textmill.models.model import Model
from textmill.models.pipeline import Pipeline
from textmill.text import build_chain

SAMPLE = Path(__file__).parents[1] / "examples" / "support-messages.csv"


def sample() -> tuple[list[str], list[str]]:
    """The demo's texts and labels."""
    with SAMPLE.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    return [row["text"] for row in rows], [row["label"] for row in rows]


def fit_model(data, labels, inputs=None) -> Model:
    """`labels` holds a string for each row, or a tuple of them for a multi-label model."""
    inputs = inputs or Inputs(["text"])
    multilabel = isinstance(labels[0], tuple)
    sets = labels if multilabel else [(label,) for label in labels]
    classes = sorted({label for each in sets for label in each})
    targets, batch = indicators(sets, classes), inputs.batch(data)
    blocks = [Ngrams("words", 1, 2), Ngrams("chars", 2, 5)]
    blocks += [column_block(name, kind) for name, kind in inputs.features.items()]
    blocks = [block.fit(block.extract(batch)) for block in blocks]
    features = side_by_side([block.transform(batch) for block in blocks])
    head = SVM.fit(Problem(features, targets, multilabel, np.ones(len(classes)), 0), C=0.5)
    scorer = Pipeline(build_chain([]), blocks, head)
    judged = Goal(classes, multilabel, "macro_f1").judge(scorer.scores(batch), targets)
    return Model(inputs, classes, scorer, judged.calibration, judged.rule)
