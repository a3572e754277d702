"""Compares the challenger with a champion, on the rows that are fair to both.

Known rows were in the champion's data already, so they cannot have been picked against it. New rows
may have been, so they help to decide only if they look like the known ones.
"""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from textmill.arrays import Array
from textmill.config.job import Job
from textmill.evaluation import bootstrap
from textmill.evaluation.metrics import Predictions, direction
from textmill.models.latency import latency_ms
from textmill.promotion.changes import Changes
from textmill.promotion.copies import copied_share
from textmill.promotion.floors import floors_of, missed_floors
from textmill.promotion.models import Challenger, Champion
from textmill.promotion.pairing import Mask, PairedAnswers, champion_batch, pair_answers
from textmill.promotion.verdict import Gain

FEWEST_COMPARED_ROWS = 50
# Two error rates differ if they are this many standard errors apart, and by at least this much. A
# final model errs a little less than its folds did, and that must not count.
_CLEAR_GAP, _SMALLEST_GAP = 2.5, 0.03
_MISTAKES_REMAINING = 0.7
_FAR_BELOW_RECORD = 0.15

# ordinary: both models do about as well on the new rows as on the known ones
# drifted:  the champion does worse on them, and the challenger makes up at least half of that
# harder:   both do worse on them, as with corrections or wrong labels
# easier:   either does better on them, as with copies or texts that give the label away
NewRowsKind = Literal["ordinary", "drifted", "harder", "easier"]


@dataclass(frozen=True)
class NewRows:
    """The rows that were not in the champion's data, beside those that were."""

    kind: NewRowsKind = "ordinary"
    champion_error: float = 0  # the share of them that the champion gets wrong
    usual_error: float = 0  # the same share of the known rows

    @property
    def are_mostly_mistakes(self) -> bool:
        """Whether half or more of them seem picked for being the champion's mistakes."""
        return self.kind == "harder" and self.champion_error >= (1 + self.usual_error) / 2


@dataclass(frozen=True)
class ChampionComparison:
    """What the gate knows of the challenger beside one champion.

    A gain is None if it would rest on too few rows.
    """

    version: int
    changes: Changes
    comparable: bool = True  # whether the champion can read the challenger's columns and labels
    new_rows: NewRows = NewRows()
    gain: Gain | None = None  # on the known rows, and the new held-out rows if they are ordinary
    held_out_gain: Gain | None = None  # on those of them that are held out
    known_gain: Gain | None = None
    new_gain: Gain | None = None
    # With no known rows to go by: the champion scores far below its record on the new ones.
    below_record: bool = False
    copied_share: float = 0  # of the known rows, measured only if the new rows are easier
    forgotten_classes: tuple[str, ...] = ()  # the champion finds them, and the challenger never
    champion_misses: tuple[str, ...] = ()  # floors that the job has gained since the champion
    champion_latency_ms: float = 0
    latency_ms: float = 0
    # The challenger's texts that seem picked as some champion's mistakes. They favour any model
    # unlike that champion, so the challenger stores them, and later comparisons leave them out.
    selected_keys: Array = field(default_factory=lambda: np.empty(0, np.uint64))

    @property
    def wins_on_held_out_rows(self) -> bool:
        """Whether it is clearly better on those, which outrank cross-validation."""
        return bool(self.held_out_gain and self.held_out_gain.low > 0)


def compare(job: Job, challenger: Challenger, champion: Champion) -> ChampionComparison:
    wrong = champion.answers.wrong_keys if champion.answers else np.empty(0, np.uint64)
    changes = Changes.between(champion.lineage, challenger.lineage, wrong)
    result = ChampionComparison(
        champion.version, changes, selected_keys=_still_selected(challenger, champion)
    )
    pair = pair_answers(job, challenger, champion, changes.renamed)
    if pair is None:
        return replace(result, comparable=False)

    def gain_on(rows: Mask) -> Gain | None:
        return _gain(job, champion.version, pair, np.flatnonzero(rows))

    known = pair.known & ~_taken_by_new_classes(pair, changes.new_classes)
    known_gain = gain_on(known)
    if champion.model is None:
        return replace(result, gain=known_gain, known_gain=known_gain)

    new_rows = _new_rows(pair) if known_gain else NewRows()
    if known_gain is None:
        fair = pair.held_out if pair.held_out.sum() >= FEWEST_COMPARED_ROWS else ~pair.known
    elif new_rows.kind == "ordinary":
        # The champion cannot answer a new class, so its rows would hide a loss in the others.
        fair = known | (~pair.known & pair.held_out & ~_in_classes(pair, changes.new_classes))
    else:
        fair = known
    ours, theirs = pair.challenger[np.flatnonzero(fair)], pair.champion[np.flatnonzero(fair)]
    rows = challenger.out_of_fold.data
    batch = champion_batch(champion, rows, job)
    champion_latency = latency_ms(champion.model.answers, batch) if batch else 0
    champion_misses = []
    if champion.floors != floors_of(job):
        held_out = pair.champion[np.flatnonzero(fair & pair.held_out)]
        champion_misses = missed_floors(job, theirs, champion_latency)
        if len(held_out) >= FEWEST_COMPARED_ROWS:
            champion_misses = missed_floors(job, held_out, champion_latency) or champion_misses
    selected = result.selected_keys
    if new_rows.are_mostly_mistakes:
        selected = np.union1d(
            selected, np.setdiff1d(challenger.lineage.keys, champion.lineage.keys)
        )
    return replace(
        result,
        selected_keys=selected,
        new_rows=new_rows,
        gain=known_gain if np.array_equal(fair, known) else gain_on(fair),
        held_out_gain=gain_on(fair & pair.held_out),
        known_gain=known_gain,
        new_gain=gain_on(~pair.known),
        below_record=known_gain is None and _is_below_record(champion, theirs),
        copied_share=copied_share(challenger, champion.lineage) if new_rows.kind == "easier" else 0,
        forgotten_classes=_forgotten_classes(ours, theirs),
        champion_misses=tuple(champion_misses),
        champion_latency_ms=champion_latency,
        latency_ms=latency_ms(challenger.model.answers, rows.batch),
    )


