"""How sure a difference between two models is."""

from dataclasses import replace

import numpy as np

from textmill.arrays import Array, Floats
from textmill.config.job import Metric
from textmill.evaluation.metrics import Predictions, direction

_RESAMPLES = 500
_MOST_CELLS = 1_000_000  # rows x classes that a metric which ranks each class is resampled on
_MOST_ROWS = 50_000
_GUESSES = 10


def resampled_objectives(models: list[Predictions], metric: Metric, units: Array) -> Floats:
    """Models x resamples. The models see the same resamples, each drawn from whole `units`."""
    random = np.random.default_rng(0)
    ranks_classes = metric in ("roc_auc", "average_precision")
    most = min(_MOST_ROWS, _MOST_CELLS // len(models[0].classes) if ranks_classes else _MOST_ROWS)
    rows = np.argsort(units)[:most]  # the units are hashes, so this is a fair sample of whole ones
    distinct, unit_of_row = np.unique(units[rows], return_inverse=True)
    measures = [model[rows].measure(metric) for model in models]
    objectives = np.empty((len(models), _RESAMPLES))
    for resample in range(_RESAMPLES):
        draws = np.bincount(
            random.integers(0, len(distinct), len(distinct)), minlength=len(distinct)
        )
        weights = draws[unit_of_row].astype(float)
        objectives[:, resample] = [measure(weights) for measure in measures]
    # A sample of the rows shows the spread. All of them say where its middle is.
    middles = np.array([model.objective(metric) for model in models])
    sampled = direction(metric) * np.array([measure(np.ones(len(rows))) for measure in measures])
    objectives = direction(metric) * objectives + (middles - sampled)[:, None]
    return np.asarray(objectives[:, ~np.isnan(objectives).any(axis=0)])


def majority(like: Predictions) -> Predictions:
    """Always the commonest class, with the classes' shares as its probabilities."""
    shares = like.targets.mean(axis=0)
    chosen = shares > 0.5 if like.multilabel else np.arange(len(shares)) == shares.argmax()
    return replace(
        like,
        probabilities=np.broadcast_to(shares, like.targets.shape),
        decisions=np.broadcast_to(chosen, like.targets.shape),
    )


def guessing_objective(like: Predictions, metric: Metric) -> float:
    """The better of guessing by the classes' shares, and of the model's own answers shuffled."""
    random = np.random.default_rng(0)
    like = like[random.permutation(len(like))[: _MOST_CELLS // len(like.classes)]]
    objectives = []
    for guesser in (replace(majority(like), decisions=like.targets), like):
        shuffles = (guesser[random.permutation(len(like))] for _ in range(_GUESSES))
        objectives.append(
            np.mean([replace(s, targets=like.targets).objective(metric) for s in shuffles])
        )
    return float(max(objectives))
