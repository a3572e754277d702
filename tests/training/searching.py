"""The search on a DataFrame, with no flow around it."""

from textmill.config.job import Job
from textmill.data.dataset import Dataset
from textmill.data.reading import as_text_frame
from textmill.data.roles import assign_roles
from textmill.data.split import split
from textmill.training.presets import run_search
from textmill.training.state import Listener


def job_of(**settings):
    return Job.model_validate({"name": "model", "data": "rows", "preset": "fast"} | settings)


def holding_out(settings):
    """The settings, with rows held out however few there are."""
    return settings | {"split": {"share": 0.2} | settings.get("split", {})}


def dataset_of(frame, job=None):
    job, table = job or job_of(), as_text_frame(frame)
    inputs, labelling = assign_roles(table, job)
    labels = labelling.read(table, job, [])
    return Dataset.of(table, inputs, labelling, labels.sets, labels.multilabel, job)


def tune(frame, on_trial=lambda record: None, **settings):
    """What the search found, and the split that it was given."""
    job = job_of(**holding_out(settings))
    parts = split(dataset_of(frame, job), None, job)
    return run_search(job, parts, "rows", listener=Listener(on_trial=on_trial)), parts