def _still_selected(challenger: Challenger, champion: Champion) -> Array:
    selected = champion.answers.selected_keys if champion.answers else np.empty(0, np.uint64)
    return np.intersect1d(selected, challenger.lineage.keys)


def _gain(job: Job, version: int, pair: PairedAnswers, rows: Array) -> Gain | None:
    """The challenger's gain on these rows, with its interval by a paired bootstrap."""
    ours, theirs = pair.challenger[rows], pair.champion[rows]
    gain = ours.objective(job.metric) - theirs.objective(job.metric)
    if len(rows) < FEWEST_COMPARED_ROWS or np.isnan(gain):
        return None
    resampled = bootstrap.resampled_objectives([ours, theirs], job.metric, pair.units[rows])
    low, high = np.quantile(resampled[0] - resampled[1], [0.025, 0.975]).tolist()
    return Gain(version, len(rows), gain, low, high)


def _new_rows(pair: PairedAnswers) -> NewRows:
    known, new = pair.known, ~pair.known
    if not new.any():
        return NewRows()
    theirs, ours = pair.champion.is_wrong, pair.challenger.is_wrong
    error, usual = float(theirs[new].mean()), float(theirs[known].mean())
    their_rise, our_rise = (_clear_rise(wrong[known], wrong[new]) for wrong in (theirs, ours))
    kind: NewRowsKind = "ordinary"
    if their_rise > 0:
        # Any other model puts some of the champion's mistakes right, even a ruined one. So the
        # challenger has learned something new only if far fewer of the new mistakes remain.
        remain, usually_remain = (
            ours[theirs & rows].sum() / max(theirs[rows].sum(), 1) for rows in (new, known)
        )
        has_learned = remain < _MISTAKES_REMAINING * usually_remain
        kind = "drifted" if has_learned and error - ours[new].mean() >= their_rise / 2 else "harder"
    elif their_rise < 0 or our_rise < 0:
        kind = "easier"
    return NewRows(kind, error, usual)


def _clear_rise(before: Mask, after: Mask) -> float:
    """How much larger the share of True is in `after`, or 0 if chance could explain it."""
    rise, share = after.mean() - before.mean(), np.concatenate([before, after]).mean()
    error = np.sqrt(share * (1 - share) * (1 / len(before) + 1 / len(after)))
    return float(rise) if abs(rise) > max(_CLEAR_GAP * error, _SMALLEST_GAP) else 0


def _taken_by_new_classes(pair: PairedAnswers, new_classes: list[str]) -> Mask:
    """The known rows that the challenger puts in a class that is really new.

    Any model with more classes loses a few of these, so they are no evidence against it. A class is
    not really new if it is another name for an old one: then it takes that one's rows about as
    readily as its own.
    """
    ours, taken = pair.challenger, np.zeros(len(pair.known), bool)
    known_targets = ours.targets[pair.known]
    for column in np.flatnonzero(np.isin(ours.classes, new_classes)):
        chosen, own = ours.decisions[:, column], ours.targets[:, column]
        strays = chosen & ~own & pair.known
        share_taken = ours.targets[strays].sum(axis=0) / (known_targets.sum(axis=0) + 1)
        if own.any() and chosen[own].mean() >= max(0.5, 2 * share_taken.max()):
            taken |= strays
    return taken


def _in_classes(pair: PairedAnswers, classes: list[str]) -> Mask:
    columns = np.isin(pair.challenger.classes, classes)
    return np.asarray(pair.challenger.targets[:, columns].any(axis=1))


def _is_below_record(champion: Champion, theirs: Predictions) -> bool:
    metric = champion.lineage.metric
    if champion.score is None:
        return False
    record = direction(metric) * champion.score
    return theirs.objective(metric) < record - _FAR_BELOW_RECORD


def _forgotten_classes(ours: Predictions, theirs: Predictions) -> tuple[str, ...]:
    found = {each.label for each in theirs.per_class() if each.recall >= 0.2}
    missed = (each.label for each in ours.per_class() if each.rows >= 20 and not each.hits)
    return tuple(label for label in missed if label in found)
