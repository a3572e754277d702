"""The gate. A bad model never reaches users, and a good one is never kept from them.

Each rule is a pure function of the evidence. It returns its objection, or None if it has none.
docs/gate.md gives the reasons.
"""

import math
from collections.abc import Callable

from textmill.promotion import reasons
from textmill.promotion.baselines import FEWEST_TRUSTED_LABELS
from textmill.promotion.comparison import ChampionComparison
from textmill.promotion.evidence import Evidence
from textmill.promotion.floors import missed_floors, misses_precision
from textmill.promotion.large_changes import changed_rows, lost_classes
from textmill.promotion.models import FEWEST_COMPARED_ROWS
from textmill.promotion.verdict import Gain, Verdict

_MOST_LOSS = 0.005  # against the champion
_MOST_TOTAL_LOSS = 0.01  # against any of the champions before it
_MOST_TOTAL_BIAS = 0.04  # added to that after corrections, which the known rows judge harshly
# After drift, the loss allowed on the known rows is this share of the gain on the new ones, within
# these bounds. The share is small because swapped labels lose about as much as they gain.
_DRIFT_SHARE, _DRIFT_LOSS_BOUNDS = 0.2, (0.015, 0.05)
_MOST_POSSIBLE_LOSS = 0.02  # at the low end of the interval, when the new rows are suspect
_MOST_ANSWERS_LOST = 0.02  # a threshold is fitted to few rows, so the share answered is noisy
_NOISY_ROWS = 200  # on fewer, chance alone often moves a gain by over half a point
_MOST_COPIED = 0.1
_MOST_CHANGES_SHOWN = 4


def decide(evidence: Evidence) -> Verdict:
    """The first rule to object decides. If none does, the challenger is promoted."""
    objection = next(filter(None, (rule(evidence) for rule in RULES)), None)
    reason, champion = objection or reasons.why_promoted(evidence), evidence.champion
    if champion is None:
        return Verdict(not objection, reason, None, None)
    if objection and champion.champion_misses:
        reason += f" The champion misses the job's floors: {'; '.join(champion.champion_misses)}."
    reason += f" Since version {champion.version}: {champion.changes}."
    return Verdict(not objection, reason, champion.fairest_gain, champion.changes)


def loads_back(evidence: Evidence) -> str | None:
    if evidence.reloads:
        return None
    return "Its saved files do not predict what it did in memory. Check the store, and train again."


def can_be_scored(evidence: Evidence) -> str | None:
    if len(evidence.baselines.predictions):
        return None
    lack = "None of its labels was drawn at random" if evidence.has_labels else "It has no labels"
    return (
        f"{lack}, so nothing shows that it is good. Pass --test, or label some rows with "
        f"`textmill label {evidence.job.name} --input FILE`. {reasons.how_to_override(evidence)}"
    )


def beats_baselines(evidence: Evidence) -> str | None:
    if evidence.baselines.is_clear or evidence.baselines.may_be_good:
        return None
    if math.isnan(evidence.baselines.lead):
        return (
            "It has too few labels to show that it is good. Add rows, or give at least "
            f"{FEWEST_TRUSTED_LABELS} labels with `textmill label {evidence.job.name} --input "
            f"FILE`. {reasons.how_to_override(evidence)}"
        )
    return (
        f"It does not clearly beat the baselines. {reasons.lead_over_baselines(evidence)} "
        f"Check that each label belongs to its text, or add rows. "
        f"{reasons.how_to_override(evidence)}"
    )


def meets_floors(evidence: Evidence) -> str | None:
    job, baselines = evidence.job, evidence.baselines
    has_floors = job.min_score is not None or job.min_precision or job.min_recall
    if has_floors and not baselines.is_clear:
        return (
            f"The job has floors, and the {len(baselines.predictions):,} rows that can score it "
            "are too few to show that it meets them. Add labels. "
            f"{reasons.how_to_override(evidence)}"
        )
    if not (misses := missed_floors(job, baselines.predictions, evidence.latency_ms)):
        return None
    return (
        f"It misses the job's floors {baselines.where}: {'; '.join(misses)}. Add data, or ease "
        "the floors."
    )


def is_precise_enough(evidence: Evidence) -> str | None:
    """With an overall `min_precision`, the answers that it gives must be that precise."""
    job, baselines = evidence.job, evidence.baselines
    if not (floor := job.overall_precision):
        return None
    if misses_precision(job, baselines.predictions) or not len(evidence.out_of_fold):
        predictions, where = baselines.predictions, baselines.where
    else:  # the threshold was fitted out of fold, so a miss there means that no threshold works
        predictions, where = evidence.out_of_fold, "in cross-validation"
    right = ~predictions.is_wrong[predictions.answered]
    if right.any() and right.mean() >= floor:
        return None
    return (
        f"Only {right.sum():,} of the {len(right):,} answers that it gives {where} are right, and "
        f"`min_precision` is {floor:.1%}. Add data, or lower it."
    )


