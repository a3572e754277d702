"""Gathers what `label` works from: the texts, the labels, and the last training."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from textmill.annotation.known import Example, KnownLabels
from textmill.annotation.pool import Pool, joined_texts, keys_of, log_pool, table_pool
from textmill.arrays import Array
from textmill.config.job import Job
from textmill.config.loading import load_job
from textmill.data.guessing import quoted
from textmill.data.labelled_rows import LabelledRows, read_rows
from textmill.data.labels import Labelling
from textmill.data.labels.class_names import fold
from textmill.data.labels.classes_file import read_classes
from textmill.data.lineage import Lineage, read_lineage
from textmill.data.reading import as_text_frame
from textmill.data.roles import read_job_data
from textmill.data.source_info import source_info
from textmill.errors import InputError, TextmillError
from textmill.feedback.database import LabelStore
from textmill.feedback.for_training import read_stored_labels
from textmill.feedback.log_files import parse_line
from textmill.feedback.log_reader import LogReader
from textmill.feedback.records import Source
from textmill.store.registry import Registry
from textmill.system.terminal import note, tell

_LONGEST_LOG_LINE = 1024**2  # bytes of a file's first line that are read to recognise a log


@dataclass(frozen=True)
class Project:
    """The labels and versions that are stored under a model's name. There may be none yet."""

    labels: LabelStore
    registry: Registry
    last_job: Job | None  # the job that made the newest version
    lineages: list[Lineage]  # the champion's first, and then the newest version's

    @classmethod
    def open(cls, name: str, registry: Registry) -> "Project":
        labels, newest = LabelStore(name, registry.store), registry.versions(name)[-1:]
        versions = {each.number: each for each in [registry.champion(name), *newest] if each}
        lineages = [read_lineage(registry.folder(each)) for each in versions.values()]
        settings = registry.job_settings(newest[0]) if newest else None
        # The lineage has the classes, so their file need not be there any more.
        job = load_job("", settings | {"classes": None}) if settings else None
        return cls(labels, registry, job, lineages)

    @property
    def lineage(self) -> Lineage | None:
        return self.lineages[0] if self.lineages else None

    @property
    def held_out_keys(self) -> Array:
        held = [np.setdiff1d(each.keys, each.learned_keys) for each in self.lineages]
        return np.concatenate([np.empty(0, np.uint64), *held])

    def job(self, source: str, overrides: Mapping[str, Any]) -> Job:
        """The job for reading `source`. It keeps the model's encoder and renamed classes."""
        last = self.last_job
        kept = last.model_dump(include={"encoder", "class_names"}) if last else {}
        return load_job("", {**kept, **overrides, "name": self.labels.name, "data": source})

    def read(self, job: Job, *, may_lack_labels: bool = False) -> LabelledRows:
        """The job's rows with their labels, as `train` would read them."""
        stored = read_stored_labels(self.labels.name, self.registry.store)
        table = read_job_data(job)
        for each in source_info(table).notes:
            note(each)
        return read_rows(table, job, self.lineage, stored, may_lack_labels=may_lack_labels)

    def read_stored(self, job: Job) -> LabelledRows:
        """The stored labels alone."""
        stored = read_stored_labels(self.labels.name, self.registry.store)
        if not (text := stored.text_columns):
            raise InputError(f"{job.name} has no labels yet. --input FILE names a labelled file.")
        table = as_text_frame(pd.DataFrame(columns=list(text)))
        return read_rows(table, job.model_copy(update={"text": text}), None, stored)

    def known(self, source: Source, job: Job, tables: list[LabelledRows]) -> KnownLabels:
        """The stored labels and those in the tables. This also stores the job's classes."""
        labelling = Labelling(
            [], class_names=job.class_names, multilabel=self._is_multi(job, tables)
        )
        if job.classes:
            self.labels.set_classes(read_classes(job.classes, job))
        if labelling.multilabel != self.labels.is_multilabel():
            self.labels.set_multilabel(labelling.multilabel is True)
        classes = self._classes(labelling)
        examples = {key: each for rows in tables for key, each in _file_examples(rows).items()}
        for key in self.held_out_keys.tolist():
            examples.pop(str(key), None)
        # In order of their hashes, any part of them is a fair sample.
        in_files = dict(sorted(examples.items(), key=lambda item: item[0][::-1]))
        return KnownLabels(self.labels, source, in_files, classes, labelling)

    def _classes(self, labelling: Labelling) -> dict[str, str]:
        """The listed classes in their order, and then the others that the model has rows of."""
        lineage = self.lineage
        listed = self.labels.classes() or (lineage.descriptions if lineage else {})
        learned = sorted(lineage.class_sizes()) if lineage else []
        spelling = {fold(name): name for name in learned}
        renamed = {labelling.current_name(name): meaning for name, meaning in listed.items()}
        classes = {spelling.get(fold(n), n): meaning for n, meaning in renamed.items() if n}
        return classes | {name: "" for name in learned if name not in classes}

    def _is_multi(self, job: Job, tables: list[LabelledRows]) -> bool:
        if job.multilabel is not None:
            return job.multilabel
        trained = self.lineage is not None and self.lineage.labelling.multilabel is True
        return trained or self.labels.is_multilabel() or any(t.labels.multilabel for t in tables)


