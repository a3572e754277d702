"""Measures the challenger's gain over a champion on some of their paired answers."""

import numpy as np
from scipy.stats import norm

from textmill.arrays import Rows
from textmill.config.job import Job
from textmill.evaluation import bootstrap
from textmill.evaluation.slices import describe_group, group_rows
from textmill.promotion.models import FEWEST_COMPARED_ROWS
from textmill.promotion.pairing import PairedAnswers
from textmill.promotion.verdict import Gain

_MOST_SLICES = 100  # of one column, largest first
_Z_95 = 1.96


def score_gain(
    job: Job, pair: PairedAnswers, rows: Rows, fewest: int = FEWEST_COMPARED_ROWS
) -> Gain | None:
    """The gain in the job's metric, with its interval by a paired bootstrap."""
    ours, theirs = pair.challenger[rows], pair.champion[rows]
    gain = ours.objective(job.metric) - theirs.objective(job.metric)
    if len(rows) < fewest or np.isnan(gain):
        return None
    resampled = bootstrap.resampled_objectives([ours, theirs], job.metric, pair.units[rows])
    low, high = np.quantile(resampled[0] - resampled[1], [0.025, 0.975]).tolist()
    return Gain(pair.version, len(rows), gain, low, high)


def answered_gain(pair: PairedAnswers, rows: Rows) -> Gain | None:
    """The gain in the share of rows that are answered, and not withheld."""
    if len(rows) < FEWEST_COMPARED_ROWS:
        return None
    more = pair.challenger.answered[rows].astype(float) - pair.champion.answered[rows]
    gain, margin = float(more.mean()), _Z_95 * float(more.std() / np.sqrt(len(rows)))
    return Gain(pair.version, len(rows), gain, gain - margin, gain + margin)


def worse_slices(job: Job, pair: PairedAnswers, rows: Rows) -> dict[str, Gain]:
    """The job's slices on which the challenger is clearly worse, by their descriptions."""
    slices = {
        describe_group(column, value): rows[members]
        for column in job.slices
        for value, members in list(group_rows(pair.slices.iloc[rows], column).items())[
            :_MOST_SLICES
        ]
        if len(members) >= FEWEST_COMPARED_ROWS
    }
    # Among many slices, one would look worse by chance. Bonferroni's correction allows for that.
    widening = norm.isf(0.025 / max(len(slices), 1)) / _Z_95
    gains = {name: score_gain(job, pair, members) for name, members in slices.items()}
    return {
        name: each
        for name, each in gains.items()
        if each and each.gain + widening * (each.high - each.gain) < 0
    }
