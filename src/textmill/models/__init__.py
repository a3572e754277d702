"""Model families and the predictor. Importing a module here lets a saved model name its parts."""

from textmill.models import boosted, gaussian, linear, model, pipeline

__all__ = ["boosted", "gaussian", "linear", "model", "pipeline"]
