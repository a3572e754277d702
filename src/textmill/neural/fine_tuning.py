"""Trains a pretrained encoder on a job's labels, in the time that there is."""

import math
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from textmill.arrays import Floats, Indicators, Rows
from textmill.data.batch import Batch
from textmill.neural.bert import Bert
from textmill.neural.checkpoint import Checkpoint
from textmill.neural.config import Progress, TrainingConfig
from textmill.neural.encoder import Encoder
from textmill.neural.packing import batch_shape, pack
from textmill.neural.scorers import FineTuned
from textmill.neural.training import cross_entropy, make_repeatable
from textmill.neural.windows import token_windows

_WARM_UP = 0.08  # of the training, over which the learning rate rises; it then falls to zero
_HEAD_GAIN = 4.0  # the new layer learns this much faster than the pretrained ones
_PROBE_ROWS_A_CLASS = 40
_PROBE_SHARE = 0.1  # of the time, at most
_PROBE_PENALTY = 20.0
_CHUNK = 128


def train(
    config: TrainingConfig, checkpoint: Checkpoint, learning_rate: float | None, epochs: int | None
) -> Iterator[tuple[float, FineTuned]]:
    """The training loss and the model, after each epoch and when the time is up."""
    make_repeatable(config)
    random = np.random.default_rng(config.seed)
    if _has_bfloat16() and not tf.config.list_physical_devices("GPU"):
        keras.config.set_dtype_policy("mixed_bfloat16")
    model = Classifier(checkpoint, config.targets.shape[1])
    sample = random.permutation(len(config.texts))[
        : _PROBE_ROWS_A_CLASS * config.targets.shape[1] + 2 * _CHUNK
    ]
    vectors, closing_seconds = _frozen_vectors(model, config, sample)
    model.start_head(config, vectors, config.targets[sample[: len(vectors)]])

    windows = token_windows(model.tokenizer, config.texts)
    shape = batch_shape([len(text[0]) for text in windows], 32 if len(windows) > 2000 else 16)
    chances = _chances(config.targets)
    # A model that is wider than MiniLM needs fewer epochs, and smaller steps.
    narrowness = 384 / len(model.centre)
    epochs = epochs or math.ceil(narrowness * _enough_epochs(config.targets))
    turns = [
        random.permutation(np.flatnonzero(random.random(len(chances)) < chances))
        for _ in range(epochs)
    ]
    progress = Progress(sum(map(len, turns)), config.deadline - closing_seconds)
    peak = learning_rate or 1e-4 * narrowness**1.5
    step = _make_step(model, config, shape)

    for rows in turns:
        losses = []
        # A long text shows another of its windows each time.
        shown = ((row, windows[row][random.integers(len(windows[row]))]) for row in rows)
        for batch in pack(shown, shape):
            share = progress.share
            rate = peak * min(0.05 + share / _WARM_UP, (1 - share) / (1 - _WARM_UP), 1)
            embedded = model.bert.embed(batch.ids, batch.positions)
            weights = (1 / chances[batch.rows]).astype(np.float32)
            losses.append(
                float(step(embedded, batch.segments, config.targets[batch.rows], weights, rate))
            )
            progress.advance(len(batch.rows))
            if progress.share == 1:
                break
        yield float(np.mean(losses)), model.export()
        if time.monotonic() + closing_seconds > progress.deadline:
            return  # no time to validate both this model and another


