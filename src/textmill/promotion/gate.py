"""The gate. A bad model never reaches users, and a good one is never kept from them.

Each rule is a pure function of the evidence. It returns its objection, or None if it has none.
docs/gate.md gives the reasons.
"""

from collections.abc import Callable
from dataclasses import dataclass

from textmill.config.job import Job
from textmill.data.findings import Check
from textmill.promotion.baselines import BaselineComparison
from textmill.promotion.changes import Changes
from textmill.promotion.comparison import FEWEST_COMPARED_ROWS, ChampionComparison
from textmill.promotion.floors import missed_floors
from textmill.promotion.verdict import Gain, Verdict, format_gain

_MOST_LOSS = 0.005  # against the champion
_MOST_TOTAL_LOSS = 0.01  # against any of the champions before it
_MOST_LOSS_IN_DRIFT = 0.015  # on the known rows, for a model that has learned a changed world
_MOST_POSSIBLE_LOSS = 0.02  # at the low end of the interval, when the new rows are suspect
_FEWEST_CHANGED_ROWS = 5
_MOST_RELABELLED, _MOST_REMOVED, _MOST_REMOVED_FROM_CLASS = 0.05, 0.25, 0.5
_MOST_COPIED = 0.1
_MOST_SLOWDOWN = 3
_MOST_CHANGES_SHOWN = 4


@dataclass(frozen=True)
class Evidence:
    """All that the rules know about the challenger."""

    job: Job
    version: int
    reloads: bool  # its registered files predict what the model in memory does
    latency_ms: float
    baselines: BaselineComparison
    checks: list[Check]
    on_hold: bool
    champion: ChampionComparison | None  # None if there is no champion, or it does not load
    earlier: list[ChampionComparison]  # the champions before that one, newest first
    broken_champion: int | None = None  # its version, if its files do not load


def decide(evidence: Evidence) -> Verdict:
    """The first rule to object decides. If none does, the challenger is promoted."""
    objection = next(filter(None, (rule(evidence) for rule in RULES)), None)
    reason, champion = objection or _why_promoted(evidence), evidence.champion
    if champion is None:
        return Verdict(not objection, reason, None, None)
    if objection and champion.champion_misses:
        reason += f" The champion misses the job's floors: {'; '.join(champion.champion_misses)}."
    reason += f" Since version {champion.version}: {champion.changes}."
    return Verdict(not objection, reason, champion.gain, champion.changes)


def loads_back(evidence: Evidence) -> str | None:
    if evidence.reloads:
        return None
    return "Its saved files do not predict what it did in memory. Check the store, and train again."


def beats_baselines(evidence: Evidence) -> str | None:
    if evidence.baselines.is_clear:
        return None
    return (
        f"It does not clearly beat the baselines. {_lead(evidence)} Check that each label belongs "
        f"to its text, or add rows. {_override(evidence)}"
    )


def meets_floors(evidence: Evidence) -> str | None:
    baselines = evidence.baselines
    if not (misses := missed_floors(evidence.job, baselines.predictions, evidence.latency_ms)):
        return None
    return (
        f"It misses the job's floors {baselines.where}: {'; '.join(misses)}. Add data, or ease "
        "the floors."
    )


def is_not_on_hold(evidence: Evidence) -> str | None:
    if not evidence.on_hold:
        return None
    return f"Automatic promotion is on hold since a rollback. {_override(evidence)}"


def champion_loads(evidence: Evidence) -> str | None:
    if evidence.broken_champion is None or evidence.job.accept_changes:
        return None
    return (
        f"The champion, version {evidence.broken_champion}, does not load, so the two cannot be "
        f"compared. Restore its files. {_override(evidence)}"
    )


def changes_are_accepted(evidence: Evidence) -> str | None:
    champion = evidence.champion
    if champion is None or evidence.job.accept_changes:
        return None
    found = _lost_classes(champion.changes)
    if not _undone_to(evidence):
        found += _changed_rows(champion.changes)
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
    if champion.latency_ms > max(1, _MOST_SLOWDOWN * champion.champion_latency_ms):
        found.append(
            f"A text takes {champion.latency_ms:.1f} ms, against the champion's "
            f"{champion.champion_latency_ms:.2f} ms."
        )
    found += [str(c) for c in evidence.checks if c.consequence == "ask" and not c.passed]
    if not found:
        return None
    if len(found) > _MOST_CHANGES_SHOWN:
        found[_MOST_CHANGES_SHOWN:] = [f"And {len(found) - _MOST_CHANGES_SHOWN} more."]
    return (
        f"A person must accept this change. {' '.join(found)} If it was meant, train again with "
        f"--accept-changes, or run `{_promote_command(evidence)}`."
    )


