"""Model families and the predictor. Importing a module here lets a saved model name its parts."""

from textmill.models import gaussian, linear, model, pipeline

__all__ = ["gaussian", "linear", "model", "pipeline"]