def open_pool(project: Project, job: Job) -> tuple[Pool, KnownLabels]:
    """The rows to label, from the job's data or, if it names none, from the prediction log."""
    log = _log(project.labels, job.data)
    rows = None if log else project.read(job, may_lack_labels=True)
    known = project.known("page", job, [*_training_rows(project), *([rows] if rows else [])])
    labelled = set(known.done)
    if lineage := project.lineage:
        labelled.update(map(str, np.setdiff1d(lineage.keys, lineage.stored_keys).tolist()))
    if rows:
        labelled.update(_file_examples(rows))
        pool = table_pool(rows, labelled)
        _tell_columns(rows)
        project.labels.set_text_columns(rows.inputs.text)  # so that `feedback` need not guess
    else:
        assert log
        pool = log_pool(log.answers(), labelled)
    if not pool.keys:
        where = job.data or "The prediction log"
        raise InputError(f"{where} has nothing to label: each text is blank, or has a label.")
    if pool.left_out:
        note(f"Choosing among {len(pool.keys):,} of the {len(pool.keys) + pool.left_out:,} texts.")
    return pool, known


def _tell_columns(rows: LabelledRows) -> None:
    if len(rows.table.columns) == 1:
        return
    labels = "No column holds labels. If one does, name it with --label."
    if sources := rows.labels.labelling.sources:
        labels = f"The labels so far are in {quoted(sources)}."
    tell(f"The texts are in {quoted(rows.inputs.text)}. {labels}")


def _log(labels: LabelStore, source: str) -> LogReader | None:
    """The prediction log that `source` is, or else the model's own if `source` is blank."""
    if not source:
        if not (log := labels.logs()).paths:
            raise InputError(
                f"Give the texts to label with --input FILE. To label what {labels.name} is asked, "
                "serve it with --prediction-log FILE."
            )
        return log
    if not (path := Path(source).expanduser()).is_file():
        return None
    with path.open("rb") as file:
        line = parse_line(file.readline(_LONGEST_LOG_LINE))
    if not line or line[1].get("model") != labels.name:
        return None
    labels.add_log(path)  # so that `feedback` finds its ids
    return LogReader(labels.name, [path])


def _training_rows(project: Project) -> list[LabelledRows]:
    """The data that the model was last trained on, if it had labels and can still be read."""
    if not project.last_job or not project.lineages[-1].has_file_labels:
        return []
    try:
        return [project.read(project.last_job)]
    except TextmillError as error:
        note(f"The suggestions do not learn from the model's training data. {error}")
        return []


def _file_examples(rows: LabelledRows) -> dict[str, Example]:
    """The rows whose label comes from the file and not from the database, by key."""
    sets = rows.labels.sets
    own = np.flatnonzero(np.array([each is not None for each in sets], bool) & ~rows.info.stored)
    texts = joined_texts(rows, own)
    examples = (Example(text, sets[row] or ()) for text, row in zip(texts, own, strict=True))
    return dict(zip(keys_of(texts), examples, strict=True))
