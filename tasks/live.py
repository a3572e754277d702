"""Tasks that score the served answers, and that end a challenger's trial."""

from datetime import UTC, datetime, timedelta

from textmill.config.job import Job
from textmill.feedback.database import LabelStore
from textmill.monitoring import notify
from textmill.monitoring.live import LiveEvaluation
from textmill.monitoring.live_report import describe, floors_missed, log_result
from textmill.monitoring.periods import Periods
from textmill.monitoring.shadow_comparison import ShadowTraffic
from textmill.monitoring.trial import judge_trial
from textmill.promotion.waiting import promote_waiting, refuse_waiting, waiting_challenger
from textmill.store.registry import Registry
from textmill.system.terminal import tell
from textmill.tasks.announcing import publish, run_url
from textmill.tasks.step import step
from textmill.training.results import TrainResult

_LIVE_SPAN = timedelta(weeks=13)
_LONG_TRIAL = timedelta(weeks=2)


@step("score the served answers", retry=True)
def score_served(registry: Registry, job: Job) -> None:
    """Log the live score to MLflow, and post if it is under a floor. It needs a prediction log."""
    if not (registry.champion(job.name) and LabelStore(job.name, registry.store).logs().paths):
        return
    result = LiveEvaluation(registry, job.name, datetime.now(UTC) - _LIVE_SPAN).result(Periods())
    if not result.periods:
        return
    run = log_result(registry.store, result, Periods(), job.min_score)
    headline = f"recent answers: {describe(result.recent, result.metric)}"
    if misses := floors_missed(result, job):
        notify.raise_alarm(job, "score", "floor", " ".join(misses), run.url)
    elif result.recent.score is not None:
        notify.clear_alarm(job, "score", "floor")
    tell(" ".join(misses) or f"{headline[0].upper()}{headline[1:]}.")
    publish(job, "live", headline, misses + result.notes, run.url)


@step("judge the trial", retry=True)
def settle_trial(registry: Registry, job: Job) -> TrainResult | None:
    """Promote or refuse a challenger whose trial has enough labels.

    While a trial goes on, this returns the run's result, since a new challenger would restart it.
    """
    if job.trial_rows is None or job.no_promote:
        return None
    challenger, champion = waiting_challenger(registry, job.name), registry.champion(job.name)
    traffic = challenger and champion and ShadowTraffic.find(registry, champion, challenger)
    if not (challenger and champion and traffic):
        return None
    verdict = judge_trial(traffic.comparison(), job.trial_rows)
    url, number = run_url(registry.store, challenger.run_id), challenger.number
    if verdict.outcome == "running":
        reason = f"Version {number} is on trial, so nothing was trained. {verdict.reason}"
        if datetime.now(UTC) - traffic.record.since > _LONG_TRIAL:
            notify.raise_alarm(job, "stale", "trial", f"{reason} It began over two weeks ago.", url)
        publish(job, "train", f"version {number} on trial", [reason], url)
        facts = job.metric, challenger.score, 0, challenger.run_id, champion.number
        return TrainResult(job.name, None, False, reason, *facts)

    passed, reason = (
        verdict.outcome == "passed",
        f"It {verdict.outcome} its trial. {verdict.reason}",
    )
    with registry.lock(job.name):
        if waiting_challenger(registry, job.name) != challenger:  # a person was quicker
            return None
        (promote_waiting if passed else refuse_waiting)(registry, challenger, reason)
    headline = f"version {number} {'' if passed else 'not '}promoted"
    notify.post(job, "promotion" if passed else "refusal", f"{headline}. {reason}", url)
    tell(f"{headline.capitalize()}. {reason}")
    publish(job, "trial", headline, [reason], url)
    return None
