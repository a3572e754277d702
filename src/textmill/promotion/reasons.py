"""The sentences that a verdict is made of."""

import math

from textmill.promotion.comparison import ChampionComparison
from textmill.promotion.evidence import Evidence
from textmill.promotion.verdict import Gain, format_gain


def why_promoted(evidence: Evidence) -> str:
    champion = evidence.champion
    if evidence.broken_champion:
        return f"It replaces a champion that does not load. {lead_over_baselines(evidence)}"
    if champion is None:
        first = (
            "There is no champion yet." if evidence.job.no_promote else "It is the first champion."
        )
        return f"{first} {lead_over_baselines(evidence)}"
    if champion.gain is None and champion.is_provisional:
        return (
            "It has learned the latest labels, and too few rows were drawn at random to tell it "
            f"from the champion. {lead_over_baselines(evidence)}"
        )
    if champion.gain is None:
        return f"The change was accepted, with no comparison. {lead_over_baselines(evidence)}"
    gain = champion.gain
    if evidence.mends_a_floor:
        misses = "; ".join(champion.champion_misses)
        claim = f"It meets the job's floors, and the champion does not: {misses}."
    elif (corrections := champion.corrections) and corrections.rows:
        gain = corrections.gain or gain
        claim = f"It has learned more corrections or chosen rows ({corrections.rows:,})."
        if not corrections.gain and gain.gain < 0:
            claim += " The earlier rows understate what such labels are worth."
    elif champion.new_rows.kind == "drifted":
        claim = "It has learned new rows that the champion has not."
        if champion.new_gain:
            claim += (
                f" On them it gains {format_gain(evidence.job.metric, champion.new_gain.gain)}."
            )
    elif (earlier := evidence.undone_to) and earlier.gain and gain.gain < 0:
        claim = f"Its data undoes what was added since version {earlier.version}."
        gain = earlier.gain
    elif gain.high < 0 and not champion.wins_on_held_out_rows:
        claim = ""  # it is promoted for something other than its score
    else:
        needs_held_out = gain.gain < 0 if champion.changes.changed else gain.low <= 0
        if needs_held_out and champion.held_out_gain and champion.wins_on_held_out_rows:
            gain = champion.held_out_gain
        claim = f"It is {'better' if gain.low > 0 else 'no worse'} than the champion."
    answered = share_answered(champion.answered_gain) if champion.answered_gain else None
    sentences = filter(
        None, [evidence.other_advantage, answered, claim, describe_gain(gain, evidence)]
    )
    return " ".join(sentences) + _left_out(champion)


def not_good_enough(
    claim: str,
    gain: Gain,
    evidence: Evidence,
    advice: str = "More rows or a larger --budget may help.",
) -> str:
    assert evidence.champion
    advice = _left_out(evidence.champion).strip() or advice
    if evidence.champion.began_holding_out:
        advice = f"It learned from fewer rows than the champion, as some are now held out. {advice}"
    return f"{claim} {describe_gain(gain, evidence)} {advice} {how_to_override(evidence)}"


def describe_gain(gain: Gain, evidence: Evidence) -> str:
    value, low, high = (
        format_gain(evidence.job.metric, each) for each in (gain.gain, gain.low, gain.high)
    )
    return (
        f"Its gain over version {gain.version} is {value} (95% interval "
        f"{low.removesuffix(' points')} to {high.removesuffix(' points')}), comparing the two on "
        f"{gain.rows:,} texts."
    )


def share_answered(gain: Gain) -> str:
    return (
        f"At the same precision floor, the share of texts that it answers differs from the "
        f"champion's by {100 * gain.gain:+.1f} points (95% interval {100 * gain.low:+.1f} to "
        f"{100 * gain.high:+.1f})."
    )


def _left_out(champion: ChampionComparison) -> str:
    """A sentence on why the new rows were not counted, or "" if they were."""
    if champion.new_rows.kind == "harder":
        return (
            f" The new rows were not counted, as they may be corrections or have wrong labels. "
            f"{error_rates(champion)}"
        )
    if champion.new_rows.kind == "easier":
        return (
            " The new rows were not counted, as they are far easier than the earlier ones. Check "
            "that their texts do not give the label away."
        )
    return ""


def error_rates(champion: ChampionComparison) -> str:
    new_rows = champion.new_rows
    return (
        f"The champion gets {new_rows.champion_error:.0%} of the new rows wrong, and "
        f"{new_rows.usual_error:.0%} of the earlier ones."
    )


def lead_over_baselines(evidence: Evidence) -> str:
    baselines = evidence.baselines
    if not baselines.is_clear and (baselines.may_be_good or math.isnan(baselines.lead)):
        return (
            f"It can be scored on only {len(baselines.predictions):,} of its rows, too few to show "
            "how good it is. More labels on rows drawn at random will show that."
        )
    lead = format_gain(evidence.job.metric, evidence.baselines.lead)
    return (
        f"Its gain over guessing, or always giving the commonest class, is {lead} "
        f"{evidence.baselines.where}."
    )


def promote_command(evidence: Evidence) -> str:
    return f"textmill promote {evidence.job.name} {evidence.version}"


def how_to_override(evidence: Evidence) -> str:
    return f"To promote it all the same, run `{promote_command(evidence)}`."
