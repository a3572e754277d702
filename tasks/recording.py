"""The Prefect tasks that log a training run's data, scores and report to MLflow."""

import io
from dataclasses import asdict

import numpy as np

from textmill.config.job import Job
from textmill.data.writing import write_csv
from textmill.evaluation.intervals import Answered
from textmill.evaluation.metrics import format_score
from textmill.evaluation.scoring import all_scores
from textmill.promotion.verdict import Verdict
from textmill.reports.model_report import model_report, slice_scores
from textmill.store.connection import local_path
from textmill.store.registry import Registry, Version
from textmill.store.tracking import Run
from textmill.system.terminal import note
from textmill.tasks.data import Checked
from textmill.tasks.promotion import Evaluation
from textmill.tasks.step import step
from textmill.training.results import ModelSummary, TrainResult

_MOST_CLASSES_AS_METRICS = 200  # past this they are only in scores.json; the UI cannot show more
_MOST_GROUPS_AS_METRICS = 50  # the weakest of each slice column


@step("log the job and its data", retry=True)
def log_inputs(job: Job, checked: Checked, run: Run) -> None:
    """Log the job, what was read and the validation results, and show the notes on the data."""
    validation, settings = checked.validation, job.model_dump(mode="json")
    for each in validation.notes:
        note(each)
    run.log_json(settings, "job.json")
    given = job.model_dump(mode="json", exclude_defaults=True, exclude={"search", "variants"})
    run.log_params(given | {"metric": job.metric, "preset": job.preset, "seed": job.seed})
    counts = {
        "rows_read": validation.summary.rows_read,
        "rows_used": validation.summary.rows_used,
        "rows_unlabelled": validation.unlabelled,
        "rows_stored": validation.summary.stored_labels,
        "rows_selected": validation.summary.selected_rows,
        "rows_superseded": validation.superseded,
        "rows_set_aside": len(validation.set_aside),
    }
    run.log_metrics(counts)
    run.log_json(asdict(validation.summary), "read.json")
    checks = [asdict(check) for check in validation.checks]
    outcome = {"problem": validation.problem, "notes": validation.notes, "checks": checks}
    run.log_json(counts | outcome, "validation/result.json")
    if len(validation.set_aside):
        rows = io.StringIO()
        write_csv([validation.set_aside], rows)
        run.log_text(rows.getvalue(), "validation/set-aside.csv")
    if validation.problem:
        run.rename("stopped: the data is not valid")
    else:
        run.set_tags({"data_fingerprint": checked.data.fingerprint})


@step("report", retry=True)
def report(
    registry: Registry,
    job: Job,
    checked: Checked,
    evaluation: Evaluation,
    version: Version,
    verdict: Verdict,
    run: Run,
) -> TrainResult:
    """Log the scores and the model report, and return the run's result."""
    split, tuned = evaluation.split, evaluation.tuned
    scored, interval = evaluation.challenger.scored, evaluation.estimate
    scores = all_scores(scored.predictions)
    metrics = scores["metrics"] | {f"cv_{job.metric}": tuned.chosen.validation_score}
    metrics |= {"score_low": interval.low, "score_high": interval.high}
    metrics |= {"latency_ms": tuned.chosen.latency_ms, "megabytes": tuned.chosen.megabytes}
    classes = [(label, figures) for label, figures in scores["classes"].items() if figures["rows"]]
    for label, figures in classes[:_MOST_CLASSES_AS_METRICS]:
        metrics |= {f"{name}/{label}": figures[name] for name in ("precision", "recall", "f1")}
    if answered := Answered.of(scored.predictions, scored.data.keys):
        metrics |= {"share_answered": answered.share, "answered_precision": answered.precision}
        scores["answered"] = asdict(answered)
    slices = slice_scores(job, split, tuned, evaluation.held_out)
    for each in slices:
        for group in each.groups[:_MOST_GROUPS_AS_METRICS]:
            figures = {"slice": group.score, "slice_low": group.low, "slice_high": group.high}
            metrics |= {f"{key}/{each.column}/{group.name}": v for key, v in figures.items()}
    run.log_metrics(metrics)
    run.log_json(scores | {"slices": [asdict(each) for each in slices]}, "scores.json")
    run.log_params({f"best.{key}": value for key, value in tuned.settings.items()})
    files = model_report(
        job=job,
        version=version.number,
        split=split,
        tuned=tuned,
        held_out=evaluation.held_out,
        contender_scores=evaluation.contender_scores,
        verdict=verdict,
        validation=checked.validation,
        slices=slices,
    )
    for name, content in files.items():
        run.log_text(content, name)
    score = f"{job.metric} {format_score(job.metric, evaluation.score)}"
    run.rename(
        f"version {version.number}: {score if len(scored) else 'no score'}, {verdict.outcome}"
    )
    run.set_tags(
        {"version": version.number, "promoted": verdict.promoted, "reason": verdict.reason}
    )

    champion = registry.champion(job.name)
    return TrainResult(
        name=job.name,
        version=version.number,
        promoted=verdict.promoted,
        reason=verdict.reason,
        metric=job.metric,
        score=evaluation.score,
        trials=len(tuned.trials),
        run_id=run.id,
        champion=champion.number if champion else None,
        description=tuned.description,
        training_rows=len(split.train),
        held_out_rows=len(split.held_out),
        standings=_model_summaries(evaluation),
        notes=_notes(checked, evaluation, verdict),
        run_url=run.url,
        report=f"{local_path(run.artifact_uri) or run.artifact_uri}/report.html",
        read=checked.validation.summary,
        answered=answered,
        low=interval.low,
        high=interval.high,
        scored_rows=len(scored),
        cross_validated=evaluation.cross_validated,
        stored_labels=checked.validation.summary.stored_labels,
        unlabelled_rows=len(split.train.unlabelled),
        waiting=verdict.waiting,
    )


def _model_summaries(evaluation: Evaluation) -> list[ModelSummary]:
    return [
        ModelSummary(
            each.name,
            None if np.isnan(each.validation_score) else each.validation_score,
            None if np.isnan(score := evaluation.contender_scores[each.name]) else score,
            each.latency_ms,
            each.megabytes,
            each.chosen,
        )
        for each in evaluation.tuned.contenders
    ]


def _notes(checked: Checked, evaluation: Evaluation, verdict: Verdict) -> list[str]:
    """All of the run's notes. Those that the user has not seen yet are also shown."""
    notes = []
    if tiny := evaluation.split.tiny_classes:
        notes.append(f"These classes are too small to have any row held out: {tiny[:20]}.")
    if learned := np.isin(evaluation.split.held_out.keys, evaluation.lineage.learned_keys).sum():
        notes.append(
            f"{learned:,} held-out texts are in the training rows too, which raises the score."
        )
    changes = verdict.changes
    if changes and (new := sorted(set(changes.new_classes) - set(changes.listed_classes))):
        notes.append(f"New classes since the champion: {new[:20]}.")
    for each in notes:
        note(each)
    return checked.validation.notes + evaluation.tuned.notes + notes
