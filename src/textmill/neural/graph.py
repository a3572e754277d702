"""A small builder of ONNX graphs."""

from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from textmill.arrays import Array

RUNTIME_DOMAIN = "com.microsoft"  # ONNX Runtime's own fused operators
_OPSET = 17
_IR_VERSION = 8


class Graph:
    """Nodes and constants under construction. Values are referred to by name."""

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def add(
        self, operator: str, *inputs: str | Array | np.generic, output: str = "", **attributes: Any
    ) -> str:
        """Apply an operator to values and arrays, and return the name of the result."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output = output or f"{self._prefix}/{operator}{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def dense(self, states: str, kernel: Array, bias: Array) -> str:
        return self.add("Add", self.add("MatMul", states, kernel), bias)

    def model(self, output: str) -> onnx.ModelProto:
        """The finished model, with the input `input_ids` and this output."""
        ids = helper.make_tensor_value_info("input_ids", onnx.TensorProto.INT64, ["rows", "tokens"])
        result = helper.make_tensor_value_info(output, onnx.TensorProto.FLOAT, None)
        return helper.make_model(
            helper.make_graph(self.nodes, self._prefix, [ids], [result], self.constants),
            opset_imports=[helper.make_opsetid("", _OPSET), helper.make_opsetid(RUNTIME_DOMAIN, 1)],
            ir_version=_IR_VERSION,
        )

    def _constant(self, value: Array | np.generic) -> str:
        name = f"{self._prefix}/constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name
