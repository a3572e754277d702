"""A labelled file goes in. A tuned, checked, served text classifier comes out."""

from textmill.api import export, load, train
from textmill.errors import InputError, TextmillError
from textmill.system.environment import disable_telemetry

__all__ = ["InputError", "TextmillError", "export", "load", "train"]

# The one effect of importing textmill. The libraries read these switches as they are imported,
# and a Prefect or Dask worker enters through no function of ours that could set them earlier.
disable_telemetry()
