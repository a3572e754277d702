"""Fits the calibration and the decision rule that best serve a job's metric and floors."""

from dataclasses import dataclass, field, replace

import numpy as np

from textmill.arrays import Array, Floats, Indicators
from textmill.config.job import Job, Metric
from textmill.data.labels import find_class
from textmill.data.split import TINY_CLASS
from textmill.errors import InputError
from textmill.evaluation.metrics import Predictions
from textmill.evaluation.precision import lower_bound
from textmill.models.calibration import RARE_LABEL, Calibration
from textmill.models.decision import DecisionRule

# How strongly to favour rare classes: 0 suits accuracy, 1 suits macro recall, and macro F1 lies
# between. Fitting this one number, and not one for each class, avoids overfitting.
_RARITY_WEIGHTS = np.linspace(0, 1.2, 13)
# The log-odds to try adding to each label of a multi-label model, smallest first.
_LABEL_OFFSETS = np.array(sorted(np.arange(-2, 6, 0.2).round(1), key=abs))
_RULE_FOLDS = 10
_FEWEST_RULE_ROWS = 500  # to fit a rule to a model that is already calibrated
_USUAL_F1_OFFSET = 0.8  # F1 is best at a threshold of half its own value, so near 0.3
_FLOOR_PASSES = 3  # moving one class's offset can break another's floor, so they take turns
_SAFETY = 1.64  # standard errors by which a floor is cleared, so that it holds on new rows too


@dataclass(frozen=True)
class Judgement:
    """A fitted calibration and decision rule, and the predictions that they give."""

    calibration: Calibration
    rule: DecisionRule
    predictions: Predictions
    objective: float  # the metric, signed so that higher is better


