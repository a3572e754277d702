"""What the Keras networks share."""

from typing import Any

import keras
import tensorflow as tf
from keras import ops

from textmill.neural.config import TrainingConfig


def make_repeatable(config: TrainingConfig) -> None:
    keras.utils.set_random_seed(config.seed % 2**32)
    tf.config.experimental.enable_op_determinism()


def cross_entropy(config: TrainingConfig, targets: Any, scores: Any) -> Any:
    """Each row's loss: categorical or, with several labels to a row, binary for each label."""
    targets = ops.cast(targets, "float32")
    weighted = targets * config.class_weights.astype("float32")
    if not config.multilabel:
        return -ops.sum(weighted * ops.log_softmax(scores), axis=1)
    losses = weighted * ops.softplus(-scores) + (1 - targets) * ops.softplus(scores)
    return ops.sum(losses, axis=1)
