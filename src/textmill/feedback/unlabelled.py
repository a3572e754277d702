"""Reads the files that a job's `unlabelled` key names. One may be the model's prediction log."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

import pandas as pd

from textmill.config.job import Job
from textmill.config.limits import MAX_LINE_CHARACTERS, MAX_UNLABELLED_ROWS
from textmill.data.dataset import Dataset, Unlabelled
from textmill.data.inputs import Inputs
from textmill.data.reading import CHUNK_ROWS, read_chunks
from textmill.data.roles import with_text_column
from textmill.data.stored_labels import table_of
from textmill.errors import InputError
from textmill.feedback.log_files import parse_line
from textmill.feedback.log_reader import LogReader
from textmill.system.environment import without_secrets


def with_unlabelled_files(data: Dataset, job: Job) -> tuple[Dataset, list[str]]:
    """The dataset with the files' rows among its unlabelled ones, and notes for the user."""
    notes = []
    for source in job.unlabelled:
        name, rows = without_secrets(source), data.unlabelled[:0]
        read = _log_tables if _is_log(Path(source), job) else _file_tables
        for table in read(source, data.inputs, job):
            try:
                more = Unlabelled.from_table(table, data.inputs, job)
            except InputError as error:
                raise InputError(f"The rows of {name} cannot be used. {error}") from None
            # They are in the order of their hashes, so the first are a random sample.
            rows = (rows + more)[:MAX_UNLABELLED_ROWS]
        if not len(rows):
            notes.append(f"{name} has no texts for {job.name} yet.")
        data = replace(data, unlabelled=(data.unlabelled + rows).without(data.keys))
    return data, notes


def _is_log(path: Path, job: Job) -> bool:
    """Whether the file is a prediction log or, in a scheduled job, may become one."""
    with suppress(OSError), path.open("rb") as file:
        first = file.readline(MAX_LINE_CHARACTERS)
        return not first or parse_line(first) is not None
    is_scheduled = bool(job.cron or job.every)
    return (
        is_scheduled and path.suffix == ".jsonl" and "*" not in path.name and path.parent.is_dir()
    )


def _log_tables(source: str, inputs: Inputs, job: Job) -> Iterator[pd.DataFrame]:
    """The rows of a log and its older files, without any line that is damaged or erased."""
    rows = (answer.row for answer in LogReader(job.name, [Path(source)]).answers())
    while chunk := list(islice(rows, CHUNK_ROWS)):
        yield table_of(chunk, inputs.names, inputs)


def _file_tables(source: str, inputs: Inputs, job: Job) -> Iterator[pd.DataFrame]:
    """The rows of a file, whose text column may have another name than in the job's data."""
    for table in read_chunks(source, job, expected=inputs.names):
        yield with_text_column(table, inputs)
