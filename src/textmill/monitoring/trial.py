"""Decides a challenger's trial in shadow.

The challenger has passed the gate already, so the trial only has to show that it is no worse on
real traffic.
"""

from dataclasses import dataclass
from typing import Literal

from textmill.evaluation.differences import describe_difference
from textmill.evaluation.metrics import direction
from textmill.monitoring.shadow_comparison import ShadowComparison

_MOST_FAILED = 0.01  # the share of rows on which the challenger may raise an error
_MOST_LOSS = 0.01  # the challenger may score this much lower, unless it is clearly worse
_LONGEST_TRIAL = 4  # as a multiple of `trial_rows`


@dataclass(frozen=True)
class TrialVerdict:
    outcome: Literal["passed", "failed", "running"]
    reason: str


def judge_trial(result: ShadowComparison, trial_rows: int) -> TrialVerdict:
    """Whether the shadow may take over. A loss that could be chance makes the trial longer."""
    tried = result.rows + result.failed_rows
    if result.failed_rows > _MOST_FAILED * tried:
        return TrialVerdict(
            "failed",
            f"It could not answer {result.failed_rows:,} of the {tried:,} rows that the champion "
            "answered. The server's log says why.",
        )
    if result.labelled_rows < trial_rows:
        return TrialVerdict(
            "running",
            f"It has {result.labelled_rows:,} of the {trial_rows:,} labels that it needs.",
        )
    facts = (
        f"In shadow it agreed with {result.first.version} on {result.agreement:.1%} of "
        f"{result.rows:,} rows. {describe_difference(result)}"
    )
    if result.better == result.first.version:
        return TrialVerdict("failed", facts)
    if (
        result.difference is not None
        and direction(result.metric) * result.difference >= -_MOST_LOSS
    ):
        return TrialVerdict("passed", facts)
    if result.labelled_rows < (most := _LONGEST_TRIAL * trial_rows):
        return TrialVerdict("running", f"{facts} The trial goes on, to at most {most:,} labels.")
    return TrialVerdict("failed", facts)