def is_not_on_hold(evidence: Evidence) -> str | None:
    if not evidence.on_hold:
        return None
    return f"Automatic promotion is on hold since a rollback. {reasons.how_to_override(evidence)}"


def champion_loads(evidence: Evidence) -> str | None:
    if evidence.broken_champion is None or evidence.job.accept_changes:
        return None
    return (
        f"The champion, version {evidence.broken_champion}, does not load, so the two cannot be "
        f"compared. Restore its files. {reasons.how_to_override(evidence)}"
    )


def changes_are_accepted(evidence: Evidence) -> str | None:
    champion = evidence.champion
    if champion is None or evidence.job.accept_changes:
        return None
    found = lost_classes(champion.changes)
    if not evidence.undone_to:
        found += changed_rows(champion.changes)
    found += [f"The input column {name!r} is new." for name in champion.changes.new_columns]
    if not champion.comparable:
        found.append("The champion cannot be scored on these columns and labels.")
    if champion.below_record:
        found.append(
            "The champion scores far below its own record on the only rows that can be compared. "
            "They may have been picked because it gets them wrong."
        )
    if champion.copied_share > _MOST_COPIED:
        found.append(
            f"{champion.copied_share:.0%} of the known texts now have a near copy, which inflates "
            "every score."
        )
    if champion.speed.is_far_slower_than(champion.champion_speed):
        found.append(
            f"A text takes {champion.speed.latency_ms:.1f} ms, against the champion's "
            f"{champion.champion_speed.latency_ms:.2f} ms."
        )
    found += [str(c) for c in evidence.checks if c.consequence == "ask" and not c.passed]
    if not found:
        return None
    if len(found) > _MOST_CHANGES_SHOWN:
        found[_MOST_CHANGES_SHOWN:] = [f"And {len(found) - _MOST_CHANGES_SHOWN} more."]
    return (
        f"A person must accept this change. {' '.join(found)} If it was meant, train again with "
        f"--accept-changes, or run `{reasons.promote_command(evidence)}`."
    )


def can_be_compared(evidence: Evidence) -> str | None:
    champion = evidence.champion
    if champion is None or champion.gain or not champion.comparable:
        return None
    if champion.is_provisional and champion.changes.changed and evidence.has_labels:
        if (gain := champion.rough_gain) and gain.high < 0:
            return reasons.not_good_enough("It is worse than the champion.", gain, evidence)
        return None  # a model from a few labels must not block one from more
    return (
        f"Too few rows can be compared with the champion. It takes {FEWEST_COMPARED_ROWS}, of "
        f"more than one class. Add rows, or pass --test. {reasons.how_to_override(evidence)}"
    )


def forgets_no_class(evidence: Evidence) -> str | None:
    if not (evidence.champion and evidence.champion.forgotten_classes):
        return None
    classes = ", ".join(map(repr, evidence.champion.forgotten_classes))
    return (
        f"It never finds {classes}, which the champion does. Check those rows. "
        f"{reasons.how_to_override(evidence)}"
    )


def is_no_worse_on_a_slice(evidence: Evidence) -> str | None:
    if not (evidence.champion and evidence.champion.worse_slices):
        return None
    if evidence.mends_a_floor:  # a floor comes before every score
        return None
    name, gain = min(evidence.champion.worse_slices.items(), key=lambda item: item[1].gain)
    return reasons.not_good_enough(f"It is clearly worse where {name}.", gain, evidence)


def answers_as_much(evidence: Evidence) -> str | None:
    """At the same precision, the better model is the one that withholds fewer answers."""
    gain = evidence.champion and evidence.champion.answered_gain
    if not gain or gain.high >= -_MOST_ANSWERS_LOST or evidence.mends_a_floor:
        return None
    return f"{reasons.share_answered(gain)} {reasons.how_to_override(evidence)}"


def is_better_on_unchanged_data(evidence: Evidence) -> str | None:
    """With nothing new to learn, a new champion must be clearly better."""
    champion = evidence.champion
    if not (champion and champion.gain) or champion.changes.changed or evidence.mends_a_floor:
        return None
    if evidence.other_advantage or champion.answers_more:
        return None
    if champion.gain.low > 0 or champion.wins_on_held_out_rows:
        return None
    return reasons.not_good_enough(
        "It is not clearly better than the champion.", champion.gain, evidence
    )


def keeps_what_was_known(evidence: Evidence) -> str | None:
    """When the world has changed, learning the new rows may cost a little on the known ones."""
    champion = evidence.champion
    if not (champion and champion.gain and champion.new_rows.kind == "drifted"):
        return None
    least, most = _DRIFT_LOSS_BOUNDS
    earned = _DRIFT_SHARE * champion.new_gain.gain if champion.new_gain else 0
    is_small = champion.gain.gain >= -min(max(least, earned), most) or champion.gain.high > 0
    if is_small or evidence.job.accept_changes:
        return None
    return (
        "It is better on the new rows but worse on the earlier ones. "
        f"{reasons.error_rates(champion)} {reasons.describe_gain(champion.gain, evidence)} "
        "If the new rows are how things are now, train again with --accept-changes."
    )


