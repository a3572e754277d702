"""Reads the files that a job's `unlabelled` key names."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from textmill.config.job import Job
from textmill.data.dataset import Dataset, Unlabelled
from textmill.data.reading import read_chunks
from textmill.data.roles import text_columns
from textmill.errors import InputError
from textmill.system.environment import without_secrets

_MOST_ROWS = 200_000  # of one file, which may be a prediction log of any size


def with_unlabelled_files(data: Dataset, job: Job) -> tuple[Dataset, list[str]]:
    """The dataset with the files' rows among its unlabelled ones, and notes for the user."""
    notes = []
    for source in job.unlabelled:
        if _has_no_rows_yet(source, job):
            notes.append(f"{without_secrets(source)} has no unlabelled rows yet.")
            continue
        rows = data.unlabelled[:0]
        for table in read_chunks(source, job, expected=data.inputs.names):
            if len(data.inputs.text) == 1 and data.inputs.text[0] not in table:
                with suppress(InputError):  # `batch` then says which column is needed
                    name = text_columns(table, Job(name=job.name, data=source))[-1]
                    table = table.rename(columns={name: data.inputs.text[0]})
            try:
                batch = data.inputs.batch(table, job)
            except InputError as error:
                raise InputError(f"{without_secrets(source)} cannot be used. {error}") from None
            # They are in the order of their hashes, so the first are a random sample.
            rows = (rows + Unlabelled.of(batch))[:_MOST_ROWS]
        data = replace(data, unlabelled=(data.unlabelled + rows).without(data.keys))
    return data, notes


def _has_no_rows_yet(source: str, job: Job) -> bool:
    """Whether the file is empty or, in a scheduled job, a log that the server has yet to begin."""
    path = Path(source)
    if path.is_file():
        return not path.stat().st_size
    is_log = path.suffix == ".jsonl" and path.parent.is_dir() and "*" not in source
    return is_log and bool(job.cron or job.every)
