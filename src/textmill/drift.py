"""The Python interface to the drift check."""

from textmill.api import open_registry
from textmill.config.reading import ReadOptions
from textmill.monitoring.drift import DriftResult, measure_drift

__all__ = ["DriftResult", "check_drift"]


def check_drift(reference: str, source: str, options: ReadOptions | None = None) -> DriftResult:
    """Compare the rows of the file `source` with a model's training data.

    `reference` names the model, as in `tickets` or `tickets/3`. The file needs no labels.
    """
    return measure_drift(open_registry(), reference, source, options or ReadOptions())
