"""Rewrites a float transformer to compute in 8 bits: a quarter of the size, and twice as fast.

The usual dynamic quantisation takes one scale for a whole batch, so that a text's vector depends
on the rest of its batch. Here each token has a scale of its own.
"""

import copy

import numpy as np
import onnx
from onnx import helper, numpy_helper

from textmill.arrays import Array, Floats
from textmill.neural.graph import RUNTIME_DOMAIN, Graph
from textmill.neural.runtime import Network

_TOKEN_TABLE_ROWS = 2_000  # more than any table of positions
_WEIGHT_LEVELS = 63  # with all 8 bits, sums overflow on processors that have AVX2 but no VNNI
_STEP = np.float32(1 / 127)
_ZERO = np.uint8(128)
_TINY = np.float32(1e-12)
_AXES_AS_INPUT = 18  # the opset from which ReduceMax takes its axes as an input


def quantise(model: onnx.ModelProto) -> Network:
    """The model with its dense layers and token table in integers."""
    matrices = {
        tensor.name: numpy_helper.to_array(tensor)
        for tensor in model.graph.initializer
        if len(tensor.dims) == 2
        and min(tensor.dims) > 1
        and tensor.data_type == onnx.TensorProto.FLOAT
    }
    opsets = {opset.domain: opset.version for opset in model.opset_import}
    graph = Graph("int8")
    quantised: dict[str, tuple[str, str]] = {}  # query, key and value share their input
    for node in model.graph.node:
        match node.op_type, list(node.input):
            case "MatMul", [states, weights] if weights in matrices:
                if states not in quantised:
                    quantised[states] = _quantise_tokens(graph, states, opsets[""])
                _multiply(graph, *quantised[states], matrices[weights], node.output[0])
            case "Gather", [table, ids] if len(matrices.get(table, ())) > _TOKEN_TABLE_ROWS:
                TokenTable(matrices[table]).look_up(graph, ids, node.output[0])
            case _:
                graph.nodes.append(copy.copy(node))

    used = {name for node in graph.nodes for name in node.input}
    kept = [tensor for tensor in model.graph.initializer if tensor.name in used]
    rewritten = helper.make_graph(
        graph.nodes, "int8", model.graph.input, model.graph.output[:1], kept + graph.constants
    )
    imports = [helper.make_opsetid(*opset) for opset in (opsets | {RUNTIME_DOMAIN: 1}).items()]
    result = helper.make_model(rewritten, opset_imports=imports, ir_version=model.ir_version)
    return Network(result.SerializeToString())


def _quantise_tokens(graph: Graph, states: str, opset: int) -> tuple[str, str]:
    """Add nodes that give the states in 8 bits, and each token's scale."""
    magnitudes = graph.add("Abs", states)
    if opset >= _AXES_AS_INPUT:
        peaks = graph.add("ReduceMax", magnitudes, np.array([-1], dtype=np.int64))
    else:
        peaks = graph.add("ReduceMax", magnitudes, axes=[-1])
    scaled = graph.add("Mul", states, graph.add("Reciprocal", graph.add("Add", peaks, _TINY)))
    return graph.add("QuantizeLinear", scaled, _STEP, _ZERO), peaks


def _multiply(graph: Graph, states: str, peaks: str, weights: Floats, output: str) -> None:
    integers, steps = _round(weights, _WEIGHT_LEVELS, axis=0)
    product = graph.add(
        "MatMulIntegerToFloat", states, integers, _STEP, steps[0], _ZERO, domain=RUNTIME_DOMAIN
    )
    graph.add("Mul", product, peaks, output=output)


class TokenTable:
    """A token embedding table in 8 bits."""

    def __init__(self, table: Floats) -> None:
        self._integers, self._steps = _round(table, 127, axis=1)

    def look_up(self, graph: Graph, ids: str, output: str = "") -> str:
        integers = graph.add("Gather", self._integers, ids)
        rows = graph.add("Cast", integers, to=onnx.TensorProto.FLOAT)
        return graph.add("Mul", rows, graph.add("Gather", self._steps, ids), output=output)


def _round(matrix: Floats, levels: int, axis: int) -> tuple[Array, Floats]:
    steps = np.abs(matrix).max(axis=axis, keepdims=True) / levels + _TINY
    return np.rint(matrix / steps).astype(np.int8), steps
