"""The report on a trained model, and the charts that are logged beside it."""

from collections import Counter
from typing import Any

from textmill.config.job import Job
from textmill.data.dataset import Dataset
from textmill.data.findings import Validation
from textmill.data.split import Split, resampling_units
from textmill.evaluation.intervals import Answered, estimate
from textmill.evaluation.metrics import METRICS, Predictions, format_score
from textmill.evaluation.slices import SMALL_GROUP, ColumnScores, score_groups
from textmill.promotion.verdict import Verdict
from textmill.reports.curves import answering_curve, calibration_curve, ranking_curves
from textmill.reports.mistakes import confusion_matrix, suspects
from textmill.reports.rendering import render
from textmill.reports.sampling import sample_rows
from textmill.reports.terms import predictive_terms
from textmill.reports.trials import epoch_curves, importance, score_against_k
from textmill.training.records import SearchResult

_FEWEST_HELD_OUT = 20
_CURVE_ROWS = 100_000
_CURVE_CELLS = 1_000_000  # rows x classes


def slice_scores(
    job: Job, split: Split, tuned: SearchResult, held_out: Predictions
) -> list[ColumnScores]:
    """The scores of the job's slices, on the rows that the report describes."""
    data, scored = _scored_rows(split, tuned, held_out)
    if not len(scored):
        return []
    units = resampling_units(data, job)
    return [score_groups(scored, data.table, name, job.metric, units) for name in job.slices]


def model_report(
    *,
    job: Job,
    version: int,
    split: Split,
    tuned: SearchResult,
    held_out: Predictions,
    contender_scores: dict[str, float],
    verdict: Verdict,
    validation: Validation,
    slices: list[ColumnScores],
) -> dict[str, str]:
    """File names and their contents: `report.html`, and up to four of its charts as SVG."""
    data, scored = _scored_rows(split, tuned, held_out)
    figures = _figures(job, data, scored) if len(scored) else {}
    against_k = score_against_k(tuned.trials, job.metric)
    page = render(
        "model.html",
        job=job,
        version=version,
        split=split,
        tuned=tuned,
        contender_scores=contender_scores,
        verdict=verdict,
        validation=validation,
        format_score=format_score,
        out_of_fold=scored is not held_out,
        scored_rows=len(scored),
        slices=slices,
        small_group=SMALL_GROUP,
        against_k=against_k,
        importance=importance(tuned.trials),
        epochs=epoch_curves(tuned.trials, job.metric),
        states=Counter(trial.state for trial in tuned.trials),
        terms=predictive_terms(tuned.chosen, split.train) if len(split.train) else [],
        suspects=suspects(tuned.out_of_fold, tuned.out_of_fold_rows, split.train),
        **figures,
    )
    if not figures:
        return {"report.html": page}
    roc, precision_recall, _ = figures["curves"]
    return {
        "report.html": page,
        "confusion-matrix.svg": render("chart.svg", draw="heat_map", chart=figures["matrix"]),
        "roc.svg": render("chart.svg", draw="plot", chart=roc),
        "precision-recall.svg": render("chart.svg", draw="plot", chart=precision_recall),
        "score-against-k.svg": render("chart.svg", draw="plot", chart=against_k),
    }


def _figures(job: Job, data: Dataset, scored: Predictions) -> dict[str, Any]:
    """The template's values that need scored rows, which a model from class names may lack."""
    answered = Answered.of(scored, data.keys)
    sample = scored[sample_rows(len(scored), min(_CURVE_ROWS, _CURVE_CELLS // len(scored.classes)))]
    matrix, confusions = confusion_matrix(scored)
    return {
        "sampled_rows": len(sample),
        "scores": {m: (scored if m == job.metric else sample).score(m) for m in METRICS},
        "interval": estimate(scored, job.metric, resampling_units(data, job)),
        "classes": scored.per_class(),
        "matrix": matrix,
        "confusions": confusions,
        "curves": [*ranking_curves(sample), calibration_curve(sample)],
        "answered": answered,
        "answering": answering_curve(scored, job.overall_precision, answered),
    }


def _scored_rows(
    split: Split, tuned: SearchResult, held_out: Predictions
) -> tuple[Dataset, Predictions]:
    """The held-out rows and their predictions or, if those are too few, the out-of-fold ones."""
    if len(held_out) < min(_FEWEST_HELD_OUT, len(tuned.out_of_fold)):
        return split.train[tuned.out_of_fold_rows], tuned.out_of_fold
    return split.held_out, held_out
