"""Makes the pool for `label --doubts`: the training rows whose labels look wrong."""

import time
from collections.abc import Callable

import numpy as np
from scipy.special import logit

from textmill.annotation.doubts import find_doubts
from textmill.annotation.features import ENCODING_SECONDS, FeatureTable
from textmill.annotation.known import KnownLabels
from textmill.annotation.pool import Pool, Task, row_maker
from textmill.annotation.sources import Project
from textmill.arrays import Array
from textmill.config.job import Job
from textmill.data.dataset import Dataset
from textmill.data.labelled_rows import LabelledRows
from textmill.data.split import resampling_units, split
from textmill.errors import InputError
from textmill.feedback.records import Origin
from textmill.neural.encoder import Encoder
from textmill.system.terminal import note, tell

_FEWEST_ROWS = 50  # with fewer, a model that disagrees with a label is usually the one at fault


def open_doubts(
    project: Project, job: Job, load_encoder: Callable[[list[str]], Encoder | None]
) -> tuple[Pool, KnownLabels]:
    """The doubted rows that nobody has reviewed yet, the most doubtful first."""
    rows = _read(project, job)
    known = project.known("doubts", job, [rows])
    positions = np.flatnonzero(rows.has_label & ~np.array(rows.labels.unclear, bool))
    data = rows.dataset(positions)
    if len(data) >= _FEWEST_ROWS:
        kept = np.flatnonzero(_may_be_mended(data, job, project))
        data, positions = data[kept], positions[kept]
    if len(data) < _FEWEST_ROWS:
        raise InputError(
            f"Finding wrong labels needs {_FEWEST_ROWS} labelled rows that are not held out, and "
            f"{job.name} has {len(data)}. --input FILE names a file of labelled rows."
        )

    tell(f"Checking {len(data):,} labels.")
    table = FeatureTable(data.batch.texts)
    places = table.positions(data.batch.texts)
    if encoder := load_encoder(table.texts):
        table.encode(encoder, places, time.monotonic() + 5 * ENCODING_SECONDS)
        if not table.is_encoded.all():
            note("Going on with n-grams alone: encoding every text would take too long.")
    features = table.features(places, with_vectors=bool(table.is_encoded.all()))
    doubts = find_doubts(features, data.targets, resampling_units(data, job), data.multilabel)

    row_at, tasks = row_maker(rows), dict[str, Task]()
    for row in doubts.rows.tolist():
        if (key := str(data.keys[row])) not in tasks and key not in known.done:
            origin: Origin = "selected" if data.rows.selected[row] else "sampled"
            place, current = data.rows.name(row), data.labels[row]
            task = Task(key, row_at(positions[row]), place, origin, "doubt", current=current)
            log_odds = logit(doubts.probabilities[row])
            tasks[key] = task.suggesting(data.classes, log_odds, data.multilabel)
    listed = list(tasks.values())
    texts = [task.row.text for task in listed]
    return Pool(list(tasks), texts, listed.__getitem__, len(listed), mixed=False), known


def _read(project: Project, job: Job) -> LabelledRows:
    try:
        return project.read(job) if job.data else project.read_stored(job)
    except InputError as error:
        if not project.last_job or job.data != project.last_job.data:
            raise
        raise InputError(
            f"The data that {job.name} was trained on cannot be read. {error} "
            "Say where it is with --input FILE."
        ) from None


def _may_be_mended(data: Dataset, job: Job, project: Project) -> Array:
    """False for each row that a version has held out, or that the next training would.

    Mending only the held-out labels that a model disputes would flatter its score.
    """
    held = project.held_out_keys
    if not job.test:
        held = np.concatenate([held, split(data, None, job).held_out.keys])
    return ~np.isin(data.keys, held)
