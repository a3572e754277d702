"""Trains a word-level LSTM classifier in Keras, and exports it to ONNX."""

import time
from collections import Counter
from collections.abc import Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from textmill.arrays import Floats, Rows
from textmill.data.batch import Batch
from textmill.features.vectors import read_vectors
from textmill.models.base import TextProblem
from textmill.neural.graph import Graph
from textmill.neural.runtime import Network
from textmill.neural.scorers import UNKNOWN, WordLstm, read_words, word_ids
from textmill.neural.training import cross_entropy, make_repeatable

_RESERVED = ("<padding>", UNKNOWN)
_WIDTH = 100  # of a word's vector, when no file gives them
_SORTED_BATCHES = 16  # batches are sorted by length in groups this large, to save padding
_SAMPLE = 100


def train(problem: TextProblem, params: dict[str, Any]) -> Iterator[tuple[float, WordLstm]]:
    """Yield the training loss and the model, after each epoch."""
    make_repeatable(problem)
    random = np.random.default_rng(problem.seed)
    texts = read_words(problem.texts)
    counts = Counter(word for words in texts for word in words)
    commonest = counts.most_common(params["vocabulary"] - len(_RESERVED))
    vocabulary = (*_RESERVED, *(word for word, _ in commonest))
    ids = {word: position for position, word in enumerate(vocabulary)}
    sequences = word_ids(texts, ids)

    table = _initial_embeddings(ids, params["vectors"], random)
    model = build(table, params["units"], problem.targets.shape[1])
    optimizer = keras.optimizers.RMSprop(params["learning_rate"], global_clipnorm=5.0)
    optimizer.build(model.trainable_variables)
    output = Output(params["activation"], problem.multilabel)

    def learn(padded: Any, targets: Any) -> Any:
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(cross_entropy(problem, targets, output(model(padded))))
        gradients = tape.gradient(loss, model.trainable_variables)
        optimizer.apply([tf.convert_to_tensor(gradient) for gradient in gradients])
        return loss

    signature = [tf.TensorSpec((None, None), dtype) for dtype in (tf.int32, tf.bool)]
    step = tf.function(learn, input_signature=signature, autograph=False)
    stop = problem.deadline - _seconds_to_validate(
        WordLstm(vocabulary, export(model, output)), problem
    )
    for _ in range(params["epochs"]):
        losses = []
        for rows in _batches(sequences, random):
            padded = keras.utils.pad_sequences([sequences[row] for row in rows], padding="post")
            losses.append(float(step(padded, problem.targets[rows])))
            if time.monotonic() >= stop:
                break
        yield float(np.mean(losses)), WordLstm(vocabulary, export(model, output))
        if time.monotonic() >= stop:
            return


def build(table: Floats, units: int, classes: int) -> Any:
    return keras.Sequential(
        [
            keras.Input((None,), dtype="int32"),
            keras.layers.Embedding(*table.shape, mask_zero=True, weights=table),
            keras.layers.LSTM(units),
            keras.layers.Dense(classes),
        ]
    )


class Output:
    """The output activation, as scores whose softmax is that activation divided by its sum.

    Categorical cross-entropy divides by that sum too. Tanh is moved onto (0, 1) first, where it is
    the sigmoid of twice its input. With several labels to a row, a score is a label's log-odds.
    """

    def __init__(self, activation: str, multilabel: bool) -> None:
        self._slope = np.float32(2 if activation == "tanh" else 1)
        self._squashes = activation != "softmax" and not multilabel

    def __call__(self, logits: Any) -> Any:
        scaled = logits * self._slope
        return keras.ops.log_sigmoid(scaled) if self._squashes else scaled

    def export(self, graph: Graph, logits: str) -> str:
        scaled = graph.add("Mul", logits, self._slope)
        if not self._squashes:
            return scaled
        return graph.add("Neg", graph.add("Softplus", graph.add("Neg", scaled)))


def export(model: Any, output: Output) -> Network:
    table, kernel, recurrent, bias, *dense = model.get_weights()

    def reorder(weights: Floats) -> Floats:
        entry, forget, cell, out = np.split(weights.T, 4)
        return np.concatenate([entry, out, forget, cell])[None]

    graph = Graph("lstm")
    words = graph.add("Gather", table, graph.add("Transpose", "input_ids"))
    biases = np.hstack([reorder(bias), np.zeros_like(bias)[None]])  # ONNX has a second set
    states = graph.add(
        "LSTM", words, reorder(kernel), reorder(recurrent), biases, hidden_size=len(recurrent)
    )
    last = graph.add("Gather", graph.add("Gather", states, np.int64(-1)), np.int64(0))
    return Network(graph.model(output.export(graph, graph.dense(last, *dense))).SerializeToString())


def _initial_embeddings(
    ids: dict[str, int], vectors: str | None, random: np.random.Generator
) -> Floats:
    """The file's vector for each word that has one, and small random numbers for the rest."""
    words, matrix = read_vectors(vectors) if vectors else ([], np.empty((0, _WIDTH)))
    table = random.uniform(-0.05, 0.05, (len(ids), matrix.shape[1])).astype(np.float32)
    for word, vector in zip(words, matrix, strict=True):
        if word in ids:
            table[ids[word]] = vector
    return table


def _batches(sequences: list[list[int]], random: np.random.Generator) -> list[Rows]:
    size = int(np.clip(len(sequences) // 100, 8, 64))  # smaller for few rows, to get more steps
    lengths = np.array([len(sequence) for sequence in sequences])
    order = random.permutation(len(sequences))
    batches: list[Rows] = []
    for group in np.split(order, range(size * _SORTED_BATCHES, len(order), size * _SORTED_BATCHES)):
        by_length = group[np.argsort(lengths[group], kind="stable")]
        batches += np.split(by_length, range(size, len(group), size))
    return [batches[index] for index in random.permutation(len(batches))]


def _seconds_to_validate(scorer: WordLstm, problem: TextProblem) -> float:
    scorer.scores(Batch([]))  # loads it
    started = time.monotonic()
    scorer.scores(Batch(problem.texts[:_SAMPLE]))
    return 1 + (time.monotonic() - started) * len(problem.validation_texts) / _SAMPLE
