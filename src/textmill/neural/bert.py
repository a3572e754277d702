"""BERT, RoBERTa and MPNet in Keras: loaded from safetensors, and written out as ONNX."""

from collections.abc import Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import ops
from safetensors import SafetensorError
from safetensors.numpy import load_file

from textmill.arrays import Array, Floats
from textmill.neural.checkpoint import Checkpoint
from textmill.neural.graph import RUNTIME_DOMAIN, Graph
from textmill.neural.quantise import TokenTable, quantise
from textmill.neural.runtime import Network
from textmill.neural.windows import WINDOW_TOKENS

_MODEL_TYPES = ("bert", "roberta", "xlm-roberta", "camembert", "mpnet")
# Older spellings of weights' names, and MPNet's, with BERT's present ones.
_SPELLINGS = {
    ".gamma": ".weight",
    ".beta": ".bias",
    "attention.attn.q.": "attention.self.query.",
    "attention.attn.k.": "attention.self.key.",
    "attention.attn.v.": "attention.self.value.",
    "attention.attn.o.": "attention.output.dense.",
    "attention.LayerNorm.": "attention.output.LayerNorm.",
}
_MASKED = -1e4

Weights = dict[str, Floats]

# XLA fuses GELU's many steps. Used on the whole network, it is slower than oneDNN.
_gelu = tf.function(lambda x: ops.gelu(x, approximate=False), jit_compile=True, autograph=False)


class Bert(keras.layers.Layer):  # type: ignore[misc]
    """A transformer encoder whose token and position tables stay frozen, outside Keras.

    They are most of the weights, so the optimiser would otherwise spend most of its time on them.
    """

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__()
        config = _supported_config(checkpoint)
        try:
            weights = _read_weights(checkpoint)
            self.token_table = weights["embeddings.word_embeddings.weight"]
            first = 0 if config["model_type"] == "bert" else config["pad_token_id"] + 1
            self.position_table = weights["embeddings.position_embeddings.weight"][first:]
            self.attention_bias: Floats | None = None
            if config["model_type"] == "mpnet":
                self.attention_bias = _relative_bias(
                    weights["encoder.relative_attention_bias.weight"]
                )
            else:
                token_type = weights["embeddings.token_type_embeddings.weight"][0]
                self.position_table = self.position_table + token_type
            self.norm = _norm(weights, "embeddings", config)
            self.blocks = [
                TransformerLayer(weights, f"encoder.layer.{index}", config)
                for index in range(config["num_hidden_layers"])
            ]
        except (SafetensorError, KeyError, ValueError) as error:
            raise checkpoint.unusable(f"has weights that cannot be read ({error!r})") from error
        self._saved_table = TokenTable(self.token_table)  # once, though each epoch is exported
        self.built = True

    def embed(self, ids: Array, positions: Array) -> Floats:
        embedded: Floats = self.token_table[ids] + self.position_table[positions]
        return embedded

    def call(self, embedded: Any, segments: Any) -> Any:
        """Each token's state (tokens x width). A token attends only within its own text."""
        apart = ops.not_equal(segments[:, None, :, None], segments[:, None, None, :])
        mask = ops.cast(apart, self.compute_dtype) * _MASKED
        if self.attention_bias is not None:
            mask += self.attention_bias[..., : segments.shape[1], : segments.shape[1]]
        # As one matrix: the gradient of a dense layer over three axes is far slower.
        states = self.norm(ops.reshape(embedded, (-1, embedded.shape[-1])))
        for block in self.blocks:
            states = block(states, mask)
        return states

    def export(self) -> Network:
        """The encoder as an 8-bit ONNX model, which takes one text in each row."""
        graph = Graph("bert")
        length = graph.add("Shape", "input_ids", start=1)
        positions = graph.add("Slice", self.position_table, np.zeros(1, np.int64), length)
        embedded = graph.add("Add", self._saved_table.look_up(graph, "input_ids"), positions)
        states = _export_norm(graph, self.norm, embedded)
        bias = ""
        if self.attention_bias is not None:
            ends, axes = graph.add("Concat", length, length, axis=0), np.array([2, 3], np.int64)
            bias = graph.add("Slice", self.attention_bias, np.zeros(2, np.int64), ends, axes)
        for block in self.blocks:
            states = block.export(graph, states, bias)
        return quantise(graph.model(states))


