"""Compares the challenger with two baselines: the commonest class, and guessing."""

import math
from collections import Counter
from dataclasses import dataclass, replace

from textmill.arrays import Array
from textmill.config.job import Job
from textmill.data.split import FEWEST_HELD_OUT_ROWS, resampling_units
from textmill.evaluation import bootstrap
from textmill.evaluation.intervals import estimate
from textmill.evaluation.metrics import Predictions
from textmill.promotion.models import Challenger

_FEWEST_TESTED_ROWS = 10
_FEWEST_MINORITY_ROWS = 30  # with fewer held out, cross-validation says more about the model
# The standard errors by which a model must beat the baselines. More is asked in cross-validation,
# because the model was chosen as the best of many trials on those very rows.
_CLEAR_HELD_OUT, _CLEAR_CROSS_VALIDATED = 2.6, 3.3
# A model from labels given one by one has few sampled rows. It gets the benefit of the doubt while
# those rows leave it possible that its macro F1 is this far above the baselines'.
_USEFUL_LEAD, FEWEST_TRUSTED_LABELS = 0.25, 20


@dataclass(frozen=True)
class BaselineComparison:
    """How far the challenger is ahead of the baselines, and on which rows that was measured."""

    lead: float  # over the better of the two baselines
    is_clear: bool  # the lead over each is beyond chance
    where: str  # such as "on the held-out rows"
    predictions: Predictions  # the challenger's, on those rows
    # Whether it learned mostly from stored labels, and too few are sampled to show that it is poor.
    may_be_good: bool = False


def compare_with_baselines(job: Job, challenger: Challenger) -> BaselineComparison:
    scored, clear, where = challenger.unlearned, _CLEAR_HELD_OUT, "on the held-out rows"
    if len(scored) < len(challenger.held_out):
        where += " that are not in its training data"
    minority = len(scored) - max(Counter(scored.data.labels).values(), default=0)
    is_small = len(scored) < FEWEST_HELD_OUT_ROWS or minority < _FEWEST_MINORITY_ROWS
    if is_small and len(challenger.out_of_fold) >= min(len(scored), FEWEST_HELD_OUT_ROWS):
        scored, clear, where = challenger.out_of_fold, _CLEAR_CROSS_VALIDATED, "in cross-validation"
    predictions = replace(scored.predictions, counts_absent_classes=False)
    units, lineage = resampling_units(scored.data, job), challenger.lineage
    is_trusted = len(lineage.stored_keys) >= max(FEWEST_TRUSTED_LABELS, len(lineage.keys) / 2)
    if len(scored) < _FEWEST_TESTED_ROWS:
        return BaselineComparison(math.nan, False, where, predictions, is_trusted)
    majority = bootstrap.majority(predictions)
    guessing = bootstrap.guessing_objective(predictions, job.metric)
    ours, majoritys = bootstrap.resampled_objectives([predictions, majority], job.metric, units)
    leads = (ours - majoritys, ours - guessing)
    return BaselineComparison(
        predictions.objective(job.metric) - max(majority.objective(job.metric), guessing),
        all(lead.size and lead.mean() > clear * lead.std() for lead in leads),
        where,
        predictions,
        is_trusted and _could_be_useful(predictions, units),
    )


def _could_be_useful(predictions: Predictions, units: Array) -> bool:
    guessing = bootstrap.guessing_objective(predictions, "macro_f1")
    best_case = estimate(predictions, "macro_f1", units).high or 0
    # On a few rows that nearly all have one class, guessing scores too well to be led by so much.
    return best_case >= min(guessing + _USEFUL_LEAD, (1 + guessing) / 2)