def corrections_do_no_harm(evidence: Evidence) -> str | None:
    """After corrections, the known rows may score a little lower, but unseen rows may not."""
    champion = evidence.champion
    if not (champion and champion.gain and champion.corrections) or evidence.mends_a_floor:
        return None
    known, unseen = champion.gain, champion.corrections.unseen_gain
    # On a few dozen rows, one more mistake is already a standard error.
    is_telling = unseen and (unseen.rows >= FEWEST_COMPARED_ROWS or unseen.high < 0)
    if unseen and is_telling and unseen.gain < -max(_MOST_LOSS, unseen.standard_error):
        claim = "It scores lower on the rows that the champion did not learn from."
        advice = "If that is chance, more labels from `serve --check-share` will show it."
        return reasons.not_good_enough(claim, unseen, evidence, advice)
    if known.gain >= -_loss_allowed(known, champion) - champion.corrections.loss_allowed(known):
        return None
    if champion.corrections.is_clear_gain:
        if evidence.job.accept_changes:
            return None
        return (
            "A person must accept this change, as the stored labels contradict the earlier rows. "
            f"{reasons.describe_gain(known, evidence)} If the stored labels are how things are "
            "now, train again with --accept-changes."
        )
    advice = "Check the stored labels. If they are right, `serve --check-share` helps to show it."
    return reasons.not_good_enough("It is worse than the champion.", known, evidence, advice)


def is_no_worse(evidence: Evidence) -> str | None:
    champion = evidence.champion
    if not (champion and champion.gain) or evidence.mends_a_floor:
        return None
    if champion.new_rows.kind == "drifted" or champion.corrections:  # a rule above has judged it
        return None
    # Easier new rows may be near copies of known ones, which would inflate both figures below.
    if champion.new_rows.kind != "easier" and (
        champion.wins_on_held_out_rows or champion.answers_more
    ):
        return None
    if champion.known_gain and champion.new_gain and champion.new_gain.high < -_MOST_POSSIBLE_LOSS:
        return reasons.not_good_enough("It is worse on the new rows.", champion.new_gain, evidence)
    # A bad export can inflate the champion's score. If it was undone, use the earlier champion.
    if (earlier := evidence.undone_to) and earlier.gain and earlier.gain.gain >= -_MOST_LOSS:
        return None
    gain, kind = champion.gain, champion.new_rows.kind
    allowed = _MOST_LOSS if evidence.other_advantage else 0
    for each in (gain, champion.known_gain, champion.held_out_gain):
        if each and each.high < 0 and each.gain < -allowed:
            return reasons.not_good_enough("It is worse than the champion.", each, evidence)
    # The user asked for this change, so a loss that could be chance does not block it.
    is_asked_for = champion.changes.renamed_by_job or champion.withholding_changed
    is_asked_for |= champion.changes.stored_removed > 0 and not champion.changes.added
    if gain.gain < -_loss_allowed(gain, champion) and not is_asked_for:
        return reasons.not_good_enough(
            "It is over half a point below the champion.", gain, evidence
        )
    if kind != "ordinary" and gain.low < -_MOST_POSSIBLE_LOSS:
        return reasons.not_good_enough("It could be two points below the champion.", gain, evidence)
    return None


def losses_do_not_add_up(evidence: Evidence) -> str | None:
    """A challenger that is a little below the champion must not be far below an earlier one."""
    champion = evidence.champion
    if not (champion and champion.gain) or champion.gain.gain >= 0 or evidence.mends_a_floor:
        return None
    if champion.new_rows.kind == "drifted" or evidence.undone_to or champion.answers_more:
        return None
    corrections = champion.corrections
    most = _MOST_TOTAL_LOSS + (_MOST_TOTAL_BIAS if corrections and corrections.rows else 0)
    gains = [each.gain for each in evidence.earlier if each.gain]
    gains = [g for g in gains if g.rows >= _NOISY_ROWS or g.gain < -g.standard_error]
    worst = min(gains, key=lambda each: each.gain, default=None)
    if worst is None or worst.gain >= -most or (corrections and corrections.is_clear_gain):
        return None
    return reasons.not_good_enough("It is over a point below a recent champion.", worst, evidence)


def _loss_allowed(gain: Gain, champion: ChampionComparison) -> float:
    is_noisy = gain.rows < _NOISY_ROWS and champion.changes.added
    return max(_MOST_LOSS, gain.standard_error if is_noisy else 0)


RULES: list[Callable[[Evidence], str | None]] = [
    loads_back,
    can_be_scored,
    beats_baselines,
    meets_floors,
    is_precise_enough,
    is_not_on_hold,
    champion_loads,
    changes_are_accepted,
    can_be_compared,
    forgets_no_class,
    is_no_worse_on_a_slice,
    answers_as_much,
    is_better_on_unchanged_data,
    keeps_what_was_known,
    corrections_do_no_harm,
    is_no_worse,
    losses_do_not_add_up,
]
