"""Everything that the reports are given, built from a table without the flow."""

import html
import re
from dataclasses import replace

import numpy as np
import pandas as pd

from tests.models_by_hand import fit_model
from tests.training.searching import holding_out
from textmill.config.job import Job
from textmill.data.dataset import Dataset
from textmill.data.findings import Check, Validation
from textmill.data.reading import as_text_frame
from textmill.data.roles import assign_roles
from textmill.data.source_info import source_info
from textmill.data.split import split
from textmill.data.summary import DataSummary
from textmill.evaluation.metrics import Predictions
from textmill.promotion.verdict import Verdict
from textmill.reports.model_report import slice_scores
from textmill.training.records import FittedModel, SearchResult, TrialRecord


def load(frame, **keys):
    job = Job(**{"name": "tickets", "data": "tickets.csv", **keys})
    table = as_text_frame(pd.DataFrame(frame))
    inputs, labelling = assign_roles(table, job)
    labels = labelling.read(table, job, [])
    rows = [row for row, each in enumerate(labels.sets) if each is not None]
    sets, blank = [labels.sets[row] for row in rows], len(table) - len(rows)
    data = Dataset.of(table.iloc[rows], inputs, labelling, sets, labels.multilabel, job)
    checks = [Check("Every row has a text", True, "0 empty", "set_aside")]
    aside = pd.DataFrame({"row": [], "reason": []})
    left_out = {"not labelled yet": blank}
    summary = DataSummary.of(table, source_info(table), inputs, labels, data.class_sizes, left_out)
    return job, table, data, Validation(summary, blank, 0, aside, checks, [], None)


def data_arguments(frame, **keys):
    job, table, data, validation = load(frame, **keys)
    return {
        "name": job.name,
        "table": table,
        "data": data,
        "validation": validation,
        "options": job,
    }


def trial(number, score, curves=None, **settings):
    return TrialRecord(number, "svm", "complete", settings, score, score, 0, 1, curves or {})


def model_arguments(frame, **keys):
    job, _, data, validation = load(frame, **holding_out(keys))
    parts = split(replace(data, classes=sorted(data.classes)), None, job)
    fold = parts.folding.folds()[0]
    model = _fit(parts.train)
    tuned = SearchResult(
        [FittedModel("svm", model, 0.8, 0.2, 1.5, chosen=True)],
        "a linear SVM",
        {"model": "svm", "C": 0.5},
        [trial(0, 0.8, k=500, C=0.5)],
        _predict(_fit(parts.train[fold.train]), parts.train[fold.validation]),
        fold.validation,
        [],
    )
    held_out = _predict(model, parts.held_out)
    return {
        "job": job,
        "version": 3,
        "split": parts,
        "tuned": tuned,
        "held_out": held_out,
        "contender_scores": {"svm": held_out.score(job.metric)},
        "verdict": Verdict(True, "It is the first version.", None, None),
        "validation": validation,
        "slices": slice_scores(job, parts, tuned, held_out),
    }


def _fit(data):
    labels = data.labels if data.multilabel else [each[0] for each in data.labels]
    return fit_model(data.table, labels, data.inputs)


def _predict(model, data):
    probabilities = model.probabilities(data.batch)
    decisions = model.rule.decide(probabilities)
    positive = 1 if len(data.classes) == 2 and not data.multilabel else None
    targets = np.asarray(data.targets)
    return Predictions(data.classes, targets, probabilities, decisions, data.multilabel, positive)


def section(page, name):
    """The text of one section, or None if the page lacks it."""
    found = re.search(f'<section id="{name}">(.*?)</section>', page, re.DOTALL)
    return found and " ".join(html.unescape(re.sub("<[^>]*>", " ", found[1])).split())
