"""What the search's trials show: score against k, which settings mattered, and epoch curves."""

import math
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from textmill.config.job import Metric
from textmill.evaluation.metrics import direction
from textmill.reports.charts import COLOURS, Axis, Bars, Plot, Series
from textmill.reports.rendering import percent
from textmill.training.records import TrialRecord

_FEWEST_TRIALS = 8
_LEVELS = 3  # bins for a numeric setting
_MOST_SETTINGS = 10
_LEAST_SPAN = 0.01  # of the score axis, so that noise does not fill it


def score_against_k(trials: list[TrialRecord], metric: Metric) -> Plot:
    """A plot of each trial's score against k, the number of terms that it kept."""
    title, across, up = "Score against k", "Terms kept (k)", f"{metric} on the first fold"
    trials = [trial for trial in _scored(trials) if _is_number(trial.settings.get("k"))]
    if not trials:
        return Plot(title, Axis(across, [0, 1]), Axis(up, [0, 1]), [], "No trial selected terms")
    ks = np.array([trial.settings["k"] for trial in trials])
    scores = np.array([trial.first_fold_score for trial in trials])
    counts = Counter(trial.variant for trial in trials)
    named = dict(counts.most_common(COLOURS - (len(counts) > COLOURS)))
    variants = [trial.variant if trial.variant in named else "others" for trial in trials]
    series = [
        Series(name, ks[mine], scores[mine], "dots")
        for name in dict.fromkeys(variants)
        for mine in [np.array([variant == name for variant in variants])]
    ]
    score_axis = Axis.around(up, np.r_[scores, scores.max() - _LEAST_SPAN])
    if metric != "log_loss":
        score_axis = replace(score_axis, format=lambda score: f"{100 * score:g}%")
    return Plot(title, Axis.powers(across, ks), score_axis, series)


def importance(trials: list[TrialRecord]) -> Bars | None:
    """The share of the variation in the trials' ranks that each setting alone explains."""
    trials = _scored(trials)
    if len(trials) < _FEWEST_TRIALS:
        return None
    ranks = pd.Series([trial.first_fold_score for trial in trials]).rank()
    shares = {}
    for name in dict.fromkeys(name for trial in trials for name in trial.settings):
        values = {at: t.settings[name] for at, t in enumerate(trials) if name in t.settings}
        groups = ranks[list(values)].groupby(_levels(list(values.values())))
        if 1 < groups.ngroups < len(values) and ranks.var() > 0:
            # Epsilon squared: the variation between the levels, less what chance would put there.
            within = (groups.var(ddof=0) * groups.size()).sum()
            between = groups.obj.var(ddof=0) * len(values) - within
            chance = (groups.ngroups - 1) * within / (len(values) - groups.ngroups)
            shares[name] = (between - chance) / (ranks.var(ddof=0) * len(ranks))
    ranked = [pair for pair in Counter(shares).most_common(_MOST_SETTINGS) if pair[1] > 0]
    return Bars.of("Parameter importance", ranked, percent) if ranked else None


def epoch_curves(trials: list[TrialRecord], metric: Metric) -> list[Plot]:
    """A plot for each quantity recorded by epoch, with a line for each of the best networks."""
    networks = sorted(
        (trial for trial in trials if trial.curves),
        key=lambda t: -direction(metric) * t.score if t.score is not None else math.inf,
    )[:COLOURS]
    plots = []
    for name in dict.fromkeys(name for trial in networks for name in trial.curves):
        series = []
        for trial in networks:
            values = np.array(trial.curves.get(name, []), float)
            epochs = np.flatnonzero(np.isfinite(values))
            label = f"{trial.number}: {trial.variant}"
            series.append(Series(label, epochs + 1, values[epochs], "marked"))
        across = Axis.around("Epoch", np.concatenate([each.x for each in series]), whole=True)
        up = Axis.around(name, np.concatenate([each.y for each in series]))
        plots.append(Plot(f"{name} by epoch", across, up, series))
    return plots


def _scored(trials: list[TrialRecord]) -> list[TrialRecord]:
    return [trial for trial in trials if _is_number(trial.first_fold_score)]


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and math.isfinite(value)


def _levels(values: list[Any]) -> "pd.Index[Any]":
    """A group for each value of a setting: the value itself, or its bin if it is numeric."""
    if all(map(_is_number, values)) and len(set(values)) > _LEVELS:
        return pd.Index(np.ceil(pd.Series(values).rank(pct=True) * _LEVELS))
    return pd.Index(list(map(repr, values)))
