"""How well a served model does, from its prediction log and the labels that came back."""

import json
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from textmill.arrays import Rows
from textmill.config.job import Metric
from textmill.data.column_names import match_column
from textmill.data.lineage import read_lineage
from textmill.errors import InputError, TextmillError
from textmill.evaluation.intervals import Answered, Estimate, estimate
from textmill.evaluation.slices import ColumnScores, score_groups
from textmill.feedback.database import LabelStore
from textmill.feedback.origins import MIN_LABELLED_SHARE, may_judge
from textmill.monitoring.checked_answers import NEEDS_PROBABILITIES, CheckedAnswers
from textmill.monitoring.confidence_estimate import (
    TrainingProfile,
    is_refuted,
    measured_error,
    why_untrustworthy,
)
from textmill.monitoring.periods import Periods
from textmill.monitoring.traffic import PeriodTraffic, count_traffic
from textmill.store.registry import Registry

FEWEST_LABELS = 10  # for a score
_RECENT_LABELS = 100


@dataclass(frozen=True, kw_only=True)
class LiveScore(Estimate):
    """A score on the job's metric, from the answers that have sampled labels."""

    rows: int
    accuracy: Estimate
    answered: Answered | None  # None if no answer was withheld


@dataclass(frozen=True, kw_only=True)
class PeriodScore(LiveScore):
    start: datetime
    versions: list[int]
    answers: int  # in the log
    share_withheld: float | None
    # A period with no score has an estimate from confidence, or else the reason why it has none.
    estimated_accuracy: float | None
    no_estimate: str | None


@dataclass(frozen=True, kw_only=True)
class LiveResult(LiveScore):
    """What `evaluate --live --json` prints."""

    name: str
    version: int | None  # None if the answers of every version count
    metric: Metric
    answers: int
    share_withheld: float | None
    recent: LiveScore  # of the last periods, which the job's floors apply to
    periods: list[PeriodScore]
    slices: list[ColumnScores]
    estimate_error: Estimate  # mean confidence minus accuracy, on the labelled answers
    notes: list[str]


