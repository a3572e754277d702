"""Fits the confidence threshold at which a model's answers meet `min_precision`."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from textmill.arrays import Array, Floats
from textmill.evaluation.metrics import Predictions
from textmill.models.withholding import confidence

# By number of rows, how many standard errors the out-of-fold precision must be above the floor.
# With the wider margin, about nine new samples in ten meet the floor. On few rows that margin would
# withhold nearly every answer, so they get the narrower one.
_SAFETY = {500: 1.64, 5_000: 2.5}
# The final model learns from more rows than a fold's, and its log-odds come out this much larger
# (from 1.025 to 1.042 on three data sets). The same threshold would let more answers through.
FINAL_SHARPNESS = 1.035


@dataclass(frozen=True)
class Threshold:
    """The confidence that an answer needs, and what it gives on the rows that it was fitted on."""

    min_confidence: float
    unsure: Array  # for each of those rows, whether it is withheld for its confidence
    assured_precision: float  # the precision less the margin for the sample's size


def fit_threshold(p: Predictions, floor: float, units: Array) -> Threshold:
    """The lowest threshold that assures `floor` or, if none does, the one that assures the most.

    Rows that `p` withholds already are left out. Rows with the same value in `units`, such as
    copies of a text, count as one towards the sample's size.
    """
    confidences = confidence(p.probabilities, p.decisions, p.multilabel)
    rows = np.flatnonzero(p.answered)
    if not len(rows):
        return Threshold(1.0, np.zeros(len(p), bool), 0.0)
    rows = rows[np.argsort(-confidences[rows], kind="stable")]
    precisions = (~p.is_wrong[rows]).cumsum() / np.arange(1, len(rows) + 1)
    firsts = np.unique(units[rows], return_index=True)[1]
    sizes = np.bincount(firsts, minlength=len(rows)).cumsum()
    safety = float(np.interp(np.log(sizes[-1]), np.log([*_SAFETY]), [*_SAFETY.values()]))
    assured = lower_bound(precisions * sizes, sizes, safety)
    ranked, following = confidences[rows], np.r_[confidences[rows[1:]], -1]
    assured[ranked == following] = -1  # a threshold cannot separate equal confidences
    last = np.flatnonzero(assured >= min(floor, assured.max()))[-1]
    cut = 0.0 if last == len(rows) - 1 else float(ranked[last] + following[last]) / 2
    raised = max(cut, float(expit(FINAL_SHARPNESS * logit(cut))))
    return Threshold(raised, p.answered & (confidences < cut), float(assured[last]))


def lower_bound(hits: Array, rows: "Array | int", z: float) -> Floats:
    """Wilson's lower bound of a share, `z` standard errors below it."""
    spread = z * np.sqrt(hits * (rows - hits) / rows + z**2 / 4)
    return np.asarray(np.maximum(hits + z**2 / 2 - spread, 0) / (rows + z**2))