@dataclass(frozen=True)
class Goal:
    """A job's metric and floors, with each class named by its position."""

    classes: list[str]
    multilabel: bool
    metric: Metric
    positive: int | None = None
    min_precision: dict[int, float] = field(default_factory=dict)
    min_recall: dict[int, float] = field(default_factory=dict)
    sizes: Array | None = None  # of the classes, in the training rows

    @classmethod
    def of(cls, job: Job, classes: list[str], targets: Indicators, multilabel: bool) -> "Goal":
        if multilabel and job.metric == "macro_recall":
            raise InputError(
                "macro_recall cannot judge a multi-label job: giving every label to every text "
                "would score 100%. Use macro_f1, with `min_recall` for the labels that matter."
            )
        positive = None
        if len(classes) == 2 and not multilabel:
            named = job.positive or ("1" if "1" in classes else classes[targets.sum(0).argmin()])
            positive = find_class(named, classes, "positive")
        precisions, recalls = (
            {find_class(label, classes, key): floor for label, floor in floors.items()}
            for key, floors in (
                ("min_precision", job.class_precisions),
                ("min_recall", job.min_recall),
            )
        )
        return cls(classes, multilabel, job.metric, positive, precisions, recalls, targets.sum(0))

    def judge(self, scores: Floats, targets: Indicators) -> Judgement:
        """Fit a calibration and a decision rule to out-of-fold scores, and score the result."""
        calibration = Calibration.fit(scores, targets, self.multilabel, self.sizes)
        return self._decide(calibration, scores, targets)

    def judge_logits(self, logits: Floats, targets: Indicators) -> Judgement:
        """As `judge`, for calibrated scores. There may be too few rows to fit a rule, or none."""
        calibration = Calibration.none(len(self.classes), self.multilabel)
        has_floors = self.min_precision or self.min_recall
        if len(targets) >= (1 if has_floors else _FEWEST_RULE_ROWS):
            return self._decide(calibration, logits, targets)
        offset = _USUAL_F1_OFFSET if self.multilabel and self.metric != "accuracy" else 0.0
        rule = DecisionRule(np.full(len(self.classes), offset), self.multilabel)
        return self.apply(calibration, rule, logits, targets)

    def apply(
        self, calibration: Calibration, rule: DecisionRule, scores: Floats, targets: Indicators
    ) -> Judgement:
        """What a calibration and a rule that are already fitted make of these scores."""
        probabilities = calibration.probabilities(scores)
        decisions = rule.decide(probabilities)
        p = Predictions(
            self.classes, targets, probabilities, decisions, self.multilabel, self.positive
        )
        return Judgement(calibration, rule, p, p.objective(self.metric))

    def _decide(self, calibration: Calibration, scores: Floats, targets: Indicators) -> Judgement:
        probabilities = calibration.probabilities(scores)
        undecided = Predictions(
            self.classes, targets, probabilities, targets, self.multilabel, self.positive
        )
        rule = self._label_thresholds(undecided) if self.multilabel else self._offsets(undecided)
        if self.min_precision or self.min_recall:
            rule = self._within_all_floors(rule, undecided)
        predictions = replace(undecided, decisions=rule.decide(probabilities))
        objective = predictions.objective(self.metric)
        if np.isnan(objective):  # a fold with one class has no curve
            objective = predictions.score("accuracy") / 2
        return Judgement(calibration, rule, predictions, objective)

    def unmet_floors(self, p: Predictions) -> list[int]:
        """The classes whose floors these predictions miss."""
        return [
            label
            for label, each in enumerate(p.per_class())
            if each.precision < self.min_precision.get(label, 0)
            or each.recall < self.min_recall.get(label, 0)
        ]

    def _offsets(self, p: Predictions) -> DecisionRule:
        """A single-label rule that favours rare classes, as far as that wins in cross-validation.

        Picking the best of all `_RARITY_WEIGHTS` can overfit, so cross-validation first chooses an
        upper limit for the weight. The best weight up to that limit is then used. A weight of 0
        always gives the class with the top score.
        """
        sizes = p.targets.sum(axis=0)
        rarity = np.where(sizes > 0, np.log((sizes.max() + 1) / (sizes + 1)), 0)
        truth, classes = p.targets.argmax(axis=1), len(sizes)
        fold_starts = np.arange(len(p)) % _RULE_FOLDS * classes
        counts: Floats = np.empty((3, len(_RARITY_WEIGHTS), _RULE_FOLDS * classes))
        for index, weight in enumerate(_RARITY_WEIGHTS):
            chosen = (p.probabilities * np.exp(weight * rarity)).argmax(axis=1)
            counts[:, index] = [
                np.bincount(cells, minlength=_RULE_FOLDS * classes)
                for cells in (
                    (fold_starts + truth)[chosen == truth],
                    fold_starts + chosen,
                    fold_starts + truth,
                )
            ]
        counts = counts.reshape(3, -1, _RULE_FOLDS, classes)
        totals, folds = counts.sum(axis=2), np.arange(_RULE_FOLDS)
        without_fold = _metric_of(totals[:, :, None] - counts, self.metric)
        # Macro recall is best near a weight of 1 in theory, so a limit short of that only loses.
        ends = range(1, len(_RARITY_WEIGHTS) + 1)
        limits = [ends[0], ends[-1]] if self.metric == "macro_recall" else ends
        picks = np.array([without_fold[:limit].argmax(axis=0) for limit in limits])
        limit = limits[_metric_of(counts[:, picks, folds].sum(axis=2), self.metric).argmax()]
        weight = _RARITY_WEIGHTS[_metric_of(totals[:, :limit], self.metric).argmax()]
        return DecisionRule(weight * rarity, multilabel=False)

    def _label_thresholds(self, p: Predictions) -> DecisionRule:
        """A multi-label rule with the threshold that gives each label its best F1."""
        offsets = np.zeros(len(self.classes))
        if self.metric != "accuracy":
            thresholds = 1 / (1 + np.exp(_LABEL_OFFSETS))
            sizes = p.targets.sum(axis=0)
            chosen = (p.probabilities > threshold for threshold in thresholds)
            f1 = np.array([(c & p.targets).sum(0) / (c.sum(0) + sizes + 1e-9) for c in chosen])
            always_f1 = sizes / (len(p) + sizes)
            if (is_rare := sizes < RARE_LABEL).any():
                f1[:, is_rare] = f1[:, is_rare].mean(axis=1, keepdims=True)
                always_f1[is_rare], sizes[is_rare] = always_f1[is_rare].mean(), sizes[is_rare].sum()
            # A threshold must beat giving the label to every text, which scores a little too.
            gains = f1.max(axis=0) > np.minimum(2 * always_f1, always_f1 + 0.01)
            offsets = np.where(gains & (sizes >= TINY_CLASS), _LABEL_OFFSETS[f1.argmax(axis=0)], 0)
        return DecisionRule(offsets, multilabel=True)

    def _within_all_floors(self, rule: DecisionRule, p: Predictions) -> DecisionRule:
        """The rule moved to meet the floors of every class, or left as it is if that fails.

        With one label for each text, rows that one class gives up go to another. Floors that cannot
        all be met would only push the errors around, and add to them.
        """
        moved = rule
        for _ in range(_FLOOR_PASSES):
            for label in sorted(self.min_precision.keys() | self.min_recall.keys()):
                moved = self._within_floors(moved, p, label)
            decided = replace(p, decisions=moved.decide(p.probabilities))
            if self.multilabel or not self.unmet_floors(decided):
                return moved
        return rule

    def _within_floors(self, rule: DecisionRule, p: Predictions, label: int) -> DecisionRule:
        """The rule with one class's offset moved just enough to meet that class's floors.

        It is unchanged if it meets them already, or if no offset would.
        """
        leads = rule.leads(p.probabilities, label)
        order = np.argsort(-leads)
        leads, hits = leads[order], p.targets[order, label].cumsum()
        chosen = np.arange(1, len(leads) + 1)
        following = np.r_[leads[1:], leads[-1] - 1]
        for safety in (_SAFETY, 0.0):
            meets = (
                (lower_bound(hits, chosen, safety) >= self.min_precision.get(label, 0))
                & (lower_bound(hits, max(hits[-1], 1), safety) >= self.min_recall.get(label, 0))
                & (leads > following)
            )
            if (meets & (leads > 0) & (following <= 0)).any():
                return rule
            if meets.any():
                cuts = ((leads + following) / 2)[meets]
                offsets = rule.offsets.copy()
                offsets[label] -= cuts[np.abs(cuts).argmin()]
                return replace(rule, offsets=offsets)
        return rule


def _metric_of(counts: Floats, metric: Metric) -> Floats:
    """The metric, from an array of (hits, predictions, rows) x any axes x classes."""
    hits, chosen, sizes = counts
    if metric == "accuracy":
        return np.asarray(hits.sum(axis=-1) / np.maximum(sizes.sum(axis=-1), 1))
    totals = sizes if metric == "macro_recall" else (sizes + chosen) / 2
    present = np.maximum((totals > 0).sum(axis=-1), 1)
    return np.asarray((hits / np.maximum(totals, 0.5)).sum(axis=-1) / present)
