"""Puts cheap models in front of a costly one, with thresholds that are fitted out of fold."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import takewhile

import numpy as np

from textmill.arrays import Floats, Indicators, Rows
from textmill.evaluation.goal import Goal, Judgement
from textmill.models.calibration import Calibration, fit_likelihood
from textmill.models.decision import DecisionRule
from textmill.models.staged import Staged, margins
from textmill.neural.encoder import Encoder
from textmill.parts import walk
from textmill.training.blending import common_rows
from textmill.training.records import ValidatedModel
from textmill.training.workspace import Workspace

_TOLERANCE = 0.002  # how far below the best stage's score the cascade's may be
_SHARES = np.geomspace(0.9, 0.01, 26)  # the shares of rows that a stage may pass on, largest first
# At least this many validation rows reach each stage. With fewer, a small data set's thresholds fit
# its noise, and the cascade loses twice the tolerance on new rows.
_FEWEST_ROWS = 200
_MIDDLE_COST = 0.15  # of the middle encoder relative to the last, as measured

# One possible cascade: for each stage after the first, its index and how many rows reach it.
Plan = dict[int, int]


def cascade(models: list[ValidatedModel], workspace: Workspace) -> ValidatedModel:
    """The cheapest cascade of up to three models that scores nearly as well as the best of them.

    The models come cheapest first, and a middle one is used only if it lowers the cost. If no
    cascade scores well enough, the last model is returned as it is.
    """
    if len(models) == 1:
        return models[0]
    rows = common_rows(models)
    scores = [model.scores_on(rows) for model in models]
    validation = _Validation.of(scores, workspace.targets[rows], workspace.goal)
    if not (plan := min(validation.good_plans(), key=_cost, default=None)):
        return models[-1]
    logits, answered_by = validation.logits[0].copy(), np.zeros(len(rows), int)
    calibrations, thresholds = [validation.judgements[0].calibration], []
    reaching = np.arange(len(rows))
    for position, (stage, count) in enumerate(plan.items(), start=1):
        margin = margins(logits[reaching], validation.boundary)
        thresholds.append(float(np.sort(margin)[min(count, len(margin) - 1)]))
        if not len(reaching := reaching[margin < thresholds[-1]]):  # every margin is the same
            return models[-1]
        calibration = validation.judgements[stage].calibration
        calibrations.append(
            _recalibrated(calibration, scores[stage][reaching], validation.targets[reaching])
        )
        logits[reaching] = calibrations[-1].logits(scores[stage][reaching])
        answered_by[reaching] = position
    used = [models[stage] for stage in (0, *plan)]
    return replace(
        models[-1],
        description=_describe(used, answered_by),
        scorer=Staged(
            [each.scorer for each in used], calibrations, thresholds, validation.boundary
        ),
        rows=rows,
        scores=logits,
        answered_by=answered_by,
    )


@dataclass(frozen=True)
class _Validation:
    """Each stage's out-of-fold answers for the same rows, on which plans are tried."""

    goal: Goal
    targets: Indicators
    judgements: list[Judgement]
    logits: list[Floats]
    boundary: DecisionRule
    margins: list[Floats]

    @classmethod
    def of(cls, scores: list[Floats], targets: Indicators, goal: Goal) -> "_Validation":
        judgements = [goal.judge(each, targets) for each in scores]
        logits = [j.calibration.logits(each) for j, each in zip(judgements, scores, strict=True)]
        boundary = judgements[0].rule
        if goal.metric in ("roc_auc", "average_precision"):
            # A ranking is least certain where a class is about as likely as it is in any text.
            shares = (targets.sum(axis=0) + 1) / (len(targets) + 2)
            prior = shares / (1 - shares) if goal.multilabel else shares
            boundary = DecisionRule(-np.log(prior), goal.multilabel)
        found = [margins(each, boundary) for each in logits]
        return cls(goal, targets, judgements, logits, boundary, found)

    def good_plans(self) -> Iterator[Plan]:
        """The plans that score within `_TOLERANCE` of the best stage.

        It tries passing on fewer and fewer rows, and stops at the first plan that scores too low.
        A good score after that would be luck.
        """
        counts = np.rint(_SHARES * len(self.targets)).astype(int)
        counts = counts[counts >= _FEWEST_ROWS].tolist()
        last = len(self.judgements) - 1
        if counts and self.judgements[0].objective >= self.judgements[last].objective:
            # The encoder gains nothing, so it will not be chosen. Make it cheap to evaluate.
            yield {last: counts[-1]}
        yield from takewhile(self._is_good, ({last: count} for count in counts))
        for to_last in counts[1:] if last == 2 else ():
            series = ({1: count, 2: to_last} for count in counts if count > to_last)
            yield from takewhile(self._is_good, series)

    def _is_good(self, plan: Plan) -> bool:
        first = self.judgements[0].predictions
        probabilities, decisions = first.probabilities.copy(), first.decisions.copy()
        rows, previous = np.arange(len(self.targets)), 0
        for stage, count in plan.items():
            rows, previous = rows[np.argsort(self.margins[previous][rows])[:count]], stage
            probabilities[rows] = self.judgements[stage].predictions.probabilities[rows]
            decisions[rows] = self.judgements[stage].predictions.decisions[rows]
        mixed = replace(first, probabilities=probabilities, decisions=decisions)
        best = max(each.objective for each in self.judgements)
        return mixed.objective(self.goal.metric) >= best - _TOLERANCE


def _cost(plan: Plan) -> float:
    *middle, last = plan.values()
    return _MIDDLE_COST * sum(middle) + last


def _recalibrated(calibration: Calibration, scores: Floats, targets: Indicators) -> Calibration:
    """A stage's calibration on all the rows, corrected on those that reach it.

    Those rows can be few, so all the labels share one slope, to avoid overfitting.
    """
    logits, multilabel = calibration.logits(scores), calibration.multilabel
    if multilabel:
        logits, targets = logits.reshape(-1, 1), targets.reshape(-1, 1)
    slope, shifts = fit_likelihood([logits], targets, multilabel, np.ones(targets.shape[1]))
    intercepts = calibration.intercepts * slope + shifts
    return Calibration(calibration.slopes * slope, intercepts, multilabel)


def _describe(stages: list[ValidatedModel], answered_by: Rows) -> str:
    first, *middle, _ = np.bincount(answered_by, minlength=len(stages)) / len(answered_by)
    has_encoder = any(isinstance(part, Encoder) for part in walk(stages[0].scorer))
    cheapest = "a smaller encoder answers" if has_encoder else "n-grams answer"
    smaller = f", and a smaller encoder {middle[0]:.0%}" if middle else ""
    return f"{stages[-1].description}, in stages ({cheapest} {first:.0%} of texts{smaller})"
