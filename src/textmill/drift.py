"""The Python interface to the drift check."""

from textmill.api import open_registry
from textmill.config.reading import ReadOptions
from textmill.monitoring.drift import DriftResult, measure_drift

__all__ = ["DriftResult", "check_drift"]


def check_drift(reference: str, source: str, options: ReadOptions) -> DriftResult:
    """Compare a file, which needs no labels and may be of any size, with a version's data."""
    return measure_drift(open_registry(), reference, source, options)
