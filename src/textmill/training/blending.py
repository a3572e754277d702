"""Blends of models: weighted sums of their scores, with weights fitted out of fold."""

from collections.abc import Iterable
from dataclasses import replace
from functools import reduce
from typing import cast

import numpy as np

from textmill.arrays import Floats, Rows
from textmill.evaluation.goal import Judgement
from textmill.models.calibration import fit_likelihood
from textmill.models.linear import Linear
from textmill.models.pipeline import Blend
from textmill.training.records import ValidatedModel
from textmill.training.trial import TrialResult
from textmill.training.workers import local_workers
from textmill.training.workspace import Workspace

_LEAST_SHARE = 0.05  # a member with less of the blend is not worth fitting
_CLEAR_GAIN = 0.01  # as a share of the log loss


def blend_linear(results: list[TrialResult], workspace: Workspace) -> ValidatedModel:
    """The first of `results` fitted on every row, or a blend of it with the others if that helps.

    Only linear models with the same features are blended. Their weights add up to one matrix, so
    the blend predicts as fast as one model.
    """
    best = results[0]
    members = [
        each
        for each in results
        if each.candidate.is_linear
        and each.candidate.features == best.candidate.features
        and len(each.rows) == len(best.rows)
    ]
    if len(members) > 1 and best.candidate.is_linear:
        weights = _weights([each.scores for each in members], best.rows, workspace)
        members = [members[index] for index in weights]
        scores = _weighted_sum((each.scores for each in members), weights)
        objective = workspace.goal.judge(scores, workspace.targets[best.rows]).objective
        # The best of many trials is partly lucky, so a blend that nearly equals it is preferred.
        if len(members) > 1 and objective >= best.objective - 0.25 / np.sqrt(len(best.rows)):
            with local_workers() as workers:
                fits = [workers.submit(workspace.fit, each.candidate, None) for each in members]
                heads = [cast(Linear, fit.result().head) for fit in fits]
            head = Linear(
                _weighted_sum((each.weights for each in heads), weights),
                _weighted_sum((each.intercepts for each in heads), weights),
            )
            pipeline = replace(fits[0].result(), head=head)
            blend = best.as_model(pipeline, f"a blend of {len(members)} linear models")
            return replace(blend, scores=scores)
    scorer = best.network or workspace.fit(best.candidate, None)
    return best.as_model(scorer, f"one {best.candidate.model} model")


def blend_two(main: ValidatedModel, other: ValidatedModel, workspace: Workspace) -> ValidatedModel:
    """A blend of two models of any kind, or `main` alone if either adds next to nothing."""
    rows = common_rows([main, other])
    scores = [main.scores_on(rows), other.scores_on(rows)]
    weights = _weights(scores, rows, workspace)
    if len(weights) < 2:
        return main
    return replace(
        main,
        description=f"{main.description}, blended with the {other.name} model",
        scorer=Blend([main.scorer, other.scorer], list(weights.values())),
        rows=rows,
        scores=_weighted_sum(scores, weights),
    )


def average(members: list[ValidatedModel], workspace: Workspace) -> ValidatedModel:
    """The mean of models that were validated on different rows.

    Each is calibrated first, so that an overconfident one does not outweigh the others.
    """
    slopes = [_weights([each.scores], each.rows, workspace)[0] for each in members]
    return replace(
        members[0],
        scorer=Blend([each.scorer for each in members], [s / len(members) for s in slopes]),
        rows=np.concatenate([each.rows for each in members]),
        scores=np.concatenate([s * each.scores for s, each in zip(slopes, members, strict=True)]),
    )


def common_rows(models: list[ValidatedModel]) -> Rows:
    """The rows on which all of the models were validated."""
    return reduce(np.intersect1d, [each.rows for each in models])


def judge_together(models: list[ValidatedModel], workspace: Workspace) -> list[Judgement]:
    """Each model's calibrated answers for their common rows."""
    rows = common_rows(models)
    return [workspace.goal.judge(each.scores_on(rows), workspace.targets[rows]) for each in models]


def log_losses(models: list[ValidatedModel], workspace: Workspace) -> list[float]:
    """Each model's calibrated log loss on their common rows. It is less noisy than F1."""
    return [each.predictions.score("log_loss") for each in judge_together(models, workspace)]


def is_clear_gain(model: ValidatedModel, over: ValidatedModel, workspace: Workspace) -> bool:
    """Whether `model` has a clearly lower log loss than the other."""
    loss, other_loss = log_losses([model, over], workspace)
    return loss < (1 - _CLEAR_GAIN) * other_loss


def _weights(scores: list[Floats], rows: Rows, workspace: Workspace) -> dict[int, float]:
    """The weight of each model that is worth keeping, by its position in `scores`."""
    goal = workspace.goal
    slopes, _ = fit_likelihood(scores, workspace.targets[rows], goal.multilabel, goal.sizes)
    shares = slopes * [(each - each.mean(axis=0)).std() for each in scores]
    kept = np.flatnonzero(shares >= _LEAST_SHARE * shares.sum()).tolist()
    return {index: float(slopes[index]) for index in kept}


def _weighted_sum(arrays: Iterable[Floats], weights: dict[int, float]) -> Floats:
    return np.asarray(sum(w * each for each, w in zip(arrays, weights.values(), strict=True)))
