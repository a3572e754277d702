"""The work of one trial: fit a candidate on some folds, and score it on their validation rows."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from textmill.arrays import Floats, Rows
from textmill.evaluation.metrics import direction
from textmill.models.base import Scorer, TextProblem
from textmill.models.latency import latency_ms
from textmill.models.pipeline import Cleaned
from textmill.training.candidate import Candidate
from textmill.training.records import ValidatedModel
from textmill.training.workspace import Workspace

_BLEND_REFITS = 2  # how many fits on each core the final blend is expected to need


@dataclass(frozen=True)
class TrialResult:
    """A candidate's out-of-fold scores."""

    candidate: Candidate
    rows: Rows
    scores: Floats
    objective: float  # the job's metric, signed so that higher is better
    fold_seconds: float  # to fit one fold
    refit_seconds: float = 0  # an estimate for the final fit, on every row
    terms: int = 0  # the n-grams that it kept
    latency_ms: float | None = None
    network: Scorer | None = None  # a network is kept as validated, and not fitted again
    curves: dict[str, list[float]] = field(default_factory=dict)
    variant: str = ""  # filled in by the search

    def as_model(self, scorer: Scorer, description: str) -> ValidatedModel:
        settings = self.candidate.flat_settings() | {"k": self.terms or None}
        return ValidatedModel(self.variant, description, settings, scorer, self.rows, self.scores)


def cross_validate(
    workspace: Workspace,
    candidate: Candidate,
    folds: Sequence[int],
    earlier: TrialResult | None,
    measure_latency: bool,
) -> TrialResult:
    """Run these folds, and join them to the `earlier` ones. Workers run this."""
    rows, scores = ([earlier.rows], [earlier.scores]) if earlier else ([], [])
    for fold in folds:
        features = workspace.features(candidate.features, fold)
        fit_started = time.monotonic()
        pipeline = workspace.fit(candidate, fold)
        fit_seconds = time.monotonic() - fit_started
        rows.append(workspace.folds[fold].validation)
        scores.append(pipeline.head.scores(features.validation))
    growth = len(workspace.targets) / len(features.targets)
    all_rows, all_scores = np.concatenate(rows), np.concatenate(scores)
    return TrialResult(
        candidate,
        all_rows,
        all_scores,
        workspace.goal.judge(all_scores, workspace.targets[all_rows]).objective,
        fold_seconds=fit_seconds,
        refit_seconds=growth * (features.seconds + _BLEND_REFITS * fit_seconds),
        terms=min(len(features.terms), candidate.k or len(features.terms)),
        latency_ms=latency_ms(pipeline.scores, workspace.batch) if measure_latency else None,
    )


def train_network(
    workspace: Workspace,
    candidate: Candidate,
    deadline: float,
    on_epoch: Callable[[int, float], None],
) -> TrialResult:
    """Train on the first fold. `on_epoch` is told each objective, and may raise to prune."""
    started, fold = time.monotonic(), workspace.folds[0]
    goal, cleaned = workspace.goal, workspace.cleaned(candidate.steps)
    targets, validation_targets = workspace.targets[fold.train], workspace.targets[fold.validation]
    curves: dict[str, list[float]] = {"loss": [], goal.metric: []}

    def score_epoch(epoch: int, loss: float, scores: Floats) -> float:
        objective = goal.judge(scores, validation_targets).objective
        curves["loss"].append(loss)
        curves[goal.metric].append(direction(goal.metric) * objective)
        on_epoch(epoch, objective)
        return objective

    problem = TextProblem(
        cleaned[fold.train].texts,
        targets,
        cleaned[fold.validation].texts,
        goal.multilabel,
        workspace.class_weights(candidate, targets),
        workspace.seed,
        deadline,
    )
    trained = candidate.family.fit(problem, score_epoch, **candidate.params)
    scores = trained.scores(cleaned[fold.validation])
    network = Cleaned(workspace.chains[candidate.steps], trained)
    return TrialResult(
        candidate,
        fold.validation,
        scores,
        goal.judge(scores, validation_targets).objective,
        fold_seconds=time.monotonic() - started,
        latency_ms=latency_ms(network.scores, workspace.batch),
        network=network,
        curves=curves,
    )
