"""The gate. A bad model never reaches users, and a good one is never kept from them.

Each rule is pure, and answers with its objection or with None. docs/gate.md gives the reasons.
"""

from collections.abc import Callable
from dataclasses import dataclass

from textmill.config.job import Job
from textmill.data.findings import Check
from textmill.data.labels import find_class
from textmill.evaluation.metrics import direction, format_score
from textmill.promotion.evidence import FEWEST_COMPARED_ROWS, Rivalry, Skill
from textmill.promotion.verdict import Comparison, Verdict

_MOST_SLIP = 0.005
_MOST_RELABELLED = 0.05
_MOST_REMOVED = 0.25
_MOST_SLOWDOWN = 3


@dataclass(frozen=True)
class Case:
    job: Job
    version: int
    reloads: bool  # the registered files predict what the model in memory does
    latency_ms: float
    skill: Skill
    checks: list[Check]
    on_hold: bool
    rivalry: Rivalry | None  # None if there is no champion
    earlier: list[Comparison]  # with the champions before this one
    broken_champion: int | None = None  # its version, if its files do not load


def decide(case: Case) -> Verdict:
    rivalry = case.rivalry
    objection = next(filter(None, (rule(case) for rule in RULES)), None)
    if objection:
        reason = objection
    elif case.broken_champion:
        reason = f"It replaces a champion that does not load: {_beside_baselines(case)}."
    elif rivalry is None:
        reason = f"It is the first champion: {_beside_baselines(case)}."
    elif rivalry.comparison is None:
        reason = f"The change was accepted, with no comparison: {_beside_baselines(case)}."
    else:
        how = "better than" if rivalry.comparison.low > 0 else "no worse than"
        reason = f"It is {how} the champion: {_beside(rivalry.comparison, case)}."
    if rivalry is None:
        return Verdict(not objection, reason, None, None)
    since = f"{rivalry.changes}" if rivalry.changes.changed else "the data is unchanged"
    reason += f" Since version {rivalry.version}: {since}."
    return Verdict(not objection, reason, rivalry.comparison, rivalry.changes)


def loads_back(case: Case) -> str | None:
    if case.reloads:
        return None
    return "Its saved files do not predict what it did in memory. Check the store, and train again."


def beats_baselines(case: Case) -> str | None:
    if case.skill.is_clear:
        return None
    return (
        f"It does not clearly beat the baselines: {_beside_baselines(case)}. Check that each "
        f"label belongs to its text, or add rows. {_override(case)}"
    )


def meets_floors(case: Case) -> str | None:
    job, skill, misses = case.job, case.skill, []
    if job.min_score is not None and direction(job.metric) * (skill.score - job.min_score) < 0:
        misses.append(f"{job.metric} is {skill.score:.4f}, and `min_score` is {job.min_score:g}")
    labels = [each.label for each in skill.classes]
    for measure, floors in (("precision", job.min_precision), ("recall", job.min_recall)):
        for label, floor in floors.items():
            found = getattr(skill.classes[find_class(label, labels, measure)], measure)
            if found < floor:
                misses.append(f"the {measure} of {label!r} is {found:.1%}, under {floor:.1%}")
    if job.max_latency_ms is not None and case.latency_ms > job.max_latency_ms:
        misses.append(f"a text takes {case.latency_ms:.2f} ms, over {job.max_latency_ms:g} ms")
    if not misses:
        return None
    return (
        f"It misses the job's floors on {skill.rows}: {'; '.join(misses)}. Add data, or ease them."
    )


def is_not_on_hold(case: Case) -> str | None:
    if not case.on_hold:
        return None
    return f"Automatic promotion is on hold since a rollback. {_override(case)}"


def has_a_champion_to_face(case: Case) -> str | None:
    if case.broken_champion is None or case.job.accept_changes:
        return None
    return (
        f"The champion, version {case.broken_champion}, does not load, so the two cannot be "
        f"compared. Restore its files. {_override(case)}"
    )


