"""Builds the ONNX graph of a transformer from its published weights, without torch."""

from collections.abc import Callable
from typing import Any

import numpy as np

OPSET_VERSION, IR_VERSION = 20, 10
RUNTIME_DOMAIN = "com.microsoft"
FLOAT_TYPE = 1  # `TensorProto.FLOAT`
INPUT_NAME, OUTPUT_NAME = "inputs", "embedding"

type GetWeight = Callable[[str], np.ndarray]
type Value = str | np.ndarray
"""The name of a tensor in the graph, or a constant."""


class GraphBuilder:
    """Collects the nodes of a graph with one input. A `layer` is a prefix of weight names.

    Args:
        get_weight: Returns the float32 array of a name.
    """

    def __init__(self, get_weight: GetWeight) -> None:
        self.get_weight = get_weight
        self._nodes: list[Any] = []
        self._constants: dict[str, np.ndarray] = {}

    def add_node(self, operator: str, *inputs: Value, **attributes: Any) -> str:
        from onnx.helper import make_node

        output = f"value{len(self._nodes)}"
        names = [item if isinstance(item, str) else self._add_constant(item) for item in inputs]
        self._nodes.append(make_node(operator, names, [output], **attributes))
        return output

    def reshape(self, value: str, *shape: int) -> str:
        return self.add_node("Reshape", value, np.array(shape, np.int64))

    def apply_linear(self, value: str, layer: str, has_bias: bool = True) -> str:
        """Store the matrix as float16, which halves the graph. The runtime converts it once."""
        stored = self.get_weight(f"{layer}.weight").T.astype(np.float16)
        product = self.add_node("MatMul", value, self.add_node("Cast", stored, to=FLOAT_TYPE))
        return (
            self.add_node("Add", product, self.get_weight(f"{layer}.bias")) if has_bias else product
        )

    def apply_layer_norm(self, value: str, layer: str, epsilon: float = 1e-5) -> str:
        scale, bias = self.get_weight(f"{layer}.weight"), self.get_weight(f"{layer}.bias")
        return self.add_node("LayerNormalization", value, scale, bias, epsilon=epsilon)

    def apply_convolution(self, value: str, layer: str, **attributes: Any) -> str:
        weight, bias = self.get_weight(f"{layer}.weight"), self.get_weight(f"{layer}.bias")
        return self.add_node("Conv", value, weight, bias, **attributes)

    def apply_mlp(self, value: str, first: str, second: str, activation: str = "Gelu") -> str:
        return self.apply_linear(self.add_node(activation, self.apply_linear(value, first)), second)

    def apply_attention(
        self, value: str, layers: list[str], head_count: int, logit_bias: Value = ""
    ) -> str:
        """Attend within each sequence of (sequences, tokens, channels).

        Args:
            layers: The projections of the query, the key, the value and the output.
            logit_bias: (sequences or 1, heads, tokens, tokens).
        """
        inputs = (
            self.apply_linear(value, layers[0]),
            self.apply_linear(value, layers[1], has_bias=False),  # the softmax cancels it
            self.apply_linear(value, layers[2]),
            *("", "", logit_bias),
        )
        options = {"domain": RUNTIME_DOMAIN, "num_heads": head_count}
        return self.apply_linear(self.add_node("MultiHeadAttention", *inputs, **options), layers[3])

    def serialize(self, output: str) -> bytes:
        from onnx import helper, numpy_helper

        graph = helper.make_graph(
            [*self._nodes, helper.make_node("Identity", [output], [OUTPUT_NAME])],
            "encoder",
            [helper.make_tensor_value_info(INPUT_NAME, FLOAT_TYPE, None)],
            [helper.make_tensor_value_info(OUTPUT_NAME, FLOAT_TYPE, None)],
            [numpy_helper.from_array(array, name) for name, array in self._constants.items()],
        )
        opsets = [helper.make_opsetid("", OPSET_VERSION), helper.make_opsetid(RUNTIME_DOMAIN, 1)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)
        return model.SerializeToString()

    def _add_constant(self, array: np.ndarray) -> str:
        name = f"constant{len(self._constants)}"
        self._constants[name] = array
        return name
