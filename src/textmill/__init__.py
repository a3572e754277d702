"""A labelled file goes in. A tuned, checked, served text classifier comes out."""

from typing import TYPE_CHECKING

from textmill.api import export, load, train
from textmill.errors import InputError, TextmillError
from textmill.system.environment import disable_telemetry
from textmill.system.install import require_full_install

if TYPE_CHECKING:
    from textmill.classifier import Classifier
else:

    def __getattr__(name: str) -> type:
        """`Classifier`, imported on first use because scikit-learn and Optuna take seconds."""
        if name != "Classifier":
            raise AttributeError(f"module 'textmill' has no attribute {name!r}")
        require_full_install("`Classifier`")
        from textmill.classifier import Classifier

        return Classifier


__all__ = ["Classifier", "InputError", "TextmillError", "export", "load", "train"]

# The one effect of importing textmill. The libraries read these switches as they are imported,
# and a Prefect or Dask worker enters through no function of ours that could set them earlier.
disable_telemetry()
