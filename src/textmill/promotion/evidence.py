"""Measures what the gate's rules need to know. The rules themselves are in gate.py."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from textmill.config.job import Job
from textmill.data.batch import Batch
from textmill.data.dataset import Dataset, text_keys
from textmill.data.lineage import Changes, Lineage
from textmill.data.split import resampling_units
from textmill.errors import InputError
from textmill.evaluation import bootstrap
from textmill.evaluation.metrics import ClassScore, Predictions, direction
from textmill.evaluation.scoring import predict_labelled
from textmill.models.latency import latency_ms
from textmill.models.model import Model
from textmill.promotion.verdict import Comparison

FEWEST_COMPARED_ROWS = 50
# With fewer held-out rows than these, the out-of-fold rows say more about a model's skill.
_FEWEST_HELD_OUT_ROWS, _FEWEST_MINORITY_ROWS = 200, 30
# Standard errors by which a model must beat the baselines. Out of fold it is the best of many
# trials on those very rows, so more is asked.
_CLEAR_HELD_OUT, _CLEAR_OUT_OF_FOLD = 2.6, 3.3


@dataclass(frozen=True)
class Entrant:
    """A version of the model, and what it remembers of its data."""

    version: int
    model: Model
    lineage: Lineage


@dataclass(frozen=True)
class Skill:
    """A model beside the baselines."""

    score: float
    majority: float
    guessing: float
    is_clear: bool
    rows: str  # such as "1,200 held-out rows"
    classes: list[ClassScore]


@dataclass(frozen=True)
class Rivalry:
    """The challenger beside the champion."""

    version: int
    changes: Changes
    comparable: bool = False  # whether the champion can read the new rows at all
    fresh_rows: int = 0  # held out, and learned by neither
    comparison: Comparison | None = None
    lost_classes: tuple[str, ...] = ()
    champion_latency_ms: float = 0
    latency_ms: float = 0


def measure_skill(
    job: Job,
    model: Entrant,
    held_out: tuple[Predictions, Dataset],
    out_of_fold: tuple[Predictions, Dataset],
) -> Skill:
    fresh = np.flatnonzero(~np.isin(held_out[1].keys, model.lineage.learned_keys))
    predictions, data = held_out[0][fresh], held_out[1][fresh]
    outside_majority = len(data) - max(Counter(data.labels).values(), default=0)
    enough = len(data) >= _FEWEST_HELD_OUT_ROWS and outside_majority >= _FEWEST_MINORITY_ROWS
    if not enough:
        predictions, data = out_of_fold
    predictions = _for_gate(predictions)
    majority = bootstrap.majority(predictions)
    guessing = bootstrap.guessing_objective(predictions, job.metric)
    objectives = bootstrap.resampled_objectives(
        [predictions, majority], job.metric, resampling_units(data, job)
    )
    clear = _CLEAR_HELD_OUT if enough else _CLEAR_OUT_OF_FOLD
    leads = (objectives[0] - objectives[1], objectives[0] - guessing)
    return Skill(
        predictions.score(job.metric),
        majority.score(job.metric),
        direction(job.metric) * guessing,
        all(lead.size and lead.mean() > clear * lead.std() for lead in leads),
        f"{len(predictions):,} {'held-out' if enough else 'out-of-fold'} rows",
        predictions.per_class(),
    )


def measure_rivalry(
    job: Job, challenger: Entrant, answers: Predictions, champion: Entrant, held_out: Dataset
) -> Rivalry:
    """`answers` are the challenger's on `held_out`."""
    rivalry = Rivalry(champion.version, Changes.between(champion.lineage, challenger.lineage))
    batch = _as_read_by(champion.model, held_out, job)
    if batch is None:
        return rivalry
    # The champion knows a row by the text columns that it reads, which may not be the challenger's.
    same_text = champion.model.inputs.text == held_out.inputs.text
    learned = np.isin(held_out.keys, challenger.lineage.learned_keys) | np.isin(
        held_out.keys if same_text else text_keys(batch.texts), champion.lineage.learned_keys
    )
    fresh = np.flatnonzero(~learned)
    data, batch, ours = held_out[fresh], batch[fresh], _for_gate(answers[fresh])
    rivalry = replace(rivalry, comparable=True, fresh_rows=len(fresh))
    if len(fresh) < FEWEST_COMPARED_ROWS or np.isnan(ours.score(job.metric)):
        return rivalry

    theirs = _for_gate(predict_labelled(champion.model, data, challenger.lineage.positive, batch))
    objectives = bootstrap.resampled_objectives(
        [ours, theirs], job.metric, resampling_units(data, job)
    )
    low, high = np.quantile(objectives[0] - objectives[1], [0.025, 0.975]).tolist()
    gain = ours.objective(job.metric) - theirs.objective(job.metric)
    scores = theirs.score(job.metric), ours.score(job.metric)
    recalled = {each.label for each in theirs.per_class() if each.recall >= 0.2}
    missed = [each.label for each in ours.per_class() if each.rows >= 20 and not each.hits]
    return replace(
        rivalry,
        comparison=Comparison(champion.version, len(fresh), *scores, gain, low, high),
        lost_classes=tuple(label for label in missed if label in recalled),
        champion_latency_ms=latency_ms(champion.model.answers, batch),
        latency_ms=latency_ms(challenger.model.answers, data.batch),
    )


def _for_gate(predictions: Predictions) -> Predictions:
    return replace(predictions, counts_absent_classes=False)


def _as_read_by(model: Model, data: Dataset, job: Job) -> Batch | None:
    if model.multilabel != data.multilabel:
        return None
    try:
        return model.inputs.batch(data.table, job)
    except InputError:  # a column is gone; if it was only the text's, it has been renamed
        return None if model.inputs.features else data.batch
