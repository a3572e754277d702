"""Fits the chosen model's familiarity, and the thresholds under which it withholds an answer."""

import math
from dataclasses import replace

import numpy as np

from textmill.config.job import Job, Metric
from textmill.data.split import resampling_units
from textmill.evaluation.goal import Goal
from textmill.evaluation.metrics import Predictions
from textmill.evaluation.precision import Threshold, fit_threshold
from textmill.models.model import Model
from textmill.models.withholding import Withholding
from textmill.neural.encoder import Encoder
from textmill.training.familiarity import fit_familiarity
from textmill.training.records import ValidatedModel
from textmill.training.state import SearchState

_NOTABLE_SHARE = 0.01  # of rows whose label is not their top class


def add_withholding(
    model: Model, validated: ValidatedModel, predictions: Predictions, state: SearchState
) -> tuple[Model, Predictions]:
    """The model with its familiarity and thresholds, and its out-of-fold predictions under them."""
    job, rows, encoder = state.job, validated.rows, model.first_encoder
    vectors = None
    if isinstance(encoder, Encoder) and encoder.name in state.vectors:
        vectors = encoder.encode(state.vectors[encoder.name])
    stages = validated.answered_by
    encoded = np.ones(len(rows), bool) if stages is None or job.min_familiarity else stages > 0
    familiarity, values = fit_familiarity(state.split, rows, predictions, vectors, encoded)
    withholding, unfamiliar = Withholding(0.0, job.min_familiarity), values < job.min_familiarity
    if withholding or job.overall_precision:
        predictions = replace(predictions, withheld=unfamiliar)
    if floor := job.overall_precision:
        units = resampling_units(state.split.train, job)[rows]
        threshold = fit_threshold(predictions, floor, units)
        withholding = replace(withholding, min_confidence=threshold.min_confidence)
        predictions = replace(predictions, withheld=unfamiliar | threshold.unsure)
        if threshold.assured_precision < floor:
            state.note(_unassured(floor, threshold, predictions))
    for note in (_unmet_floors(state.workspace.goal, predictions), _rule_cost(job, predictions)):
        if note:
            state.note(note)
    return replace(model, familiarity=familiarity, withholding=withholding), predictions


def _unassured(floor: float, threshold: Threshold, p: Predictions) -> str:
    right = ~p.is_wrong[p.answered]
    precision, most = right.sum() / max(len(right), 1), threshold.assured_precision
    why = "Too few answers are that sure" if precision >= floor else "It is not that precise"
    return (
        f"The model cannot promise a precision of {floor:.1%}. {why}: at best it answers "
        f"{p.answered.mean():.1%} of the texts in cross-validation, and {precision:.1%} of those "
        f"{len(right):,} answers are right. It can promise {math.floor(100 * most) / 100:g}. "
        "More rows or a slower preset may raise that."
    )


def _unmet_floors(goal: Goal, p: Predictions) -> str | None:
    if not (labels := [goal.classes[label] for label in goal.unmet_floors(p)]):
        return None
    return (
        f"Moving thresholds cannot meet the floors of {labels[:20]} while every text gets an "
        "answer. To withhold the unsure answers instead, give one number, as in "
        "--min-precision 0.95."
    )


def _rule_cost(job: Job, p: Predictions) -> str | None:
    """What the decision rule gains and costs, if it often overrules the top score."""
    if p.multilabel:
        return None
    top = replace(p, decisions=p.probabilities.argmax(axis=1)[:, None] == np.arange(len(p.classes)))
    share = (top.decisions != p.decisions).any(axis=1).mean()
    if share < _NOTABLE_SHARE:
        return None
    metric: Metric = "macro_recall" if job.metric == "macro_recall" else "macro_f1"
    has_floors = job.class_precisions or job.min_recall
    return (
        f"For {share:.0%} of texts the label is not the class with the top score, because the "
        f"model {'keeps to the floors of classes' if has_floors else 'favours rare classes'}. In "
        f"cross-validation that moves {metric} from {top.score(metric):.1%} to "
        f"{p.score(metric):.1%}, and accuracy from {top.score('accuracy'):.1%} to "
        f"{p.score('accuracy'):.1%}."
    )