class TransformerLayer(keras.layers.Layer):  # type: ignore[misc]
    def __init__(self, weights: Weights, name: str, config: dict[str, Any]) -> None:
        super().__init__()
        self.heads = config["num_attention_heads"]
        self.projections = [
            _dense(weights, f"{name}.attention.self.{role}") for role in ("query", "key", "value")
        ]
        self.merge = _dense(weights, f"{name}.attention.output.dense")
        self.attention_norm = _norm(weights, f"{name}.attention.output", config)
        self.widen = _dense(weights, f"{name}.intermediate.dense")
        self.narrow = _dense(weights, f"{name}.output.dense")
        self.output_norm = _norm(weights, f"{name}.output", config)
        self.built = True

    def call(self, states: Any, attention_mask: Any) -> Any:
        (rows, _, _, tokens), width = attention_mask.shape, states.shape[-1]
        query, key, value = (
            ops.transpose(
                ops.reshape(project(states), (rows, tokens, self.heads, -1)), (0, 2, 1, 3)
            )
            for project in self.projections
        )
        affinity = tf.matmul(query * (width // self.heads) ** -0.5, key, transpose_b=True)
        attended = tf.matmul(tf.nn.softmax(affinity + attention_mask), value)
        attended = ops.reshape(ops.transpose(attended, (0, 2, 1, 3)), (-1, width))
        states = self.attention_norm(states + self.merge(attended))
        return self.output_norm(states + self.narrow(_gelu(self.widen(states))))

    def export(self, graph: Graph, states: str, attention_bias: str) -> str:
        projected = [graph.dense(states, *layer.get_weights()) for layer in self.projections]
        optional = ("", "", attention_bias) if attention_bias else ()  # it is the sixth input
        attended = graph.add(
            "MultiHeadAttention", *projected, *optional, num_heads=self.heads, domain=RUNTIME_DOMAIN
        )
        merged = graph.add("Add", states, graph.dense(attended, *self.merge.get_weights()))
        states = _export_norm(graph, self.attention_norm, merged)
        hidden = graph.add(
            "Gelu", graph.dense(states, *self.widen.get_weights()), domain=RUNTIME_DOMAIN
        )
        output = graph.add("Add", states, graph.dense(hidden, *self.narrow.get_weights()))
        return _export_norm(graph, self.output_norm, output)


def convert(checkpoint: Checkpoint) -> Iterator[Network]:
    """Yield the checkpoint as an ONNX model. It is a generator, as `run_in_child` needs."""
    yield Bert(checkpoint).export()


def _supported_config(checkpoint: Checkpoint) -> dict[str, Any]:
    config = checkpoint.config()
    model_type, activation = config.get("model_type"), config.get("hidden_act")
    absolute = config.get("position_embedding_type", "absolute") == "absolute"
    if model_type not in _MODEL_TYPES or activation != "gelu" or not absolute:
        raise checkpoint.unusable(
            f"is a {model_type!r}, and only a standard {', '.join(_MODEL_TYPES)} model can be "
            "converted or fine-tuned"
        )
    return config


def _read_weights(checkpoint: Checkpoint) -> Weights:
    """The checkpoint's weights by name, with other spellings and task prefixes undone."""
    assert checkpoint.weights
    weights = {}
    for name, values in load_file(checkpoint.weights).items():
        modern = name.removeprefix("bert.").removeprefix("roberta.").removeprefix("mpnet.")
        for spelling, present in _SPELLINGS.items():
            modern = modern.replace(spelling, present)
        weights[modern] = values.astype(np.float32, copy=False)
    return weights


def _relative_bias(table: Floats) -> Floats:
    """What MPNet adds to attention for each pair of positions: 1 x heads x tokens x tokens.

    The table has 16 rows for each direction. Distances up to 7 have one each, and those up to 128
    share the other 8 on a log scale.
    """
    ahead = np.arange(WINDOW_TOKENS) - np.arange(WINDOW_TOKENS)[:, None]
    distance = np.abs(ahead)
    shared = 8 + (2 * np.log2(np.maximum(distance, 8) / 8)).astype(int)
    rows = np.where(distance < 8, distance, np.minimum(shared, 15)) + 16 * (ahead > 0)
    return np.ascontiguousarray(table[rows].transpose(2, 0, 1)[None])


def _dense(weights: Weights, name: str) -> Any:
    kernel = weights[f"{name}.weight"].T
    layer = keras.layers.Dense(kernel.shape[1], kernel_initializer="zeros")
    layer.build(kernel.shape[:1])
    layer.set_weights([kernel, weights[f"{name}.bias"]])
    return layer


def _norm(weights: Weights, name: str, config: dict[str, Any]) -> Any:
    layer = keras.layers.LayerNormalization(epsilon=config["layer_norm_eps"])
    layer.build((None, config["hidden_size"]))
    layer.set_weights([weights[f"{name}.LayerNorm.weight"], weights[f"{name}.LayerNorm.bias"]])
    return layer


def _export_norm(graph: Graph, layer: Any, states: str) -> str:
    return graph.add("LayerNormalization", states, *layer.get_weights(), epsilon=layer.epsilon)
