"""From a search's outcomes to models worth fitting: a single candidate, or a blend."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, cast

import numpy as np

from textmill.arrays import Floats, Rows
from textmill.config.candidate import Candidate
from textmill.models.base import Scorer
from textmill.models.calibration import fit_likelihood
from textmill.models.linear import Linear
from textmill.models.pipeline import Blend, Pipeline
from textmill.training.families import FAMILIES
from textmill.training.space import flat_settings
from textmill.training.trial import TrialResult
from textmill.training.workers import local_workers
from textmill.training.workspace import Workspace

_LEAST_SHARE = 0.05  # a member with less of the blend is not worth its fit
_CLEAR_GAIN = 0.01  # as a share of the log loss


@dataclass(frozen=True)
class Finalist:
    name: str
    description: str
    settings: dict[str, Any]
    rows: Rows
    scores: Floats  # out of fold, on those rows
    fit: Callable[[], Scorer]  # on every training row

    def scores_on(self, rows: Rows) -> Floats:
        order = np.argsort(self.rows)
        return self.scores[order[np.searchsorted(self.rows, rows, sorter=order)]]

    def fitted(self) -> "Finalist":
        scorer = self.fit()
        return replace(self, fit=lambda: scorer)


def single(name: str, outcome: TrialResult, workspace: Workspace) -> Finalist:
    candidate = outcome.candidate
    return Finalist(
        name,
        f"one {candidate.model} model",
        flat_settings(candidate) | {"k": outcome.terms or None},
        outcome.rows,
        outcome.scores,
        lambda: outcome.network or workspace.fit(candidate, None),
    )


def linear_blend(name: str, outcomes: list[TrialResult], workspace: Workspace) -> Finalist:
    """The best of `outcomes`, blended with those that share its features if that does better.

    Such a blend folds into one matrix of weights, so it predicts as fast as one model does.
    """
    best = outcomes[0]
    alone = single(name, best, workspace)
    members = [
        each
        for each in outcomes
        if is_linear(each.candidate)
        and each.candidate.features == best.candidate.features
        and len(each.rows) == len(best.rows)
    ]
    if len(members) < 2 or not is_linear(best.candidate):
        return alone
    weights = _weights([each.scores for each in members], best.rows, workspace)
    scores = _weighted_sum([members[index].scores for index in weights], weights)
    objective = workspace.goal.judge(scores, workspace.targets[best.rows]).objective
    # The best of many trials is partly lucky, so a blend that all but equals it is the better bet.
    if len(weights) < 2 or objective < best.objective - 0.25 / np.sqrt(len(best.rows)):
        return alone

    def fit() -> Pipeline:
        with local_workers() as workers:
            fits = [workers.submit(workspace.fit, members[i].candidate, None) for i in weights]
            pipelines = [each.result() for each in fits]
        heads = [cast(Linear, pipeline.head) for pipeline in pipelines]
        folded = Linear(
            _weighted_sum([head.weights for head in heads], weights),
            _weighted_sum([head.intercepts for head in heads], weights),
        )
        return replace(pipelines[0], head=folded)

    description = f"a blend of {len(weights)} linear models"
    return replace(alone, description=description, scores=scores, fit=fit)


def averaged(members: list[Finalist], workspace: Workspace) -> Finalist:
    """Models that were validated on different rows, each scoring its own.

    Each is calibrated first, so that the bolder does not outvote the other.
    """
    slopes = [_weights([each.scores], each.rows, workspace)[0] for each in members]
    weights = [slope / len(members) for slope in slopes]
    return replace(
        members[0],
        rows=np.concatenate([each.rows for each in members]),
        scores=np.concatenate([s * each.scores for s, each in zip(slopes, members, strict=True)]),
        fit=lambda: Blend([each.fit() for each in members], weights),
    )


def mixed_blend(larger: Finalist, other: Finalist, workspace: Workspace) -> Finalist:
    """`larger`, blended with a model of another kind unless one of them adds nothing."""
    rows = common_rows([larger, other])
    scores = [larger.scores_on(rows), other.scores_on(rows)]
    weights = _weights(scores, rows, workspace)
    if len(weights) < 2:
        return larger
    return replace(
        larger,
        description=f"{larger.description}, blended with the {other.name} model",
        rows=rows,
        scores=_weighted_sum(scores, weights),
        fit=lambda: Blend([larger.fit(), other.fit()], list(weights.values())),
    )


def best_of(finalists: list[Finalist], workspace: Workspace) -> Finalist:
    return finalists[int(np.argmin(_log_losses(finalists, workspace)))]


def is_likelier(one: Finalist, other: Finalist, workspace: Workspace) -> bool:
    loss, other_loss = _log_losses([one, other], workspace)
    return loss < (1 - _CLEAR_GAIN) * other_loss


def common_rows(finalists: list[Finalist]) -> Rows:
    return reduce(np.intersect1d, [each.rows for each in finalists])


def is_linear(candidate: Candidate) -> bool:
    return FAMILIES[candidate.model].linear and not candidate.pca


def _log_losses(finalists: list[Finalist], workspace: Workspace) -> list[float]:
    """Calibrated, on their common rows. A few hundred show this more surely than a job's metric."""
    rows = common_rows(finalists)
    judged = (workspace.goal.judge(f.scores_on(rows), workspace.targets[rows]) for f in finalists)
    return [each.predictions.score("log_loss") for each in judged]


def _weights(members: list[Floats], rows: Rows, workspace: Workspace) -> dict[int, float]:
    """The weight of each member that counts, by its position."""
    targets, multilabel = workspace.targets[rows], workspace.goal.multilabel
    slopes, _ = fit_likelihood(members, targets, multilabel, workspace.goal.sizes)
    shares = slopes * [(each - each.mean(axis=0)).std() for each in members]
    kept = np.flatnonzero(shares >= _LEAST_SHARE * shares.sum()).tolist()
    return {index: float(slopes[index]) for index in kept}


def _weighted_sum(arrays: list[Floats], weights: dict[int, float]) -> Floats:
    return np.asarray(sum(w * each for each, w in zip(arrays, weights.values(), strict=True)))
