"""A Network as a .tflite file: in float, to calibrate it, and quantised."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from dse.convert.kinds import KEEP_SCALE, KINDS, WEIGHT_AXIS
from dse.convert.network import (
    ACTIVATIONS,
    REAL,
    UNBOUNDED,
    Array,
    Layer,
    Network,
    Quantization,
    Range,
    Tensor,
    along,
    intersect,
)
from dse.tflite import writer as tflite_writer
from dse.tflite.writer import Writer

DESCRIPTION = "Written by dse convert"
_HALF_INT32 = 1 << 30


@dataclass(frozen=True)
class ModelFile:
    data: bytes
    indices: Mapping[Tensor, int]
    operators: Mapping[Tensor, int]
    """The position of the operator that writes each tensor."""


class _File(Writer):
    """Stores a constant once, however many layers or steps read it."""

    def __init__(self, network: Network, description: str = "") -> None:
        super().__init__(description)
        self.network = network
        self.indices: dict[Tensor, int] = {}
        self._positions: dict[Tensor, int] = {}
        self._stored: dict[tuple[Any, ...], int] = {}

    def shared(
        self, name: str, values: Array, quantization: tflite_writer.Quantization | None = None
    ) -> int:
        scale = quantization and np.asarray(quantization.scale).tobytes()
        zero_point = quantization and quantization.zero_point
        key = values.tobytes(), values.shape, values.dtype, scale, zero_point
        if key not in self._stored:
            self._stored[key] = self.constant(name, values, quantization)
        return self._stored[key]

    def declare(self, tensor: Tensor, quantization: Quantization | None = None) -> int:
        if quantization:
            return self.tensor(tensor.name, tensor.shape, quantization.dtype, _stored(quantization))
        dtype = "float32" if tensor.dtype == REAL else tensor.dtype
        return self.tensor(tensor.name, tensor.shape, dtype)

    def add(self, kind: str, layer: Layer, inputs: list[int], output: int, **more: Any) -> None:
        if kind == "TRANSPOSE_CONV":
            shape = self.shared("output_shape", np.array(layer.output.shape, np.int32))
            inputs = [shape, inputs[1], inputs[0], inputs[2]]
        options: dict[str, Any] = {**layer.options, **KINDS[kind].options, **more}
        self.operator(kind, inputs, [output], **options)

    def add_unquantized(self, layer: Layer, limits: Range) -> int:
        inputs = [
            self.indices[t] if t.data is None else self.shared(t.name, t.data) for t in layer.inputs
        ]
        result = inputs[0]
        if layer.kind not in ("CLIP", "QUANTIZE", "DEQUANTIZE"):
            result = self.declare(layer.output)
            self.add(layer.kind, layer, inputs, result)
        return self.clamp(result, layer.output, limits)

    def clamp(self, index: int, like: Tensor, limits: Range) -> int:
        for kind, limit in zip(("MAXIMUM", "MINIMUM"), limits, strict=True):
            if math.isfinite(limit):
                inputs = [index, self.shared("limit", np.array(limit, np.float32))]
                index = self.declare(like)
                self.operator(kind, inputs, [index])
        return index

    def wrote(self, tensor: Tensor, index: int) -> None:
        self.indices[tensor], self._positions[tensor] = index, len(self.graph.operators) - 1

    def close(self) -> ModelFile:
        ports = self.network.inputs, self.network.outputs
        inputs, outputs = ([self.indices[tensor] for tensor in each] for each in ports)
        return ModelFile(
            self.finish(inputs, outputs, signature=True), self.indices, self._positions
        )


def write_float(network: Network) -> ModelFile:
    file = _File(network)
    file.indices |= {tensor: file.declare(tensor) for tensor in network.inputs}
    for layer in network.layers:
        # In a QDQ file, saturation often does the work of a ReLU.
        stated = layer.output.quantization
        limits = intersect(layer.clip, stated.range if stated else UNBOUNDED)
        file.wrote(layer.output, file.add_unquantized(layer, limits))
    return file.close()


def write_quantized(
    network: Network, scales: Mapping[Tensor, Quantization], channel_means: Mapping[Tensor, Array]
) -> ModelFile:
    file = _File(network, DESCRIPTION)
    indices = file.indices
    indices |= {tensor: file.declare(tensor, scales.get(tensor)) for tensor in network.inputs}
    for layer in network.layers:
        kind, first, scale = layer.kind, layer.inputs[0], scales.get(layer.output)
        if not scale and not layer.activations:
            file.wrote(layer.output, file.add_unquantized(layer, layer.clip))
            continue
        if kind in WEIGHT_AXIS:
            constants = _add_weights(file, layer, scales[first], channel_means.get(first))
            inputs = [indices[first], *constants]
        elif scale and first.dtype == "float32":
            # QUANTIZE is undefined for what overflows an int32.
            inputs = [file.clamp(indices[first], first, scale.range)]
        else:
            inputs = [
                indices[t] if t.data is None else _add_constant(file, layer, t, scales)
                for t in layer.inputs
            ]
        activation = _activation(layer.clip, scale)
        if kind == "CLIP":
            kind = activation.upper() if activation in ("relu", "relu6") else "QUANTIZE"
        more: dict[str, Any] = {"version": KINDS[kind].version}
        if KINDS[kind].takes_activation:
            more["fused_activation_function"] = activation
        if kind in ("ADD", "SUB") and network.dtype == "int16":
            more["pot_scale_int16"] = False
        output = file.declare(layer.output, scale)
        file.add(kind, layer, inputs, output, **more)
        file.wrote(layer.output, output)
    return file.close()


def _activation(clip: Range, quantization: Quantization | None) -> str:
    """The scale sees to a clip that is none of TFLite's."""
    if quantization and clip[1] / quantization.scale > _HALF_INT32:
        # TFLite overflows on a limit so many steps away.
        return "relu" if clip[0] == 0 else "none"
    return ACTIVATIONS.get(clip, "none")


