"""`textmill evaluate --live`. It is apart from the command's flags because it imports pandas."""

import json
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from pydantic import TypeAdapter

from textmill.api import open_registry
from textmill.cli.evaluate_files import show_groups
from textmill.cli.tables import show_json, show_table
from textmill.config.job import Duration
from textmill.errors import InputError
from textmill.evaluation.metrics import format_score
from textmill.monitoring.live import LiveEvaluation, LiveResult
from textmill.monitoring.live_report import CHART, as_json, describe, log_result
from textmill.monitoring.periods import Periods
from textmill.promotion import tags
from textmill.store.connection import local_path
from textmill.system.terminal import note, show

_SHOWN_PERIODS = 30


def evaluate_live(
    reference: str, by: list[str], since: str | None, period: str | None, wants_json: bool
) -> None:
    """Print a served model's scores over time and by slice, and log them to MLflow."""
    periods = Periods() if period is None else Periods(_parse_period(period))
    registry = open_registry()
    evaluation = LiveEvaluation(registry, reference, None if since is None else _parse_since(since))
    result = evaluation.result(periods, by)
    floor = json.loads(evaluation.version.tags.get(tags.FLOORS, "{}")).get("min_score")
    run = log_result(registry.store, result, periods, floor)
    chart = f"{local_path(run.artifact_uri) or run.artifact_uri}/{CHART}"
    for each in result.notes:
        note(each)
    if wants_json:
        show_json(as_json(result) | {"chart": chart, "run_id": run.id})
        return
    show(f"{reference}, live: {describe(result, result.metric)}", style="bold")
    if result.share_withheld is not None:
        show(
            f"The log has {result.answers:,} answers, {result.share_withheld:.1%} of them withheld."
        )
    if result.answered:
        show(f"{result.answered} The other figures count withheld answers as if they were given.")
    _show_periods(result, periods)
    for column in result.slices:
        show_groups(column, result.metric)
    _show_estimates(result, periods)
    show(f"\nChart: {chart}")


def _show_periods(result: LiveResult, periods: Periods) -> None:
    metric = result.metric
    rows = [
        [
            periods.name(each.start),
            _versions(each.versions),
            f"{each.answers:,}" if each.answers else "n/a",
            format_score("share", each.share_withheld),
            f"{each.rows:,}",
            format_score(metric, each.score),
            each.interval(metric),
        ]
        for each in result.periods[-_SHOWN_PERIODS:]
    ]
    if rows:
        first = str(periods).capitalize()
        show_table(
            [first, "Version", "Answers", "Withheld", "Checked", metric, "95% interval"], rows
        )
    if earlier := len(result.periods) - len(rows):
        show(f"--json also gives the {earlier:,} before these.")


def _show_estimates(result: LiveResult, periods: Periods) -> None:
    rows = [
        (periods.name(each.start), f"none: {each.no_estimate}" if share is None else f"{share:.0%}")
        for each in result.periods[-_SHOWN_PERIODS:]
        if (share := each.estimated_accuracy) is not None or each.no_estimate
    ]
    if not rows:
        return
    show("\nWithout labels: an estimate from the model's own confidence", style="bold")
    show_table([str(periods).capitalize(), "Estimated accuracy"], rows)
    error = result.estimate_error
    if error.score is None or error.low is None or error.high is None:
        show("It can be a few points too high, and more if texts of a new kind have arrived.")
    else:
        show(
            f"On the checked answers, this estimate minus the accuracy is {100 * error.score:+.1f} "
            f"points (95% interval {100 * error.low:+.1f} to {100 * error.high:+.1f})."
        )


def _versions(numbers: list[int]) -> str:
    return ", ".join(map(str, numbers)) if len(numbers) < 3 else f"{numbers[0]} to {numbers[-1]}"


def _parse_period(text: str) -> timedelta:
    with suppress(ValueError, OverflowError):
        length: timedelta = TypeAdapter(Duration).validate_python(text)
        if timedelta(seconds=1) <= length <= timedelta(days=366) and text[-1].isalpha():
            return length
    raise InputError(f"--period must be such as 6h, 1d or 2w, up to a year, and not {text!r}.")


def _parse_since(text: str) -> datetime:
    with suppress(ValueError):
        time = datetime.fromisoformat(text)
        return time if time.tzinfo else time.replace(tzinfo=UTC)
    with suppress(ValueError, OverflowError):
        if text[-1:].isalpha():
            age: timedelta = TypeAdapter(Duration).validate_python(text)
            return datetime.now(UTC) - age
    raise InputError(
        f"--since must be an age such as 30d, or a date such as 2027-01-31, not {text!r}."
    )
