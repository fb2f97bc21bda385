"""CONV_2D and DEPTHWISE_CONV_2D: both are one grouped convolution."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import tflite

from codegen.dtype import DType
from codegen.graph import Array, Layer, Ranges, Tensor
from codegen.operators.checks import NEW_SCALES, UnsupportedError, activation_range, symmetric
from codegen.operators.node import Node
from codegen.operators.registry import imports
from codegen.operators.window import Slide, Windowed, read_slides
from codegen.quantization import (
    MAX_WIDE_EXPONENT,
    narrowed,
    quantize_multiplier,
    rescale,
    rescale_wide,
    top_half,
)

_WINDOWS = "any kernel, stride and dilation, SAME and VALID"
WEIGHTS_NOTE = (
    "int8 or packed int4 weights, scales per tensor or channel, optional bias, fused activations"
)


@dataclass(frozen=True, eq=False, kw_only=True)
class Conv(Windowed):
    weights: Array
    """int8, as [output channel, kernel row, kernel column, input channel within the group]."""
    bias: Array
    multipliers: Array
    exponents: Array
    input_zero_point: int
    output_zero_point: int
    clamp: tuple[int, int]
    groups: int = 1
    int4: bool = False
    wide: bool = False
    """TFLite sums in 64 bits and rounds once. Each multiplier is then only its `top_half`."""

    @property
    def is_depthwise(self) -> bool:
        return 1 < self.groups == len(self.weights) and self.weights.shape[3] == 1

    @property
    def is_pointwise(self) -> bool:
        return self.groups == 1 and self.rows == self.columns == Slide()

    def is_pixelwise(self, layer: Layer[Any], slot: int) -> bool:
        return self.is_pointwise and layer.input.geometry[:2] == layer.output.geometry[:2]

    def macs(self, layer: Layer[Any]) -> int:
        return layer.output.rows * layer.output.columns * self.weights.size

    def accumulator_ranges(self, layer: Layer[Any], source: Ranges | None = None) -> Ranges:
        """Bounds on each channel's sum, bias included, that no input can exceed."""
        low, high = (b - self.input_zero_point for b in source or layer.input.full_ranges())
        if self.is_padded(layer):
            low, high = np.minimum(low, 0), np.maximum(high, 0)
        filters = len(self.weights)
        low, high = (
            np.repeat(b.reshape(self.groups, -1), filters // self.groups, axis=0)
            for b in (low, high)
        )
        positive = np.maximum(self.weights, 0).sum(axis=(1, 2), dtype=np.int64)
        negative = np.minimum(self.weights, 0).sum(axis=(1, 2), dtype=np.int64)
        return (
            self.bias + (positive * low + negative * high).sum(axis=1),
            self.bias + (positive * high + negative * low).sum(axis=1),
        )

    def requantize(self, sums: Array) -> Array:
        scaled = (rescale_wide if self.wide else rescale)(sums, self.multipliers, self.exponents)
        return np.asarray(np.clip(scaled + self.output_zero_point, *self.clamp))

    def filtered(self, windows: Array) -> Array:
        """The results for windows of inputs that are less their zero point."""
        grouped = windows.reshape(*windows.shape[:-1], self.groups, -1)
        filters = self.weights.reshape(self.groups, -1, *self.weights.shape[1:])
        sums = np.einsum("nyixjgc,gfijc->nyxgf", grouped, filters)
        return self.requantize(sums.reshape(-1, len(self.weights)) + self.bias)

    def output_values(self, layer: Layer[Any]) -> Array:
        return self.filtered(self.sliding(layer, layer.input.centred, 0))

    def evaluation_steps(self, layer: Layer[Any]) -> int:
        return layer.output.size * self.weights.size // len(self.weights)

    def clamped(self, low: int, high: int) -> Self:
        return replace(self, clamp=narrowed(self.clamp, low, high))

    def turned(self) -> Self:
        return replace(super().turned(), weights=self.weights.swapaxes(1, 2))

    def output_ranges(self, layer: Layer[Any], first_input: Ranges) -> Ranges:
        return self.result_ranges(*self.accumulator_ranges(layer, first_input))

    def result_ranges(self, low: Array, high: Array) -> Ranges:
        """Bounds the results of sums within these bounds.

        A result rises with its sum only while nothing wraps.
        """
        size = np.abs(np.array([low, high], float)).max(axis=0)
        if self.wide:
            safe = size < 2.0 ** np.minimum(30 - self.exponents, 47)
        else:
            safe = size < 2**31 >> np.maximum(self.exponents, 0)
        return (
            np.where(safe, self.requantize(low), self.clamp[0]),
            np.where(safe, self.requantize(high), self.clamp[1]),
        )

    def keeping_filters(self, kept: Array) -> Self:
        return replace(
            self,
            weights=self.weights[kept],
            bias=self.bias[kept],
            multipliers=self.multipliers[kept],
            exponents=self.exponents[kept],
        )

    def keeping_channels(self, kept: Array) -> Self | None:
        if not self.is_depthwise:
            return None
        return replace(self.keeping_filters(kept), groups=len(kept))


class FallingConv(Conv):
    """Some multipliers are negative, which only the portable kernel allows for."""

    def output_ranges(self, layer: Layer[Any], first_input: Ranges) -> Ranges:
        return layer.output.full_ranges()


@imports("CONV_2D", note=f"{_WINDOWS}, groups, batches; {WEIGHTS_NOTE}")
def _import_convolution(node: Node) -> None:
    _emit_windowed(node, node.options(tflite.Conv2DOptions), read_weights(node, rank=4))


@imports("DEPTHWISE_CONV_2D", note=f"{_WINDOWS}, depth multipliers, batches; {WEIGHTS_NOTE}")
def _import_depthwise(node: Node) -> None:
    weights = read_weights(node, rank=4)
    if len(weights) != 1:
        raise UnsupportedError(
            "its weights must have the shape 1 × height × width × channels; export again"
        )
    options = node.options(tflite.DepthwiseConv2DOptions)
    # Some converters leave the multiplier 0, since the shapes tell it.
    if options.DepthMultiplier() * node.input(0).channels not in (0, weights.shape[3]):
        raise UnsupportedError(
            "its depth multiplier contradicts its weights; export the model again"
        )
    _emit_windowed(node, options, weights.swapaxes(0, 3))


def _emit_windowed(node: Node, options: Any, weights: Array) -> None:
    source, _ = symmetric(node.input(0), node.output)
    filters, height, width, depth = weights.shape
    dilation = options.DilationHFactor(), options.DilationWFactor()
    (rows, columns), sizes = read_slides(options, source, (height, width), dilation)
    groups, spare = divmod(source.channels, depth)
    if spare or filters % groups:
        raise UnsupportedError(
            "the channels of its input and weights do not agree; export the model again"
        )
    op = read_filters(node, options, weights, source)
    op = replace(op, rows=rows, columns=columns, groups=groups, batches=source.shape[0])
    node.emit(op, (source,), node.shaped((*sizes, filters)))


def read_weights(node: Node, rank: int) -> Array:
    symmetric(node.output)
    tensor = node.input(1)
    if tensor.dtype not in (DType.INT8, DType.INT4) or tensor.zero_point:
        raise UnsupportedError(
            f"{tensor.name} is {tensor.dtype} with zero point {tensor.zero_point}; "
            "quantise weights to symmetric int8 or int4"
        )
    if len(tensor.shape) != rank:
        raise UnsupportedError(f"{tensor.name} must have {rank} dimensions; export the model again")
    if tensor.data is None:
        raise UnsupportedError(f"its weights {tensor.name} are computed; make them a constant")
    filter_axis = 3 if node.operator == "DEPTHWISE_CONV_2D" else 0
    if tensor.channel_scales is not None and tensor.quantized_axis != filter_axis:
        raise UnsupportedError(
            f"the scales of {tensor.name} are not one for each filter; {NEW_SCALES}"
        )
    return node.constant(1)


def read_filters(
    node: Node, options: Any, weights: Array, source: Tensor, bias_slot: int = 2
) -> Conv:
    """A convolution's arithmetic, with no window yet."""
    output, accumulator = node.output, source.dtype.accumulator
    bias_type = options.QuantizedBiasType() if hasattr(options, "QuantizedBiasType") else 0
    if bias_type not in (0, tflite.TensorType.INT32, getattr(tflite.TensorType, accumulator.name)):
        raise UnsupportedError(
            "it asks for sums that are not int32; export with the default bias type"
        )
    scales = _filter_scales(node.input(1), len(weights))
    multipliers, exponents = np.array(
        [quantize_multiplier(source.scale * scale / output.scale) for scale in scales], np.int64
    ).T
    wide = accumulator is DType.INT64 and not _asks_for_32_bits(node, bias_slot, bias_type)
    if exponents.max() > (most := MAX_WIDE_EXPONENT if wide else 30):
        raise UnsupportedError(f"its scales multiply by 2^{most} or more; {NEW_SCALES}")
    op = Conv(
        weights=weights,
        bias=read_bias(node, bias_slot, len(weights), accumulator),
        multipliers=top_half(multipliers) if wide else multipliers,
        exponents=exponents,
        input_zero_point=source.zero_point,
        output_zero_point=output.zero_point,
        clamp=activation_range(options.FusedActivationFunction(), output),
        int4=node.input(1).dtype is DType.INT4,
        wide=wide,
    )
    return _rising(op) if multipliers.min() < 0 else op


def _asks_for_32_bits(node: Node, bias_slot: int, bias_type: int) -> bool:
    """On int16 the type of the bias is that of the sums, except in a depthwise convolution."""
    if (bias := node.optional(bias_slot)) is None:
        return node.operator == "FULLY_CONNECTED" and bias_type == tflite.TensorType.INT32
    return bias.dtype is DType.INT32 and node.operator != "DEPTHWISE_CONV_2D"


def _rising(op: Conv) -> Conv:
    """A filter and its multiplier may both change sign, as their product is all that is rounded."""
    signs = np.where(op.multipliers < 0, -1, 1)
    weights = op.weights * signs.reshape(-1, 1, 1, 1)
    multipliers, bias = op.multipliers * signs, op.bias * signs
    if weights.max() > (7 if op.int4 else 127) or 2**31 in (multipliers.max(), bias.max()):
        return FallingConv(**vars(op))
    return replace(op, weights=weights.astype(np.int8), multipliers=multipliers, bias=bias)


def _filter_scales(weights: Tensor, filters: int) -> Array:
    scales = weights.channel_scales
    scales = np.full(filters, weights.scale) if scales is None else scales
    if len(scales) != filters or not np.isfinite(scales).all():
        raise UnsupportedError(
            f"{weights.name} needs one scale, or one for each filter; {NEW_SCALES}"
        )
    return scales


def read_bias(node: Node, slot: int, filters: int, accumulator: DType) -> Array:
    bias = node.optional(slot)
    if bias is None:
        return np.zeros(filters, np.int64)
    types = {DType.INT32, accumulator} | ({DType.INT16} if accumulator is DType.INT64 else set())
    if bias.dtype not in types or bias.size != filters:
        raise UnsupportedError(
            f"{bias.name} must be {accumulator}, with one value for each filter; {NEW_SCALES}"
        )
    return node.constant(slot).astype(np.int64).ravel()