def _stored(quantization: Quantization) -> tflite_writer.Quantization:
    return tflite_writer.Quantization(quantization.scale, quantization.zero_point)


def _add_constant(
    file: _File, layer: Layer, tensor: Tensor, scales: Mapping[Tensor, Quantization]
) -> int:
    name, values = f"{layer.output.name}/{tensor.name}", tensor.values
    if tensor.dtype != REAL:
        return file.shared(name, values)
    quantization = scales[layer.output]
    if layer.kind not in KEEP_SCALE:
        covering = Quantization.covering(values.min(), values.max(), quantization.dtype)
        quantization = tensor.quantization or covering
    return file.shared(name, quantization.quantize(values), _stored(quantization))


def _add_weights(
    file: _File, layer: Layer, incoming: Quantization, means: Array | None
) -> tuple[int, int]:
    _, weights, bias = layer.inputs
    axis, values = WEIGHT_AXIS[layer.kind], weights.values.astype(np.float64)
    others = tuple(each for each in range(values.ndim) if each != axis)
    scales = weights.weight_scales
    if scales is None:
        peaks = np.abs(values).max(axis=others)
        # A channel that is all zeros, or nearly, takes the scale that its bias needs.
        needed = np.abs(bias.values) / incoming.scale / _HALF_INT32
        scales = np.maximum(np.maximum(peaks / 127, needed), (peaks.max() or 1) * 1e-8)
    scales = scales.astype(np.float32)
    steps = np.clip(np.rint(values / along(scales, axis, values.ndim)), -128, 127)

    offsets = bias.values.astype(np.float64)
    if means is not None and weights.weight_scales is None:
        error = steps * along(scales, axis, values.ndim) - values
        offsets = offsets - _mean_output(layer, error, means)
    bias_scales = scales.astype(np.float64) * incoming.scale
    codes = np.clip(np.rint(offsets / bias_scales), -(2**31), 2**31 - 1)
    codes = codes.astype(np.int64 if incoming.dtype == "int16" else np.int32)
    name = layer.output.name
    return (
        file.shared(
            f"{name}/weights", steps.astype(np.int8), tflite_writer.Quantization(scales, 0, axis)
        ),
        file.shared(f"{name}/bias", codes, tflite_writer.Quantization(bias_scales)),
    )


def _mean_output(layer: Layer, weights: Array, means: Array) -> Array | float:
    """What weights add to each output channel on average.

    Rounding errors that do not average out are the ones that survive pooling, so the bias
    takes them back.
    """
    if layer.kind == "DEPTHWISE_CONV_2D":
        per_output = np.repeat(means, weights.shape[3] // len(means))
        return np.asarray(weights.sum(axis=(0, 1, 2)) * per_output)
    depth = weights.shape[-1]
    if layer.kind == "TRANSPOSE_CONV" or len(means) % depth:
        return 0.0
    groups = means.reshape(-1, depth)
    per_output = np.repeat(groups, len(weights) // len(groups), axis=0)
    taps = weights.reshape(len(weights), -1, depth).sum(axis=1)
    return np.asarray((taps * per_output).sum(axis=1))
