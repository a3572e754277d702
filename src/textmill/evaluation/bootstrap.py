"""The bootstrap, which gives an interval for a difference of scores, and the baseline models."""

from dataclasses import replace

import numpy as np

from textmill.arrays import Array, Floats
from textmill.config.job import Metric
from textmill.evaluation.metrics import Predictions, direction

_RESAMPLES = 500
# Larger data is sampled down to these sizes, to keep the bootstrap to a few seconds.
_MOST_ROWS = 50_000
_MOST_CELLS = 1_000_000  # rows x classes
_GUESSES = 10


def resampled_objectives(models: list[Predictions], metric: Metric, units: Array) -> Floats:
    """Each model's objective on each resample, as an array of models x resamples.

    All models get the same resamples. Rows with the same value in `units` are drawn together.
    """
    random = np.random.default_rng(0)
    ranks_classes = metric in ("roc_auc", "average_precision")
    most = min(_MOST_ROWS, _MOST_CELLS // len(models[0].classes) if ranks_classes else _MOST_ROWS)
    rows = np.argsort(units)[:most]  # the units are hashes, so this is a random sample
    distinct, unit_of_row = np.unique(units[rows], return_inverse=True)
    measures = [model[rows].measure(metric) for model in models]
    objectives = np.empty((len(models), _RESAMPLES))
    for resample in range(_RESAMPLES):
        draws = np.bincount(
            random.integers(0, len(distinct), len(distinct)), minlength=len(distinct)
        )
        weights = draws[unit_of_row].astype(float)
        objectives[:, resample] = [measure(weights) for measure in measures]
    # The sample gives only the spread, so centre it on the score over all the rows.
    middles = np.array([model.objective(metric) for model in models])
    sampled = direction(metric) * np.array([measure(np.ones(len(rows))) for measure in measures])
    objectives = direction(metric) * objectives + (middles - sampled)[:, None]
    return np.asarray(objectives[:, ~np.isnan(objectives).any(axis=0)])


def leads_clearly(
    ours: Predictions, theirs: Predictions, metric: Metric, units: Array, errors: float
) -> bool:
    """Whether `ours` scores better by more than this many standard errors of the difference."""
    # On few rows, one answer of a class that no row has would outweigh all the others.
    ours, theirs = (replace(each, counts_absent_classes=False) for each in (ours, theirs))
    resampled = resampled_objectives([ours, theirs], metric, units)
    noise = np.std(resampled[0] - resampled[1]) if resampled.size else 0
    return bool(ours.objective(metric) - theirs.objective(metric) > errors * noise)


def majority(like: Predictions) -> Predictions:
    """The predictions of a model that always gives the commonest class, for the same rows."""
    shares = like.targets.mean(axis=0)
    chosen = shares > 0.5 if like.multilabel else np.arange(len(shares)) == shares.argmax()
    return replace(
        like,
        probabilities=np.broadcast_to(shares, like.targets.shape),
        decisions=np.broadcast_to(chosen, like.targets.shape),
    )


def guessing_objective(like: Predictions, metric: Metric) -> float:
    """The objective that chance gives on these rows.

    It is the better of two ways to guess: by the classes' shares, or with the model's own answers
    in a random order.
    """
    random = np.random.default_rng(0)
    like = like[random.permutation(len(like))[: _MOST_CELLS // len(like.classes)]]
    objectives = []
    for guesser in (replace(majority(like), decisions=like.targets), like):
        shuffles = (guesser[random.permutation(len(like))] for _ in range(_GUESSES))
        objectives.append(
            np.mean([replace(s, targets=like.targets).objective(metric) for s in shuffles])
        )
    return float(max(objectives))
