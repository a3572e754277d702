"""The Prefect tasks that read, validate and split a job's data."""

from dataclasses import dataclass, replace

import pandas as pd

from textmill.config.job import Job
from textmill.data.dataset import Dataset
from textmill.data.findings import Validation
from textmill.data.labels.classes_file import read_classes
from textmill.data.lineage import Lineage
from textmill.data.roles import read_job_data
from textmill.data.split import Split, split
from textmill.data.stored_labels import StoredLabels
from textmill.errors import InputError
from textmill.evaluation.scoring import read_test_files
from textmill.expectations.validation import validate
from textmill.feedback.database import LabelStore
from textmill.feedback.for_training import read_stored_labels
from textmill.store.registry import Registry
from textmill.system.terminal import tell
from textmill.tasks.step import step


@dataclass(frozen=True)
class Checked:
    """A job's data after validation."""

    usable: Dataset | None
    validation: Validation
    test: Dataset | None = None

    @property
    def data(self) -> Dataset:
        """The usable rows. Raises `InputError` if they cannot be trained on."""
        if self.validation.problem or self.usable is None:
            raise InputError(self.validation.problem, summary="The data failed validation.")
        return self.usable


@step("read", retry=True)
def read(job: Job) -> pd.DataFrame:
    return read_job_data(job)


@step("read stored labels", retry=True)
def stored_labels(registry: Registry, job: Job) -> StoredLabels:
    return read_stored_labels(job.name, registry.store)


@step("validate")
def check(job: Job, table: pd.DataFrame, stored: StoredLabels, champion: Lineage | None) -> Checked:
    """Validate the table with the stored labels, and tell the user what was read."""
    usable, validation = validate(table, job, champion, stored)
    tell("\n".join(validation.summary.lines()), style=None)
    return Checked(usable, validation)


@step("store the classes", retry=True)
def store_classes(registry: Registry, job: Job, checked: Checked, stored: StoredLabels) -> None:
    """Keep the job's classes for later runs, unless a labelled file is all that the model has."""
    if not job.classes or checked.validation.problem:
        return
    if stored.classes or not checked.data.rows.in_file.any():
        labels = LabelStore(job.name, registry.store)
        labels.set_classes(read_classes(job.classes, job))
        labels.set_multilabel(checked.data.multilabel)


@step("read test files", retry=True)
def add_test_files(job: Job, checked: Checked) -> Checked:
    """Read the job's test files, if it has any, in the same way as its data."""
    if not job.test or checked.validation.problem:
        return checked
    data = checked.data
    test = read_test_files(job.test, data.inputs, data.labelling, data.classes, job, job.slices)
    notes = checked.validation.notes + test.notes
    if shared := len(data.unlabelled) - len(data.unlabelled.without(test.data.all_keys)):
        notes.append(
            f"{shared:,} unlabelled texts are in the test files too, so they are not used."
        )
    validation = replace(checked.validation, notes=notes)
    return Checked(data, validation, test.data)


@step("split")
def hold_out(job: Job, checked: Checked) -> Split:
    return split(checked.data, checked.test, job)
