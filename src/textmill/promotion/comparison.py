"""Compares the challenger with a champion, on the rows that are fair to both.

"Known" rows were already in the champion's data, and the others are "new". People often add the
rows that the champion got wrong, and any other model looks better on those. So new rows count only
if they look like the known ones.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from textmill.arrays import Array
from textmill.config.job import Job
from textmill.data.lineage import Lineage
from textmill.evaluation.metrics import Predictions, direction
from textmill.promotion.changes import Changes
from textmill.promotion.copies import copied_share
from textmill.promotion.corrections import Corrections, count_corrections
from textmill.promotion.floors import floors_of, missed_floors, misses_precision, withholding_of
from textmill.promotion.gains import answered_gain, score_gain, worse_slices
from textmill.promotion.models import FEWEST_COMPARED_ROWS, Challenger, Champion
from textmill.promotion.new_rows import NewRows, examine_new_rows
from textmill.promotion.pairing import Mask, PairedAnswers, champion_batch, pair_answers
from textmill.promotion.speed import Speed
from textmill.promotion.verdict import Gain

_FAR_BELOW_RECORD = 0.15
_FEWEST_ROUGH_ROWS = 10
# A new class with fewer sampled rows cannot show that it is real. Such classes together may take
# this share of the known rows, and no more.
_FEWEST_OWN_ROWS, _MOST_TAKEN_ON_TRUST = 5, 0.015


@dataclass(frozen=True)
class ChampionComparison:
    """What the gate knows of the challenger beside one champion.

    A gain is None if it would rest on too few rows.
    """

    version: int
    changes: Changes
    comparable: bool = True  # whether the champion can read the challenger's columns and labels
    new_rows: NewRows = field(default_factory=NewRows)
    gain: Gain | None = None  # on the known rows, and the new held-out rows if they are ordinary
    held_out_gain: Gain | None = None  # on the held-out rows among those of `gain`
    known_gain: Gain | None = None
    new_gain: Gain | None = None
    corrections: Corrections | None = None  # if selected rows bias `gain` against the challenger
    is_provisional: bool = False  # the champion had too few sampled rows to be compared on
    rough_gain: Gain | None = None  # over a provisional champion, if there is no `gain`
    # Rows are held out for the first time, so the challenger learned from fewer than the champion.
    began_holding_out: bool = False
    # Whether the champion scores far lower here than when it was trained. It is checked only if
    # there are too few known rows to compare on.
    below_record: bool = False
    copied_share: float = 0  # of the known rows, measured only if the new rows are easier
    forgotten_classes: tuple[str, ...] = ()  # the champion finds them, and the challenger never
    champion_misses: tuple[str, ...] = ()  # floors that the job has gained since the champion
    # The gain in the share of rows answered, if both models meet the same precision floor.
    answered_gain: Gain | None = None
    withholding_changed: bool = False  # the job now asks for other answers to be withheld
    worse_slices: dict[str, Gain] = field(default_factory=dict)
    speed: Speed = field(default_factory=Speed)
    champion_speed: Speed = field(default_factory=Speed)
    # Hashes of the texts that seem to have been added because a champion got them wrong. The
    # challenger stores them, so that later comparisons can leave them out.
    selected_keys: Array = field(default_factory=lambda: np.empty(0, np.uint64))

    @property
    def fairest_gain(self) -> Gain | None:
        """The gain that is recorded with the version."""
        return (self.corrections and self.corrections.gain) or self.gain

    @property
    def answers_more(self) -> bool:
        """Whether the challenger withholds clearly fewer answers at the same precision."""
        return bool(self.answered_gain and self.answered_gain.low > 0)

    @property
    def wins_on_held_out_rows(self) -> bool:
        """Whether the challenger is clearly better on the held-out rows alone."""
        return bool(self.held_out_gain and self.held_out_gain.low > 0)


def compare(job: Job, challenger: Challenger, champion: Champion) -> ChampionComparison:
    """Measure all that the gate's rules need to know about these two models."""
    wrong = champion.answers.wrong_keys if champion.answers else np.empty(0, np.uint64)
    changes = Changes.between(champion.lineage, challenger.lineage, wrong)
    result = ChampionComparison(
        champion.version,
        changes,
        is_provisional=champion.is_provisional,
        began_holding_out=_began_holding_out(challenger.lineage, champion.lineage),
        selected_keys=_still_selected(challenger, champion),
    )
    pair = pair_answers(job, challenger, champion, changes.renamed)
    if pair is None:
        return replace(result, comparable=False)
    if not len(pair.known):
        return result

    def gain_on(rows: Mask) -> Gain | None:
        return score_gain(job, pair, np.flatnonzero(rows))

    known = pair.known & ~_taken_by_new_classes(pair, changes.new_classes)
    known_gain = gain_on(known)
    if champion.model is None:
        return replace(result, gain=known_gain, known_gain=known_gain)

    corrected = count_corrections(challenger, champion, pair) if known_gain else None
    # Beside corrections, rows that were drawn at random always look easier than the known ones.
    drawn = ~pair.known & pair.stored & (corrected is not None)
    new_rows = examine_new_rows(pair, ~pair.known & ~drawn) if known_gain else NewRows()
    fair = _fair_rows(pair, known if known_gain else None, new_rows, changes.new_classes)
    rows, held_out = np.flatnonzero(fair), np.flatnonzero(fair & pair.held_out)
    ours, theirs = pair.challenger[rows], pair.champion[rows]
    gain = known_gain if np.array_equal(fair, known) else gain_on(fair)
    corrections = None
    if corrected is not None and new_rows.kind == "ordinary":
        unseen = np.flatnonzero(drawn | (fair & pair.held_out & ~pair.learned))
        corrections = Corrections(corrected, score_gain(job, pair, unseen, _FEWEST_ROUGH_ROWS))
    is_rough = gain is None and champion.is_provisional
    timed = challenger.scored.data
    champion_speed = Speed.of(champion.model, champion_batch(champion, timed, job) or timed.batch)
    champion_misses = []
    if champion.floors != floors_of(job):
        champion_misses = missed_floors(job, theirs, champion_speed.latency_ms)
        if not champion_misses and len(held_out) >= FEWEST_COMPARED_ROWS:
            champion_misses = missed_floors(job, pair.champion[held_out], champion_speed.latency_ms)
    withholding_changed = champion.withholding != withholding_of(job)
    same_floor = job.overall_precision and not withholding_changed
    both_precise = same_floor and not (misses_precision(job, ours) or misses_precision(job, theirs))
    selected = result.selected_keys
    if new_rows.are_mostly_mistakes:
        selected = np.union1d(
            selected, np.setdiff1d(challenger.lineage.keys, champion.lineage.keys)
        )
    return replace(
        result,
        selected_keys=selected,
        new_rows=new_rows,
        corrections=corrections,
        gain=gain,
        rough_gain=score_gain(job, pair, rows, _FEWEST_ROUGH_ROWS) if is_rough else None,
        held_out_gain=score_gain(job, pair, held_out),
        known_gain=known_gain,
        new_gain=gain_on(~pair.known),
        below_record=known_gain is None and _is_below_record(champion, theirs),
        copied_share=copied_share(challenger, champion.lineage) if new_rows.kind == "easier" else 0,
        forgotten_classes=_forgotten_classes(ours, theirs),
        champion_misses=tuple(champion_misses),
        answered_gain=answered_gain(pair, rows) if both_precise else None,
        withholding_changed=withholding_changed,
        worse_slices=worse_slices(job, pair, rows),
        speed=Speed.of(challenger.model, timed.batch),
        champion_speed=champion_speed,
    )