def changes_are_accepted(case: Case) -> str | None:
    rivalry = case.rivalry
    if rivalry is None or case.job.accept_changes:
        return None
    changes = rivalry.changes
    found = [
        f"{share:.0%} of the known rows of {label!r} were relabelled."
        for label, share in changes.relabelled_shares.items()
        if share > _MOST_RELABELLED
    ]
    found += [f"The class {label!r} is gone." for label in changes.lost_classes]
    found += [f"The input column {name!r} is new." for name in changes.new_columns]
    if changes.removed > _MOST_REMOVED * changes.rows_before:
        found.append(f"{changes.removed:,} of {changes.rows_before:,} rows are gone.")
    if not rivalry.comparable:
        found.append("The champion cannot be scored on these columns and labels.")
    if rivalry.latency_ms > max(1, _MOST_SLOWDOWN * rivalry.champion_latency_ms):
        found.append(
            f"A text takes {rivalry.latency_ms:.1f} ms, against the champion's "
            f"{rivalry.champion_latency_ms:.2f} ms."
        )
    found += [
        str(check) for check in case.checks if check.consequence == "ask" and not check.passed
    ]
    if not found:
        return None
    more = f" And {len(found) - 4} more." if len(found) > 4 else ""
    return (
        f"A person must accept this change. {' '.join(found[:4])}{more} If it was meant, train "
        f"again with --accept-changes, or run `{_promote_command(case)}`."
    )


def can_be_compared(case: Case) -> str | None:
    rivalry = case.rivalry
    if rivalry is None or rivalry.comparison or not rivalry.comparable:
        return None
    return (
        f"Only {rivalry.fresh_rows} held-out rows are new to both it and the champion, and a "
        f"comparison takes {FEWEST_COMPARED_ROWS}, of more than one class. Add rows, or pass "
        f"--test. {_override(case)}"
    )


def loses_no_class(case: Case) -> str | None:
    if not (case.rivalry and case.rivalry.lost_classes):
        return None
    lost = ", ".join(map(repr, case.rivalry.lost_classes))
    return f"It never finds {lost}, which the champion does. Check those rows. {_override(case)}"


def holds_its_own(case: Case) -> str | None:
    """On changed data it need only not be worse: it has seen what the champion has not."""
    if case.rivalry is None or (now := case.rivalry.comparison) is None:
        return None
    if not case.rivalry.changes.changed and now.low <= 0:
        verdict = f"It is not clearly better than the champion: {_beside(now, case)}."
    elif now.high < 0:
        verdict = f"It is worse than the champion: {_beside(now, case)}."
    elif (worst := min([now, *case.earlier], key=lambda each: each.gain)).gain < -_MOST_SLIP:
        if not case.rivalry.changes.changed:  # then it has just proved itself the better
            return None
        verdict = f"It is over half a point below a recent champion: {_beside(worst, case)}."
    else:
        return None
    return f"{verdict} More rows or a larger --budget may help. {_override(case)}"


RULES: list[Callable[[Case], str | None]] = [
    loads_back,
    beats_baselines,
    meets_floors,
    is_not_on_hold,
    has_a_champion_to_face,
    changes_are_accepted,
    can_be_compared,
    loses_no_class,
    holds_its_own,
]


def _beside_baselines(case: Case) -> str:
    metric, skill = case.job.metric, case.skill
    ours, majority, guessing = (
        format_score(metric, score) for score in (skill.score, skill.majority, skill.guessing)
    )
    return (
        f"{metric} {ours} on {skill.rows}, against {majority} for the majority class and "
        f"{guessing} for guessing"
    )


def _beside(other: Comparison, case: Case) -> str:
    metric = case.job.metric
    scale, unit = (1, "") if metric == "log_loss" else (100, " points")
    gain, low, high = (f"{scale * each:+.2f}" for each in (other.gain, other.low, other.high))
    return (
        f"{metric} {format_score(metric, other.challenger_score)} against version "
        f"{other.version}'s {format_score(metric, other.champion_score)} on {other.rows:,} rows "
        f"(gain {gain}{unit}, 95% interval {low} to {high})"
    )


def _promote_command(case: Case) -> str:
    return f"textmill promote {case.job.name} {case.version}"


def _override(case: Case) -> str:
    return f"To promote it all the same, run `{_promote_command(case)}`."