class LiveEvaluation:
    """Scores the answers that were served under a name, or by one version if it is named."""

    def __init__(self, registry: Registry, reference: str, since: datetime | None = None) -> None:
        self.version = version = registry.resolve(reference)
        self._registry, self._since = registry, since
        self._only = None if reference == version.name else version.number
        self._store = LabelStore(version.name, registry.store)
        self._profiles: dict[int, TrainingProfile] = {}
        self._multilabel = registry.load(version).multilabel
        lineage = read_lineage(registry.folder(version))
        self._metric = lineage.metric
        self._labelled = self._checked = CheckedAnswers.read(self._store, since, self._only)
        if self._metric in NEEDS_PROBABILITIES:
            kept = [each.number for each in registry.versions(version.name)]
            answered_by = [each.version for each in self._labelled.answers]
            self._checked = self._labelled[np.flatnonzero(np.isin(answered_by, kept))]
        self._keys = self._checked.keys
        self._predictions = self._checked.predictions(
            registry, version.name, lineage, self._multilabel
        )

    def result(self, periods: Periods, by: list[str] | None = None) -> LiveResult:
        """The scores by period, and by the `by` columns or else the job's `slices`."""
        traffic, rows_of = self._traffic(periods), defaultdict[datetime, list[int]](list)
        for row, answer in enumerate(self._checked.answers):
            rows_of[periods.start_of(answer.time)].append(row)
        error, recent = self._estimate_error(traffic), list[int]()
        for rows in reversed(rows_of.values()):
            recent += rows if len(recent) < _RECENT_LABELS else []
        answers = sum(each.answers for each in traffic.values())
        return LiveResult(
            **vars(self._score(np.arange(len(self._checked)))),
            name=self.version.name,
            version=self._only,
            metric=self._metric,
            answers=answers,
            share_withheld=_share(sum(each.withheld for each in traffic.values()), answers),
            recent=self._score(np.array(recent, int)),
            periods=[
                self._period(start, np.array(rows_of[start], int), traffic[start], error)
                for start in sorted({*traffic, *rows_of})
            ],
            slices=self._slices(by),
            estimate_error=error,
            notes=self._notes(traffic),
        )

    def _traffic(self, periods: Periods) -> defaultdict[datetime, PeriodTraffic]:
        logs, name = self._store.logs(), self.version.name
        if not logs.paths and not self._labelled:
            raise InputError(
                f"{name} has no prediction log. Serve it with one: textmill serve {name} "
                "--prediction-log predictions.jsonl --check-share 0.05"
            )
        answers = logs.answers(self._since)
        own = (each for each in answers if self._only in (None, each.prediction.version))
        return count_traffic(own, periods, self._multilabel)

    def _score(self, rows: Rows) -> LiveScore:
        if len(rows) < FEWEST_LABELS:
            return LiveScore(rows=len(rows), accuracy=Estimate(), answered=None)
        predictions, keys = self._predictions[rows], self._keys[rows]
        return LiveScore(
            **vars(estimate(predictions, self._metric, keys)),
            rows=len(rows),
            accuracy=estimate(predictions, "accuracy", keys),
            answered=Answered.of(predictions, keys),
        )

    def _period(
        self, start: datetime, rows: Rows, traffic: PeriodTraffic, error: Estimate
    ) -> PeriodScore:
        versions = {*traffic.by_version, *(self._checked.answers[row].version for row in rows)}
        # A week can have enough labels while, on one of its days, only the wrong answers have any.
        is_fair = not traffic.marked or may_judge(len(traffic.marked), len(rows))
        score = self._score(rows if is_fair else rows[:0])
        estimated = objection = None
        if traffic.answers and score.accuracy.score is None:
            objection = self._objection(traffic, error)
            estimated = None if objection else traffic.mean_confidence
        return PeriodScore(
            **vars(score),
            start=start,
            versions=sorted(versions),
            answers=traffic.answers,
            share_withheld=_share(traffic.withheld, traffic.answers),
            estimated_accuracy=estimated,
            no_estimate=objection,
        )

    def _objection(self, traffic: PeriodTraffic, error: Estimate) -> str | None:
        """Why a period gets no estimate from confidence, or None."""
        if is_refuted(error):
            return "labels contradict it"
        try:
            served = [(each, self._profile(n)) for n, each in traffic.by_version.items()]
        except TextmillError:
            return "version deleted"
        return why_untrustworthy(served)

    def _profile(self, number: int) -> TrainingProfile:
        if number not in self._profiles:
            version = self._registry.resolve(f"{self.version.name}/{number}")
            self._profiles[number] = TrainingProfile.read(self._registry, version)
        return self._profiles[number]

    def _estimate_error(self, traffic: dict[datetime, PeriodTraffic]) -> Estimate:
        marked = {id: sure for each in traffic.values() for id, sure in each.marked.items()}
        confidences = np.array([marked.get(e.row.id, np.nan) for e in self._checked.labels])
        logged = ~np.isnan(confidences)
        if logged.sum() < FEWEST_LABELS:
            return Estimate()
        return measured_error(confidences[logged], ~self._predictions.is_wrong[logged])

    def _slices(self, by: list[str] | None) -> list[ColumnScores]:
        if len(self._checked) < FEWEST_LABELS:
            return []
        table = self._checked.table
        for name in by or []:
            if not match_column(name, table.columns):
                raise InputError(
                    f"The log has no column {name!r}. It keeps the model's inputs and the job's "
                    f"`slices`: {', '.join(map(repr, table.columns))}."
                )
        names = by or json.loads(self.version.tags.get("slices", "[]"))
        columns = dict.fromkeys(filter(None, (match_column(n, table.columns) for n in names)))
        return [
            score_groups(self._predictions, table, c, self._metric, self._keys) for c in columns
        ]

    def _notes(self, traffic: dict[datetime, PeriodTraffic]) -> list[str]:
        labelled, notes = self._labelled, []
        marked = sum(len(each.marked) for each in traffic.values())
        if labelled.held_back:
            notes.append(
                f"{labelled.held_back:,} labels of marked answers do not count yet, because under "
                f"{MIN_LABELLED_SHARE:.0%} of their week's marked answers have labels."
            )
        if labelled.corrections:
            notes.append(
                f"{labelled.corrections:,} labels are of answers that were not marked for "
                "checking. They teach the next version, but cannot score this one."
            )
        if deleted := len(labelled) - len(self._checked):
            notes.append(f"{deleted:,} labels are left out, as their versions were deleted.")
        if not any(each.answers for each in traffic.values()):
            notes.append("The prediction log has no answer to count.")
        elif len(self._checked) < FEWEST_LABELS:
            advice = (
                f"{marked:,} answers are marked. `textmill label {self.version.name}` shows them."
                if marked
                else "No answer is marked. Serve with --check-share 0.05 to mark some at random."
            )
            notes.append(f"A score needs the labels of {FEWEST_LABELS} marked answers. {advice}")
        return notes


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None
