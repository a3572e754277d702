"""Fine-tunes a pretrained encoder on a job's labels, before a deadline."""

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
from textmill.models.base import TextProblem
from textmill.neural.bert import Bert
from textmill.neural.checkpoint import Checkpoint
from textmill.neural.encoder import Encoder
from textmill.neural.packing import batch_shape, pack
from textmill.neural.progress import Progress
from textmill.neural.scorers import FineTuned
from textmill.neural.training import cross_entropy, make_repeatable
from textmill.neural.windows import token_windows

_WARM_UP = 0.08  # of the training, over which the learning rate rises; it then falls to zero
_HEAD_GAIN = 4.0  # the new layer learns this much faster than the pretrained ones
# A linear probe on the frozen encoder gives the head its first weights.
_PROBE_ROWS_A_CLASS = 40
_PROBE_SHARE = 0.1  # of the time, at most
_PROBE_PENALTY = 20.0
_CHUNK = 128


def train(problem: TextProblem, params: dict[str, Any]) -> Iterator[tuple[float, FineTuned]]:
    """Yield the training loss and the model, after each epoch and when the time is up."""
    make_repeatable(problem)
    random = np.random.default_rng(problem.seed)
    if _has_bfloat16() and not tf.config.list_physical_devices("GPU"):
        keras.config.set_dtype_policy("mixed_bfloat16")
    model = Classifier(params["checkpoint"], problem.targets.shape[1])
    sample = random.permutation(len(problem.texts))[
        : _PROBE_ROWS_A_CLASS * problem.targets.shape[1] + 2 * _CHUNK
    ]
    vectors, validation_seconds = _frozen_vectors(model, problem, sample)
    model.initialise_head(problem, vectors, problem.targets[sample[: len(vectors)]])

    windows = token_windows(model.tokenizer, problem.texts)
    shape = batch_shape([len(text[0]) for text in windows], 32 if len(windows) > 2000 else 16)
    rates = _sampling_rates(problem.targets)
    # A model that is wider than MiniLM needs fewer epochs, and smaller steps.
    width_ratio = 384 / len(model.centre)
    epochs = params["epochs"] or math.ceil(width_ratio * _enough_epochs(problem.targets))
    rows_by_epoch = [
        random.permutation(np.flatnonzero(random.random(len(rates)) < rates)) for _ in range(epochs)
    ]
    progress = Progress(sum(map(len, rows_by_epoch)), problem.deadline - validation_seconds)
    peak = params["learning_rate"] or 1e-4 * width_ratio**1.5
    step = _make_step(model, problem, shape)

    for rows in rows_by_epoch:
        losses = []
        # Each epoch uses one window of a long text, drawn at random.
        shown = ((row, windows[row][random.integers(len(windows[row]))]) for row in rows)
        for batch in pack(shown, shape):
            share = progress.share
            rate = peak * min(0.05 + share / _WARM_UP, (1 - share) / (1 - _WARM_UP), 1)
            embedded = model.bert.embed(batch.ids, batch.positions)
            weights = (1 / rates[batch.rows]).astype(np.float32)
            losses.append(
                float(step(embedded, batch.segments, problem.targets[batch.rows], weights, rate))
            )
            progress.advance(len(batch.rows))
            if progress.share == 1:
                break
        yield float(np.mean(losses)), model.export()
        if time.monotonic() + validation_seconds > progress.deadline:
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

    def initialise_head(self, problem: TextProblem, vectors: Floats, targets: Indicators) -> None:
        """Fit the head to the frozen encoder, so that the first steps already refine a classifier.

        Its input is standardised, since some encoders give all texts nearly the same vector.
        """
        self.centre = vectors.mean(axis=0)
        self.gain = _HEAD_GAIN / max(float((vectors - self.centre).std()), 0.01)
        positives = (problem.targets.sum(axis=0) + 1) * problem.class_weights
        negatives = (~problem.targets).sum(axis=0) + 1 if problem.multilabel else positives.mean()
        self.head.bias.assign(np.log(positives / negatives))
        optimizer = keras.optimizers.Adam(0.002)
        optimizer.build([self.head.kernel])

        def descend() -> None:
            with tf.GradientTape() as tape:
                losses = cross_entropy(problem, targets, self._scores(vectors))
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


def _frozen_vectors(model: Classifier, problem: TextProblem, rows: Rows) -> tuple[Floats, float]:
    """Vectors for as many rows as time allows, and the time to export and validate a model."""
    started = time.monotonic()
    encoder = model.export().encoder
    encoder.transform(Batch([]))  # loads it
    loaded = time.monotonic()
    chunks = []
    for start in range(0, len(rows), _CHUNK):
        chunks.append(encoder.transform(Batch(problem.texts)[rows[start : start + _CHUNK]]))
        if time.monotonic() - loaded > _PROBE_SHARE * (problem.deadline - loaded):
            break
    vectors = np.concatenate(chunks)
    validating = (time.monotonic() - loaded) * len(problem.validation_texts) / len(vectors)
    return vectors, 1 + 1.25 * (loaded - started + validating)


def _make_step(model: Classifier, problem: TextProblem, shape: tuple[int, int]) -> Any:
    """A function that learns from one packed batch at a given rate, and returns its loss."""
    optimizer = keras.optimizers.Adam(beta_2=0.98, epsilon=1e-6, global_clipnorm=1.0)
    optimizer.build(model.trainable_variables)
    update = tf.function(optimizer.apply, jit_compile=True, autograph=False)

    def learn(embedded: Any, segments: Any, targets: Any, weights: Any, rate: Any) -> Any:
        optimizer.learning_rate = rate
        with tf.GradientTape() as tape:
            losses = cross_entropy(problem, targets, model(embedded, segments))
            loss = tf.reduce_sum(losses * weights) / tf.reduce_sum(weights)
        update(tape.gradient(loss, model.trainable_variables))
        return loss

    signature = [
        tf.TensorSpec((*shape, len(model.centre))),
        tf.TensorSpec(shape, tf.int32),
        tf.TensorSpec((None, problem.targets.shape[1]), tf.bool),
        tf.TensorSpec((None,)),
        tf.TensorSpec(()),
    ]
    return tf.function(learn, input_signature=signature, autograph=False)


def _sampling_rates(targets: Indicators) -> Floats:
    """Each row's chance of being used in an epoch.

    A very common class is undersampled, and its rows are given more weight to make up for it.
    """
    _, kinds, counts = np.unique(targets, axis=0, return_inverse=True, return_counts=True)
    wanted = max(3 * (len(targets) - counts.max()), 2000)
    return np.minimum(1.0, wanted / counts[kinds])


def _enough_epochs(targets: Indicators) -> int:
    """The default epochs: about 13 for 30 rows a class, 5 for 500, and 3 for thousands."""
    typical = np.exp(np.log(np.maximum(targets.sum(axis=0), 1)).mean())
    return int(np.clip(round(40 / typical ** (1 / 3)), 3, 15))


def _has_bfloat16() -> bool:
    """Whether the processor has bfloat16 instructions. Emulating them is slower than float32."""
    description = Path("/proc/cpuinfo")
    return description.exists() and "avx512_bf16" in description.read_text()