def can_be_compared(evidence: Evidence) -> str | None:
    champion = evidence.champion
    if champion is None or champion.gain or not champion.comparable:
        return None
    return (
        f"Too few rows can be compared with the champion. It takes {FEWEST_COMPARED_ROWS}, of "
        f"more than one class. Add rows, or pass --test. {_override(evidence)}"
    )


def forgets_no_class(evidence: Evidence) -> str | None:
    if not (evidence.champion and evidence.champion.forgotten_classes):
        return None
    classes = ", ".join(map(repr, evidence.champion.forgotten_classes))
    return (
        f"It never finds {classes}, which the champion does. Check those rows. "
        f"{_override(evidence)}"
    )


def is_better_on_unchanged_data(evidence: Evidence) -> str | None:
    """With nothing new to learn, a new champion must be clearly better."""
    champion = evidence.champion
    if not (champion and champion.gain) or champion.changes.changed or _mends_a_floor(evidence):
        return None
    if champion.gain.low > 0 or _wins_on_held_out_rows(champion):
        return None
    return _not_good_enough("It is not clearly better than the champion.", champion.gain, evidence)


def is_no_worse(evidence: Evidence) -> str | None:
    champion = evidence.champion
    if not (champion and champion.gain) or _mends_a_floor(evidence):
        return None
    if _wins_on_held_out_rows(champion) and champion.new_rows.kind == "ordinary":
        return None
    if champion.new_gain and champion.new_gain.high < -_MOST_POSSIBLE_LOSS:
        return _not_good_enough("It is worse on the new rows.", champion.new_gain, evidence)
    # A bad export can inflate the champion's stored answers, so one that is undone does not judge.
    if (earlier := _undone_to(evidence)) and earlier.gain and earlier.gain.gain >= -_MOST_LOSS:
        return None
    gain, kind = champion.gain, champion.new_rows.kind
    if kind == "drifted":
        if gain.gain >= -_MOST_LOSS_IN_DRIFT or gain.high > 0 or evidence.job.accept_changes:
            return None
        return (
            f"It is better on the new rows but worse on the earlier ones. {_errors(champion)} "
            f"{_describe(gain, evidence)} If the new rows are how things are now, train again "
            f"with --accept-changes. {_override(evidence)}"
        )
    for each in (gain, champion.known_gain, champion.held_out_gain):
        if each and each.high < 0:
            return _not_good_enough("It is worse than the champion.", each, evidence)
    if gain.gain < -_MOST_LOSS and not champion.changes.renamed_by_job:
        return _not_good_enough("It is over half a point below the champion.", gain, evidence)
    if kind != "ordinary" and gain.low < -_MOST_POSSIBLE_LOSS:
        return _not_good_enough("It could be two points below the champion.", gain, evidence)
    return None


def losses_do_not_add_up(evidence: Evidence) -> str | None:
    """A challenger that is a little below the champion must not be far below an earlier one."""
    champion = evidence.champion
    if not (champion and champion.gain) or champion.gain.gain >= 0 or _mends_a_floor(evidence):
        return None
    if champion.new_rows.kind == "drifted" or _undone_to(evidence):
        return None
    gains = [each.gain for each in evidence.earlier if each.gain]
    worst = min(gains, key=lambda each: each.gain, default=None)
    if worst is None or worst.gain >= -_MOST_TOTAL_LOSS:
        return None
    return _not_good_enough("It is over a point below a recent champion.", worst, evidence)


RULES: list[Callable[[Evidence], str | None]] = [
    loads_back,
    beats_baselines,
    meets_floors,
    is_not_on_hold,
    champion_loads,
    changes_are_accepted,
    can_be_compared,
    forgets_no_class,
    is_better_on_unchanged_data,
    is_no_worse,
    losses_do_not_add_up,
]


def _lost_classes(changes: Changes) -> list[str]:
    """A sentence for each class that the champion had really learned, and that is gone."""
    return [
        f"The class {label!r} is gone."
        for label in changes.lost_classes
        if (had := changes.classes.get(label)) and had.rows >= 2 and had.recall >= 0.5
    ]


def _changed_rows(changes: Changes) -> list[str]:
    """A sentence for each large loss or relabelling, in one class or over all of them."""

    def is_large(changed: int, rows: int, most: float) -> bool:
        return changed >= _FEWEST_CHANGED_ROWS and changed > most * rows

    classes = changes.classes
    rows = sum(each.rows for each in classes.values())
    removed = sum(each.removed for each in classes.values())
    relabelled = sum(each.relabelled for each in classes.values())
    if is_large(removed, rows, _MOST_REMOVED):
        return [f"{changes.removed:,} of the champion's texts are gone or have been edited."]
    found = []
    for label, each in classes.items():
        if is_large(each.removed, each.rows, _MOST_REMOVED_FROM_CLASS):
            share = each.removed / each.rows
            found.append(f"{share:.0%} of the known texts of {label!r} are gone or were edited.")
        if is_large(each.relabelled, each.rows - each.removed, _MOST_RELABELLED):
            share = min(each.relabelled / max(each.rows - each.removed, 1), 1)
            found.append(f"{share:.0%} of the known texts of {label!r} were relabelled.")
    if not found and is_large(relabelled, rows - removed, _MOST_RELABELLED):
        found.append(f"{changes.relabelled:,} of the champion's texts were relabelled.")
    return found


