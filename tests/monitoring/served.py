"""Versions with all their parts, and a prediction log with dates in the past."""

import json
import uuid
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from tests.corpus import corpus
from tests.models_by_hand import fit_model
from tests.reports.by_hand import load
from textmill.api import open_registry
from textmill.data.batch import Batch
from textmill.data.lineage import Lineage
from textmill.feedback.database import LabelStore
from textmill.models.withholding import Withholding
from textmill.monitoring.drift_baseline import Baseline
from textmill.store.tracking import start_run

MONDAY = datetime(2026, 3, 2, tzinfo=UTC)


def register(name, rows, min_confidence=0.0, promote=True, tags=(), **keys):
    job, _, data, _ = load(rows, **keys)
    labels = data.labels if data.multilabel else [each[0] for each in data.labels]
    model = replace(fit_model(data.table, labels), withholding=Withholding(min_confidence))
    fresh = model.classify(Batch(corpus(500, seed=99)["text"].tolist())).decisions
    extras = [
        Lineage.of(data, data, job.metric, None),
        Baseline.of(data.batch.texts, data.keys, fresh),
    ]
    registry = open_registry()
    with start_run(registry.store, name, "training", {}) as run:
        version = registry.register(name, run.id, model, {e.kind: e for e in extras}, dict(tags))
    return registry.promote(name, version.number, automatic=False) if promote else version


def log_week(version, rows, week, check_every=None, **options):
    """Log the version's answers as given in that week. Returns `rows` with them, and their ids."""
    registry = open_registry()
    model, log = registry.load(version), registry.store.home / f"{version.name}.jsonl"
    LabelStore(version.name).add_log(log)
    answers = model.answers(model.inputs.batch(rows["text"]), **options)
    time = (MONDAY + timedelta(weeks=week, hours=30)).isoformat(timespec="milliseconds")
    with log.open("a") as file:
        for at, cells in enumerate(rows.drop(columns="label").to_dict("records")):
            answers[at] |= {"check": True} if check_every and at % check_every == 0 else {}
            answers[at]["id"] = uuid.uuid4().hex
            fields = {"time": time, "model": version.name, "version": version.number} | answers[at]
            line = cells | {f"textmill:{key}": value for key, value in fields.items()}
            file.write(json.dumps(line, separators=(",", ":")) + "\n")
    return rows.assign(
        id=[each["id"] for each in answers],
        answer=[each.get("label", each.get("labels")) for each in answers],
        check=["check" in each for each in answers],
    )


def send_labels(name, rows):
    store = LabelStore(name)
    found = store.logs().find(rows["id"].tolist())
    labels = [(each,) if isinstance(each, str) else tuple(each) for each in rows["label"]]
    store.add([found[id][0].labelled(e) for id, e in zip(rows["id"], labels, strict=True)], "http")