class Classifier(keras.layers.Layer):  # type: ignore[misc]
    """The encoder, the mean of a text's tokens at unit length, and a linear layer."""

    def __init__(self, checkpoint: Checkpoint, classes: int) -> None:
        super().__init__(dtype="float32")
        self.checkpoint = checkpoint
        self.tokenizer = checkpoint.tokenizer()
        self.bert = Bert(checkpoint)
        self.head = keras.layers.Dense(classes, kernel_initializer="zeros", dtype="float32")
        self.head.build(self.bert.token_table.shape[1:])
        self.centre = np.zeros(self.bert.token_table.shape[1], np.float32)
        self.gain = _HEAD_GAIN
        self.built = True

    def start_head(self, config: TrainingConfig, vectors: Floats, targets: Indicators) -> None:
        """Fit the head to the frozen encoder, so that the first steps already refine a classifier.

        Its input is standardised, since some encoders put all texts in a narrow cone.
        """
        self.centre = vectors.mean(axis=0)
        self.gain = _HEAD_GAIN / max(float((vectors - self.centre).std()), 0.01)
        positives = (config.targets.sum(axis=0) + 1) * config.class_weights
        negatives = (~config.targets).sum(axis=0) + 1 if config.multilabel else positives.mean()
        self.head.bias.assign(np.log(positives / negatives))
        optimizer = keras.optimizers.Adam(0.002)
        optimizer.build([self.head.kernel])

        def descend() -> None:
            with tf.GradientTape() as tape:
                losses = cross_entropy(config, targets, self._scores(vectors))
                penalty = _PROBE_PENALTY * tf.reduce_sum((_HEAD_GAIN * self.head.kernel) ** 2)
                loss = tf.reduce_sum(losses) + penalty
            optimizer.apply([tape.gradient(loss, self.head.kernel)])

        step = tf.function(descend, autograph=False)
        for _ in range(100):
            step()

    def call(self, embedded: Any, segments: Any) -> Any:
        states = tf.cast(self.bert(embedded, segments), tf.float32)
        membership = tf.one_hot(tf.reshape(segments, [-1]), tf.reduce_max(segments) + 1)
        sums = tf.matmul(membership, states, transpose_a=True)
        return self._scores(tf.math.l2_normalize(sums, axis=1))

    def _scores(self, vectors: Any) -> Any:
        return self.head((vectors - self.centre) * self.gain)

    def export(self) -> FineTuned:
        name, revision = self.checkpoint.name, self.checkpoint.revision
        encoder = Encoder(name, revision, self.bert.export(), self.tokenizer, "mean")
        kernel, bias = self.head.get_weights()
        weights = kernel * self.gain
        return FineTuned(encoder, weights, bias - self.centre @ weights)


def _frozen_vectors(model: Classifier, config: TrainingConfig, rows: Rows) -> tuple[Floats, float]:
    """Vectors for as many rows as time allows, and the seconds to export and validate a model."""
    started = time.monotonic()
    encoder = model.export().encoder
    encoder.transform(Batch([]))  # loads it
    loaded = time.monotonic()
    chunks = []
    for start in range(0, len(rows), _CHUNK):
        chunks.append(encoder.transform(Batch(config.texts)[rows[start : start + _CHUNK]]))
        if time.monotonic() - loaded > _PROBE_SHARE * (config.deadline - loaded):
            break
    vectors = np.concatenate(chunks)
    validating = (time.monotonic() - loaded) * config.validation_rows / len(vectors)
    return vectors, 1 + 1.25 * (loaded - started + validating)


def _make_step(model: Classifier, config: TrainingConfig, shape: tuple[int, int]) -> Any:
    """A function that learns from one packed batch at a given rate, and returns its loss."""
    optimizer = keras.optimizers.Adam(beta_2=0.98, epsilon=1e-6, global_clipnorm=1.0)
    optimizer.build(model.trainable_variables)
    update = tf.function(optimizer.apply, jit_compile=True, autograph=False)

    def learn(embedded: Any, segments: Any, targets: Any, weights: Any, rate: Any) -> Any:
        optimizer.learning_rate = rate
        with tf.GradientTape() as tape:
            losses = cross_entropy(config, targets, model(embedded, segments))
            loss = tf.reduce_sum(losses * weights) / tf.reduce_sum(weights)
        update(tape.gradient(loss, model.trainable_variables))
        return loss

    signature = [
        tf.TensorSpec((*shape, len(model.centre))),
        tf.TensorSpec(shape, tf.int32),
        tf.TensorSpec((None, config.targets.shape[1]), tf.bool),
        tf.TensorSpec((None,)),
        tf.TensorSpec(()),
    ]
    return tf.function(learn, input_signature=signature, autograph=False)


def _chances(targets: Indicators) -> Floats:
    """Each row's chance of a place in an epoch.

    Where most rows are of one kind they teach little, so only some are shown, at a greater weight.
    """
    _, kinds, counts = np.unique(targets, axis=0, return_inverse=True, return_counts=True)
    wanted = max(3 * (len(targets) - counts.max()), 2000)
    return np.minimum(1.0, wanted / counts[kinds])


def _enough_epochs(targets: Indicators) -> int:
    """About 13 for thirty examples a class, 5 for five hundred, and 3 for thousands."""
    typical = np.exp(np.log(np.maximum(targets.sum(axis=0), 1)).mean())
    return int(np.clip(round(40 / typical ** (1 / 3)), 3, 15))


def _has_bfloat16() -> bool:
    """Whether the processor multiplies it natively. Emulated, it is slower than float32."""
    description = Path("/proc/cpuinfo")
    return description.exists() and "avx512_bf16" in description.read_text()
