"""One Optuna search, whose trials run on local threads or on a cluster.

A trial first runs one fold. If the pruner lets it go on, the other folds follow as a second call.
"""

import time
from collections.abc import Callable, Hashable, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field, replace
from typing import Any

import optuna
from optuna.trial import TrialState

from textmill.config.job import Job
from textmill.evaluation.metrics import direction
from textmill.training import studies
from textmill.training.candidate import Candidate
from textmill.training.records import TrialRecord
from textmill.training.space import Space
from textmill.training.trial import TrialResult, cross_validate, train_network
from textmill.training.workers import FatalCallError, Workers
from textmill.training.workspace import UnfitError, Workspace

_PATIENCE = 30  # trials with no gain, after which more time is unlikely to help
_LEAST_GAIN = 3e-4
_REPEATABLE_PARALLELISM = 2  # trials at once; fixed, since the sampler's choices depend on it
_KEPT_RESULTS = 4


@dataclass
class _RunningTrial:
    trial: optuna.Trial
    variant: str
    candidate: Candidate
    started: float = field(default_factory=time.time)
    first_fold: TrialResult | None = None


@dataclass
class Search:
    """Asks a study for candidates, runs them on the workers, and keeps the best results."""

    job: Job
    space: Space
    workspace: Workspace
    workers: Workers
    study: optuna.Study
    on_trial: Callable[[TrialRecord], None]
    results: list[TrialResult] = field(default_factory=list)  # the best few, best first
    records: list[TrialRecord] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._shared = self.workers.share(self.workspace)
        self._running: dict[Future[TrialResult], _RunningTrial] = {}
        self._objectives: dict[str, float | None] = {}  # of every candidate that was started
        self._queued: list[Candidate] = []
        self._required = 0  # the number of trials that must run even past the deadline
        self._since_gain = 0
        self._deadline = 0.0

    def enqueue(self, settings: Mapping[str, Any], *, required: bool = False) -> None:
        """Try these settings early, and without pruning."""
        parameters, candidate = self.space.nearest(settings)
        if candidate not in self._queued:
            self._queued.append(candidate)
            self.study.enqueue_trial(parameters)
            self._required += required

    def run(self, deadline: float, trials: int | None) -> None:
        """Run `trials` trials, or stop when there is only time for the final fit."""
        self._deadline, self._since_gain = deadline, 0
        while True:
            at_once = _REPEATABLE_PARALLELISM if self.job.repeatable else self.workers.slots
            while len(self._running) < at_once and self._may_start(trials):
                self._start()
            if not self._running:
                break
            # Taking results in order idles a worker at times, but makes the run repeat exactly.
            awaited = list(self._running)[: 1 if self.job.repeatable else None]
            for future in wait(awaited, return_when=FIRST_COMPLETED).done:
                self._advance(self._running.pop(future), future)
        self.study.set_user_attr(studies.FINISHED, True)

    def _may_start(self, trials: int | None) -> bool:
        started = len(self.records) + len(self._running)
        if started < max(self._required, 1):
            return True
        if trials is not None and started >= trials:
            return False
        # If `trials` is set, stop early only when the sampler keeps repeating old candidates.
        if self._since_gain >= (_PATIENCE if trials is None else trials + 100):
            return False
        one_fold = self.results[0].fold_seconds if self.results else 0
        return self._has_time_for(one_fold * len(self.workspace.folds))

    def _has_time_for(self, seconds: float) -> bool:
        refit = self.results[0].refit_seconds if self.results else 0
        return time.monotonic() + seconds + refit < self._deadline

    def _start(self) -> None:
        trial = self.study.ask()
        variant, candidate = self.space.suggest(trial)
        trial.set_user_attr(studies.SETTINGS, candidate.flat_settings() | {"variant": variant})
        key = candidate.model_dump_json()
        if key in self._objectives:
            self._tell(trial, self._objectives[key], TrialState.FAIL)
            self._since_gain += 1
            return
        self._objectives[key] = None
        running = _RunningTrial(trial, variant, candidate)
        if candidate.family.reads_text:
            self._train_network(running)
        else:
            self._submit(running, [0])

    def _submit(self, running: _RunningTrial, folds: list[int]) -> None:
        timed = self.job.max_latency_ms is not None
        arguments = (self._shared, running.candidate, folds, running.first_fold, timed)
        self._running[self.workers.submit(cross_validate, *arguments)] = running

    def _advance(self, running: _RunningTrial, future: Future[TrialResult]) -> None:
        try:
            result = future.result()
        except (UnfitError, FatalCallError) as error:
            return self._finish(running, None, error=str(error))
        if running.first_fold is not None:
            return self._finish(running, result)
        running.first_fold = result
        running.trial.report(result.objective, step=0)
        others = list(range(1, len(self.workspace.folds)))
        required = running.candidate in self._queued[: self._required]
        if not others or self._is_too_slow(result):
            self._finish(running, result)
        elif not required and not self._has_time_for(result.fold_seconds * len(others)):
            self._finish(running, result, pruned=bool(self.results))
        elif running.candidate not in self._queued and running.trial.should_prune():
            self._finish(running, result, pruned=True)
        else:
            self._submit(running, others)

    def _train_network(self, running: _RunningTrial) -> None:
        """Train in this process, since a network uses every core and reports each epoch."""

        def on_epoch(epoch: int, objective: float) -> None:
            running.trial.report(objective, step=epoch + 1)
            if running.candidate not in self._queued and running.trial.should_prune():
                raise optuna.TrialPruned

        networks_left = max(1, self._required - len(self.records))
        deadline = time.monotonic() + (self._deadline - time.monotonic()) / networks_left
        try:
            running.first_fold = train_network(
                self.workspace, running.candidate, deadline, on_epoch
            )
        except optuna.TrialPruned:
            return self._finish(running, None, pruned=True)
        self._finish(running, running.first_fold)

    def _is_too_slow(self, result: TrialResult) -> bool:
        return (result.latency_ms or 0) > (self.job.max_latency_ms or float("inf"))

    def _finish(
        self,
        running: _RunningTrial,
        result: TrialResult | None,
        *,
        pruned: bool = False,
        error: str | None = None,
    ) -> None:
        self._since_gain += 1
        objective = None
        if result and not pruned:
            self._keep(replace(result, variant=running.variant))
            objective = None if self._is_too_slow(result) else result.objective
        self._objectives[running.candidate.model_dump_json()] = objective
        self._tell(running.trial, objective, TrialState.FAIL if error else TrialState.PRUNED)
        sign = direction(self.job.metric)
        record = TrialRecord(
            running.trial.number,
            running.variant,
            "failed" if error else "pruned" if objective is None else "complete",
            running.candidate.flat_settings() | ({"k": result.terms or None} if result else {}),
            sign * running.first_fold.objective if running.first_fold else None,
            None if objective is None else sign * objective,
            running.started,
            time.time() - running.started,
            result.curves if result else {},
            error,
        )
        self.records.append(record)
        self.on_trial(record)

    def _tell(self, trial: optuna.Trial, objective: float | None, otherwise: TrialState) -> None:
        self.study.tell(trial, objective, otherwise if objective is None else TrialState.COMPLETE)

    def _keep(self, result: TrialResult) -> None:
        """Keep the best few results, and the best of each kind for blending."""

        def rank(each: TrialResult) -> tuple[float, int, float]:
            excess = each.latency_ms if self._is_too_slow(each) else None
            return (excess or 0, -len(each.rows), -each.objective)

        if not self.results or result.objective > self.results[0].objective + _LEAST_GAIN:
            self._since_gain = 0
        ranked = sorted([*self.results, result], key=rank)
        kinds = [(each.variant, _kind(each.candidate)) for each in ranked]
        self.results = [
            each
            for place, each in enumerate(ranked)
            if place < _KEPT_RESULTS or kinds[place] not in kinds[:place]
        ]


def _kind(candidate: Candidate) -> Hashable:
    """A key that groups similar candidates. Those of different groups are worth blending."""
    return candidate.features, candidate.model, candidate.class_weight, candidate.nb_weight > 0.25
