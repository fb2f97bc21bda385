"""SOFTMAX and LOG_SOFTMAX, over the channels of each pixel."""

from dataclasses import dataclass

import numpy as np
import tflite

from codegen.graph import Array, Tensor
from codegen.operators import fixed_point
from codegen.operators.elementwise import Elementwise
from codegen.operators.node import (
    Node,
    UnsupportedError,
    imports,
    int8,
    quantized,
    require_quantization,
    same_shape,
)
from codegen.quantization import quantize_multiplier, rescale

_LOGIT_INTEGER_BITS = 5
# The sum of the exponentials has 12 integer bits.
_MAX_CHANNELS = 2**12 - 1


@dataclass(frozen=True, eq=False)
class Softmax(Elementwise):
    exponentials: Array
    """By how far a logit lies below the largest, with 31 fractional bits; past the end, 0."""


@dataclass(frozen=True, eq=False)
class LogSoftmax(Softmax):
    logit_scaling: tuple[int, int]
    """Turns the difference of two logits into a number with 26 fractional bits."""


@imports("SOFTMAX", note="any beta; int8 or int16 output")
def _import_softmax(node: Node) -> None:
    source, output = int8(node.input(0)), quantized(node.output, "int8", "int16")
    low, high = output.limits
    require_quantization(output, high - low + 1, low)
    if output.dtype == "int16":
        _check_depth(source)
    exponentials, _ = _exponentials(source, node.options(tflite.SoftmaxOptions).Beta())
    node.emit(Softmax(exponentials), (source,), same_shape(source, output))


@imports("LOG_SOFTMAX", note=f"up to {_MAX_CHANNELS:,} classes")
def _import_log_softmax(node: Node) -> None:
    source, output = int8(node.input(0)), int8(node.output)
    require_quantization(output, 16, 127)
    _check_depth(source)
    node.emit(LogSoftmax(*_exponentials(source, 1.0)), (source,), same_shape(source, output))


def _check_depth(source: Tensor) -> None:
    if source.channels > _MAX_CHANNELS:
        raise UnsupportedError(
            f"TFLite's sum overflows beyond {_MAX_CHANNELS:,} classes; cut the model before it"
        )


def _exponentials(source: Tensor, beta: float) -> tuple[Array, tuple[int, int]]:
    step = beta * source.scale * 2 ** (31 - _LOGIT_INTEGER_BITS)
    if not step > 1:
        raise UnsupportedError(
            "beta times its input's scale is too small for TFLite; quantise again"
        )
    multiplier, exponent = quantize_multiplier(min(step, 2**31 - 1))
    farthest = min(fixed_point.input_radius(_LOGIT_INTEGER_BITS, exponent), 255)
    logits = rescale(-np.arange(farthest + 1), multiplier, exponent)
    return fixed_point.exp_of_negative(logits, _LOGIT_INTEGER_BITS), (multiplier, exponent)