def _undone_to(evidence: Evidence) -> ChampionComparison | None:
    """The earlier champion whose data these rows continue, if they undo what came after it.

    That is what the first clean export looks like after a bad one that did too little harm to be
    refused. It must have new rows too, or it is just an old file.
    """
    champion = evidence.champion
    if not (champion and champion.new_gain):
        return None
    disturbed = champion.changes.removed + champion.changes.relabelled
    for earlier in evidence.earlier:
        is_continued = 4 * (earlier.changes.removed + earlier.changes.relabelled) < disturbed
        if is_continued and not _changed_rows(earlier.changes):
            return earlier if disturbed >= _FEWEST_CHANGED_ROWS else None
    return None


def _mends_a_floor(evidence: Evidence) -> bool:
    """Whether the champion misses a new floor. The challenger has been seen to meet them all."""
    champion = evidence.champion
    return bool(champion and champion.champion_misses and champion.new_rows.kind == "ordinary")


def _wins_on_held_out_rows(champion: ChampionComparison) -> bool:
    """Held-out rows, and test files above all, outrank cross-validation when they are clear."""
    return bool(champion.held_out_gain and champion.held_out_gain.low > 0)


def _why_promoted(evidence: Evidence) -> str:
    champion = evidence.champion
    if evidence.broken_champion:
        return f"It replaces a champion that does not load. {_lead(evidence)}"
    if champion is None:
        return f"It is the first champion. {_lead(evidence)}"
    if champion.gain is None:
        return f"The change was accepted, with no comparison. {_lead(evidence)}"
    gain = champion.gain
    if _mends_a_floor(evidence):
        misses = "; ".join(champion.champion_misses)
        claim = f"It meets the job's floors, and the champion does not: {misses}."
    elif champion.new_rows.kind == "drifted":
        claim = "It has learned new rows that the champion has not."
        if champion.new_gain:
            claim += (
                f" On them it gains {format_gain(evidence.job.metric, champion.new_gain.gain)}."
            )
    elif (earlier := _undone_to(evidence)) and earlier.gain and gain.gain < 0:
        claim = f"Its data undoes what was added since version {earlier.version}."
        gain = earlier.gain
    else:
        needs_held_out = gain.gain < 0 if champion.changes.changed else gain.low <= 0
        if needs_held_out and champion.held_out_gain and _wins_on_held_out_rows(champion):
            gain = champion.held_out_gain
        claim = f"It is {'better' if gain.low > 0 else 'no worse'} than the champion."
    return f"{claim} {_describe(gain, evidence)}{_left_out(champion)}"


def _not_good_enough(claim: str, gain: Gain, evidence: Evidence) -> str:
    assert evidence.champion
    advice = _left_out(evidence.champion) or " More rows or a larger --budget may help."
    return f"{claim} {_describe(gain, evidence)}{advice} {_override(evidence)}"


def _describe(gain: Gain, evidence: Evidence) -> str:
    value, low, high = (
        format_gain(evidence.job.metric, each) for each in (gain.gain, gain.low, gain.high)
    )
    return (
        f"Its gain over version {gain.version} is {value} (95% interval "
        f"{low.removesuffix(' points')} to {high.removesuffix(' points')}), comparing the two on "
        f"{gain.rows:,} texts."
    )


def _left_out(champion: ChampionComparison) -> str:
    """Why the new rows had no say, if they had none."""
    if champion.new_rows.kind == "harder":
        return (
            f" The new rows were not counted, as they may be corrections or have wrong labels. "
            f"{_errors(champion)}"
        )
    if champion.new_rows.kind == "easier":
        return (
            " The new rows were not counted, as they are far easier than the earlier ones. Check "
            "that their texts do not give the label away."
        )
    return ""


def _errors(champion: ChampionComparison) -> str:
    new_rows = champion.new_rows
    return (
        f"The champion gets {new_rows.champion_error:.0%} of the new rows wrong, and "
        f"{new_rows.usual_error:.0%} of the earlier ones."
    )


def _lead(evidence: Evidence) -> str:
    lead = format_gain(evidence.job.metric, evidence.baselines.lead)
    return (
        f"Its gain over guessing, or always giving the commonest class, is {lead} "
        f"{evidence.baselines.where}."
    )


def _promote_command(evidence: Evidence) -> str:
    return f"textmill promote {evidence.job.name} {evidence.version}"


def _override(evidence: Evidence) -> str:
    return f"To promote it all the same, run `{_promote_command(evidence)}`."
