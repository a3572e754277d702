"""The job's floors: `min_score`, `min_precision`, `min_recall` and `max_latency_ms`."""

from dataclasses import replace

from scipy.stats import binomtest

from textmill.config.job import Job
from textmill.data.labels import find_class
from textmill.evaluation.metrics import Predictions, direction, format_score

_KEYS = {"min_score", "min_precision", "min_recall", "max_latency_ms"}


def floors_of(job: Job) -> str:
    """The floors as a version records them, so that a later run can tell if they have changed."""
    return job.model_dump_json(include=_KEYS)


def withholding_of(job: Job) -> str:
    """The options that make a model withhold answers, as a version records them. Blank for none."""
    options = {"min_precision": job.overall_precision, "reject_unfamiliar": job.min_familiarity}
    return ", ".join(f"{key}={value}" for key, value in options.items() if value)


def misses_precision(job: Job, predictions: Predictions) -> bool:
    """Whether the answers that are given are clearly less precise than the job's overall floor."""
    right = ~predictions.is_wrong[predictions.answered]
    if not (floor := job.overall_precision):
        return False
    return not len(right) or binomtest(right.sum(), len(right), floor, "less").pvalue < 0.025


def missed_floors(job: Job, predictions: Predictions, latency_ms: float) -> list[str]:
    """A phrase for each floor that a model with these predictions and this latency misses.

    An overall `min_precision` is not among them, as `misses_precision` checks that one.
    """
    misses = []
    score = replace(predictions, counts_absent_classes=True).score(job.metric)
    if job.min_score is not None and direction(job.metric) * (score - job.min_score) < 0:
        shown, wanted = format_score(job.metric, score), format_score(job.metric, job.min_score)
        misses.append(f"{job.metric} is {shown} and `min_score` is {wanted}")
    classes = predictions.per_class()
    for measure, floors in (("precision", job.class_precisions), ("recall", job.min_recall)):
        for label, floor in floors.items():
            found = getattr(classes[find_class(label, predictions.classes, measure)], measure)
            if found < floor:
                misses.append(f"the {measure} of {label!r} is {found:.1%}, under {floor:.1%}")
    if job.max_latency_ms is not None and latency_ms > job.max_latency_ms:
        misses.append(f"a text takes {latency_ms:.2f} ms, over {job.max_latency_ms:g} ms")
    return misses
