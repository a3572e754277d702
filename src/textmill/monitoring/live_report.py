"""A live result as sentences, as a chart, and as an MLflow run."""

from dataclasses import asdict
from typing import Any

import numpy as np

from textmill.config.job import Job, Metric
from textmill.evaluation.metrics import direction, format_score
from textmill.monitoring.live import LiveResult, LiveScore, PeriodScore
from textmill.monitoring.periods import DAY, Periods
from textmill.reports.charts import Axis, Plot, Series
from textmill.reports.rendering import render
from textmill.store.connection import Store
from textmill.store.tracking import Run, start_run

CHART = "live.svg"
_MOST_TICKS = 5


def describe(score: LiveScore, metric: Metric) -> str:
    """A score as text: `macro_f1 84.1% on 212 checked answers (95% interval 78.6% to 88.4%)`."""
    if score.score is None:
        return f"no score yet, with {score.rows:,} checked answers"
    return (
        f"{metric} {format_score(metric, score.score)} on {score.rows:,} checked answers "
        f"(95% interval {score.interval(metric)})"
    )


def floors_missed(result: LiveResult, job: Job) -> list[str]:
    """A sentence for each of the job's overall floors that the recent answers are under."""
    recent, misses, sign = result.recent, [], direction(result.metric)
    floor = job.min_score if job.metric == result.metric else None
    if floor is not None and recent.score is not None and sign * (recent.score - floor) < 0:
        best = recent.high if sign > 0 else recent.low
        is_clear = best is not None and sign * (best - floor) < 0
        misses.append(
            f"Lately it scores {describe(recent, result.metric)}, and `min_score` is "
            f"{format_score(result.metric, floor)}.{'' if is_clear else ' That could be chance.'}"
        )
    # A model meets `min_precision` narrowly by design, so only a clear miss counts.
    precision = recent.answered or recent.accuracy
    if (floor := job.overall_precision) and precision.high is not None and precision.high < floor:
        misses.append(
            f"Lately the precision of its answers is between {precision.low:.1%} and "
            f"{precision.high:.1%}, and `min_precision` is {floor:.1%}."
        )
    return misses


def as_json(result: LiveResult) -> dict[str, Any]:
    periods = [asdict(each) | {"start": each.start.isoformat()} for each in result.periods]
    return asdict(result) | {"periods": periods}


def log_result(store: Store, result: LiveResult, periods: Periods, floor: float | None) -> Run:
    """Make an MLflow run of the result. Each period is a step of the `period/` metrics."""
    name = f"live: {result.metric} {format_score(result.metric, result.score)}"
    with start_run(store, result.name, name, {"live": True}) as run:
        run.log_metrics({f"live/{key}": value for key, value in _figures(result).items()})
        for step, period in enumerate(result.periods):
            figures = _figures(period) | {"estimated_accuracy": period.estimated_accuracy}
            run.log_metrics({f"period/{key}": value for key, value in figures.items()}, step)
        run.log_json(as_json(result), "live.json")
        run.log_text(render("chart.svg", draw="plot", chart=chart(result, periods, floor)), CHART)
    return run


def _figures(score: LiveResult | PeriodScore) -> dict[str, float | None]:
    names = ("score", "low", "high", "rows", "answers", "share_withheld")
    return {name: getattr(score, name) for name in names}


def chart(result: LiveResult, periods: Periods, floor: float | None) -> Plot:
    """The score of each period with its interval, the estimates, and the floor."""
    shown, metric = result.periods, result.metric
    x = np.array([(each.start - shown[0].start) / periods.length for each in shown])

    def series(name: str, field: str, mark: Any) -> Series:
        y = np.array([getattr(each, field) for each in shown], float)
        return Series(name, x[~np.isnan(y)], y[~np.isnan(y)], mark)

    lines = [series(f"{metric}, from labels", "score", "marked")]
    if metric != "log_loss":  # which has another scale
        lines.append(series("accuracy, estimated without labels", "estimated_accuracy", "dots"))
    lines = [each for each in lines if len(each.x)]
    title = f"{result.name}: live score by {periods}"
    if not lines:
        return Plot(title, Axis.shares(""), Axis.shares(""), [], "Too few labels so far")
    stride = max(int(np.ceil(x[-1] / (_MOST_TICKS - 1))), 1)
    ticks = np.arange(0, max(x[-1], 1) + stride, stride).tolist()
    if floor is not None:
        lines.append(Series("min_score", np.array([0, ticks[-1]]), np.full(2, floor)))
    bounded = [(at, each) for at, each in zip(x, shown, strict=True) if each.low is not None]
    for position, (at, each) in enumerate(bounded):
        name = "" if position else "95% interval"
        lines.append(Series(name, np.full(2, at), np.array([each.low, each.high]), "guide"))
    first, form = shown[0].start, "%m-%d" if stride * periods.length >= DAY else "%H:%M"
    dates = Axis(
        f"UTC, from {first:%Y-%m-%d}", ticks, lambda at: f"{first + at * periods.length:{form}}"
    )
    scores = Axis.around("Score", np.concatenate([each.y for each in lines]))
    if metric != "log_loss":
        scores = Axis(scores.title, scores.ticks, lambda share: f"{100 * share:.3g}%")
    return Plot(title, dates, scores, lines)
