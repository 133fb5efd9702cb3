"""Turn the trunk's weights into an ONNX graph that computes in 8-bit integers."""

from typing import Any, NamedTuple

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from cytoloop_models import layout
from cytoloop_models.layout import INPUT_STEP, OUTPUT_STEPS, ZERO

# Seven bits: processors without VNNI add pairs of products in 16 bits, which eight overflow.
_WEIGHT_LIMIT = 63
_ACTIVATION_STEP = layout.ACTIVATION_RANGE / 255


class _Bytes(NamedTuple):
    """A tensor in the graph, whose real value is `(byte - zero) * step`."""

    name: str
    step: float
    zero: int = 0


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def add(self, operator: str, inputs: list[Any], output: str, **attributes: Any) -> None:
        names = [item if isinstance(item, str) else self._constant(item) for item in inputs]
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))

    def convolve(
        self, source: _Bytes, weight: np.ndarray, bias: np.ndarray, stride: int, target: _Bytes
    ) -> _Bytes:
        steps = np.maximum(np.abs(weight).max(axis=(1, 2, 3)), 1e-4) / _WEIGHT_LIMIT
        inputs = [
            source.name,
            *_scale(source),
            np.rint(weight / steps[:, None, None, None]).astype(np.int8),
            steps.astype(np.float32),
            np.zeros(len(steps), np.int8),
            *_scale(target),
            np.rint(bias / (steps * source.step)).astype(np.int32),
        ]
        padding = [weight.shape[-1] // 2] * 4
        self.add("QLinearConv", inputs, target.name, strides=[stride] * 2, pads=padding)
        return target

    def _constant(self, value: np.ndarray) -> str:
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name


def integer_graph(weights: dict[str, np.ndarray]) -> bytes:
    """From `patches` to `outputs`, both bytes with their channels last."""
    graph = _Graph()

    def run(layers: tuple[layout.Layer, ...], features: _Bytes) -> _Bytes:
        for layer in layers:  # saturating at bytes 0 and 255 is the ReLU6
            target = _Bytes(layer.name, _ACTIVATION_STEP)
            features = graph.convolve(features, *_folded(weights, layer), layer.stride, target)
        return features

    def join(own: _Bytes, below: _Bytes) -> _Bytes:
        enlarged, total = f"enlarged_{below.name}", _Bytes(f"sum_{own.name}", 2 * _ACTIVATION_STEP)
        twice = np.array([1, 1, 2, 2], np.float32)
        nearest = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        graph.add("Resize", [below.name, "", twice], enlarged, **nearest)
        terms = [enlarged, *_scale(below), own.name, *_scale(own), *_scale(total)]
        graph.add("QLinearAdd", terms, total.name, domain="com.microsoft")
        return total

    graph.add("Transpose", ["patches"], "planes", perm=[0, 3, 1, 2])
    fine = run(layout.FINE_DOWN, _Bytes("planes", INPUT_STEP, ZERO))
    coarse = run(layout.COARSE_DOWN, fine)
    coarse = run(layout.COARSE_UP, join(coarse, run(layout.DEEP, coarse)))
    fine = run(layout.FINE_UP, join(fine, coarse))
    expand = weights["expand.weight"], weights["expand.bias"]
    expanded = graph.convolve(fine, *expand, 1, _Bytes("expand", _ACTIVATION_STEP))
    graph.convolve(expanded, *_output_layer(weights), 1, _Bytes("maps", 1.0, ZERO))
    graph.add("Transpose", ["maps"], "outputs", perm=[0, 2, 3, 1])

    def port(name: str, channels: int) -> Any:
        return helper.make_tensor_value_info(name, TensorProto.UINT8, [None, None, None, channels])

    ports = [port("patches", layout.PATCH**2)], [port("outputs", layout.OUTPUT.outputs)]
    model = helper.make_model(
        helper.make_graph(graph.nodes, "trunk", *ports, graph.constants),
        opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)],
        ir_version=8,
    )
    return model.SerializeToString()


def _scale(tensor: _Bytes) -> tuple[np.float32, np.uint8]:
    return np.float32(tensor.step), np.uint8(tensor.zero)


def _folded(weights: dict[str, np.ndarray], layer: layout.Layer) -> tuple[np.ndarray, np.ndarray]:
    """A layer's weight and bias with its batch norm worked in."""
    gain, shift, mean, variance = (
        weights[f"norms.{layer.name}.{part}"]
        for part in ("weight", "bias", "running_mean", "running_var")
    )
    gain = gain / np.sqrt(variance + layout.NORM_EPSILON)
    weight = weights[f"convolutions.{layer.name}.weight"]
    return weight * gain[:, None, None, None], shift - mean * gain


def _output_layer(weights: dict[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The last layer in units of each channel's step, ordered by grid point and then channel."""
    order = np.arange(layout.OUTPUT.outputs).reshape(layout.CHANNELS, -1).T.ravel()
    steps = np.resize(OUTPUT_STEPS, len(order))
    weight, bias = weights["output.weight"][order], weights["output.bias"][order]
    return weight / steps[:, None, None, None], bias / steps
