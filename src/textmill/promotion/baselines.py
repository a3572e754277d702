"""Compares the challenger with two baselines: the commonest class, and guessing."""

from collections import Counter
from dataclasses import dataclass, replace

from textmill.config.job import Job
from textmill.data.split import resampling_units
from textmill.evaluation import bootstrap
from textmill.evaluation.metrics import Predictions
from textmill.promotion.models import Challenger

# With fewer held-out rows than these, cross-validation says more about the model.
_FEWEST_HELD_OUT_ROWS, _FEWEST_MINORITY_ROWS = 200, 30
# The standard errors by which a model must beat the baselines. More is asked in cross-validation,
# because the model was chosen as the best of many trials on those very rows.
_CLEAR_HELD_OUT, _CLEAR_CROSS_VALIDATED = 2.6, 3.3


@dataclass(frozen=True)
class BaselineComparison:
    """How far the challenger is ahead of the baselines, and on which rows that was measured."""

    lead: float  # over the better of the two baselines
    is_clear: bool  # the lead over each is beyond chance
    where: str  # such as "on the held-out rows"
    predictions: Predictions  # the challenger's, on those rows


def compare_with_baselines(job: Job, challenger: Challenger) -> BaselineComparison:
    scored, clear, where = challenger.unlearned, _CLEAR_HELD_OUT, "on the held-out rows"
    if len(scored) < len(challenger.held_out):
        where += " that are not in its training data"
    minority = len(scored) - max(Counter(scored.data.labels).values(), default=0)
    if len(scored) < _FEWEST_HELD_OUT_ROWS or minority < _FEWEST_MINORITY_ROWS:
        scored, clear, where = challenger.out_of_fold, _CLEAR_CROSS_VALIDATED, "in cross-validation"
    predictions = replace(scored.predictions, counts_absent_classes=False)
    majority = bootstrap.majority(predictions)
    guessing = bootstrap.guessing_objective(predictions, job.metric)
    ours, majoritys = bootstrap.resampled_objectives(
        [predictions, majority], job.metric, resampling_units(scored.data, job)
    )
    leads = (ours - majoritys, ours - guessing)
    return BaselineComparison(
        predictions.objective(job.metric) - max(majority.objective(job.metric), guessing),
        all(lead.size and lead.mean() > clear * lead.std() for lead in leads),
        where,
        predictions,
    )
