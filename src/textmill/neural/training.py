"""The loss and the seeding that both Keras networks use."""

from typing import Any

import keras
import tensorflow as tf
from keras import ops

from textmill.models.base import TextProblem


def make_repeatable(problem: TextProblem) -> None:
    keras.utils.set_random_seed(problem.seed % 2**32)
    tf.config.experimental.enable_op_determinism()


def cross_entropy(problem: TextProblem, targets: Any, scores: Any) -> Any:
    """Each row's loss: categorical or, with several labels to a row, binary for each label."""
    targets = ops.cast(targets, "float32")
    weighted = targets * problem.class_weights.astype("float32")
    if not problem.multilabel:
        return -ops.sum(weighted * ops.log_softmax(scores), axis=1)
    losses = weighted * ops.softplus(-scores) + (1 - targets) * ops.softplus(scores)
    return ops.sum(losses, axis=1)