def _fair_rows(
    pair: PairedAnswers, known: Mask | None, new_rows: NewRows, new_classes: list[str]
) -> Mask:
    """The rows to compare the models on. `known` is None if there are too few known rows."""
    if known is None:
        has_enough = pair.held_out.sum() >= FEWEST_COMPARED_ROWS
        return pair.held_out if has_enough else np.ones_like(pair.held_out)
    if new_rows.kind != "ordinary":
        return known
    # The champion cannot answer a new class, so its rows would hide a loss in the others.
    return known | (~pair.known & pair.held_out & ~_in_classes(pair, new_classes))


def _began_holding_out(ours: Lineage, theirs: Lineage) -> bool:
    learned_all = np.isin(theirs.keys, theirs.learned_keys).all()
    return bool(learned_all) and (
        len(ours.learned_keys) < len(theirs.learned_keys) <= len(np.unique(ours.keys))
    )


def _still_selected(challenger: Challenger, champion: Champion) -> Array:
    selected = champion.answers.selected_keys if champion.answers else np.empty(0, np.uint64)
    return np.intersect1d(selected, challenger.lineage.keys)


def _taken_by_new_classes(pair: PairedAnswers, new_classes: list[str]) -> Mask:
    """The known rows that the challenger puts in a class that is really new.

    A model with more classes always makes a few such mistakes, so they do not count against it.
    A class is not really new if it is a second name for an old one. The sign of that is that the
    challenger predicts it for the old class's rows about as often as for its own.
    """
    ours, taken = pair.challenger, np.zeros(len(pair.known), bool)
    on_trust, known_targets = taken.copy(), ours.targets[pair.known]
    for column in np.flatnonzero(np.isin(ours.classes, new_classes)):
        chosen, own = ours.decisions[:, column], ours.targets[:, column]
        strays = chosen & ~own & pair.known
        share_taken = ours.targets[strays].sum(axis=0) / (known_targets.sum(axis=0) + 1)
        if own.any() and chosen[own].mean() >= max(0.5, 2 * share_taken.max()):
            taken |= strays
        elif own.sum() < _FEWEST_OWN_ROWS:  # as when it has come through corrections alone
            on_trust |= strays
    taken[np.flatnonzero(on_trust)[: int(_MOST_TAKEN_ON_TRUST * pair.known.sum())]] = True
    return taken


def _in_classes(pair: PairedAnswers, classes: list[str]) -> Mask:
    columns = np.isin(pair.challenger.classes, classes)
    return np.asarray(pair.challenger.targets[:, columns].any(axis=1))


def _is_below_record(champion: Champion, theirs: Predictions) -> bool:
    metric = champion.lineage.metric
    if champion.score is None or champion.is_provisional:
        return False
    record = direction(metric) * champion.score
    return theirs.objective(metric) < record - _FAR_BELOW_RECORD


def _forgotten_classes(ours: Predictions, theirs: Predictions) -> tuple[str, ...]:
    found = {each.label for each in theirs.per_class() if each.recall >= 0.2}
    missed = (each.label for each in ours.per_class() if each.rows >= 20 and not each.hits)
    return tuple(label for label in missed if label in found)
