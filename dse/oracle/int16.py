"""What TFLite Micro computes on int16 activations, where LiteRT differs or refuses."""

from functools import partial
from typing import Any

import numpy as np
from ai_edge_litert.schema_py_generated import TensorType

from dse.oracle import rewrite
from dse.oracle.arithmetic import times
from dse.oracle.plain_numbers import gelu
from dse.oracle.stand_ins import (
    Array,
    Function,
    Site,
    quantization_of,
    stands_in,
    steps_of,
    stored,
)
from dse.tflite.writer import OMITTED, Quantization, Writer

_WEIGHTED = {"CONV_2D": 0, "DEPTHWISE_CONV_2D": 3, "FULLY_CONNECTED": 0, "TRANSPOSE_CONV": 0}
"""Each is listed with the axis of its weights that counts filters."""
_CLAMPS = {"RELU_N1_TO_1": (-1, 1), "RELU_0_TO_1": (0, 1)}


def mend(file: Writer) -> None:
    for operator in file.graph.operators:
        name = file.operator_name(operator)
        if file.graph.tensors[operator.outputs[0]].type != TensorType.INT16:
            continue
        if name in ("ADD", "SUB") and operator.builtinOptions:
            # LiteRT would only shift, if every scale were a power of two.
            operator.builtinOptions.potScaleInt16 = False
        elif name == "BATCH_MATMUL" and rewrite.is_stored(file, right := operator.inputs[1]):
            operator.inputs = [operator.inputs[0], _as(file, right, np.int16)]
        elif name in _WEIGHTED:
            _mend_filters(file, operator, name)


def _mend_filters(file: Writer, operator: Any, name: str) -> None:
    """The bias's type chooses the sums, and so the rounding. Weights get a byte each."""
    tensors, is_transposed = file.graph.tensors, name == "TRANSPOSE_CONV"
    slot, options = 2 + is_transposed, operator.builtinOptions
    inputs = [*operator.inputs, OMITTED][: slot + 1]
    source, weights = tensors[inputs[2 * is_transposed]], tensors[inputs[1]]
    if inputs[slot] == OMITTED:
        asks = name == "FULLY_CONNECTED" and options and options.quantizedBiasType
        dtype = "int32" if asks == TensorType.INT32 else "int64"
        bias = np.zeros(weights.shape[_WEIGHTED[name]], dtype)
    else:
        bias = rewrite.values_of(file, inputs[slot]).ravel()
        if bias.dtype != np.int32 or name == "DEPTHWISE_CONV_2D":
            bias = bias.astype(np.int64)
    scales = source.quantization.scale[0] * weights.quantization.scale
    inputs[slot] = file.constant("bias", bias, Quantization(scales))
    if hasattr(options, "quantizedBiasType"):
        options.quantizedBiasType = TensorType.FLOAT32
    if weights.type == TensorType.INT4:
        inputs[1] = _as(file, inputs[1], np.int8)
    operator.inputs = inputs


def _as(file: Writer, index: int, dtype: type[np.integer[Any]]) -> int:
    """A new constant with the same values in a wider type."""
    tensor = file.graph.tensors[index]
    if tensor.type == TensorType.INT4:
        packed = np.frombuffer(bytes(file.model.buffers[tensor.buffer].data), np.int8)
        codes = np.stack([packed << 4 >> 4, packed >> 4], axis=1).ravel()[: np.prod(tensor.shape)]
    else:
        codes = rewrite.values_of(file, index)
    wider = file.constant("weights", codes.reshape(tensor.shape).astype(dtype))
    file.graph.tensors[wider].quantization = tensor.quantization
    return wider


@stands_in("ARG_MAX", "ARG_MIN")
def _extreme_place(site: Site) -> Function | None:
    function = np.argmax if site.name == "ARG_MAX" else np.argmin
    return (lambda values, axis: function(values, axis.item())) if site.dtype == "int16" else None


@stands_in("DEPTH_TO_SPACE", "SPACE_TO_DEPTH")
def _depth_move(site: Site) -> Function | None:
    def moved(values: Array) -> Array:
        (images, height, width, _), side = values.shape, site.options.blockSize
        if site.name == "DEPTH_TO_SPACE":
            blocks = values.reshape(images, height, width, side, -1)
            return blocks.swapaxes(2, 3).reshape(images, height * side, width * side, -1)
        blocks = values.reshape(images, height // side, side, width // side, -1)
        return blocks.swapaxes(2, 3).reshape(images, height // side, width // side, -1)

    return moved if site.dtype == "int16" else None


@stands_in("QUANTIZE")
def _through_int32(site: Site) -> Function | None:
    if site.dtype == "float32" or TensorType.INT32 not in (site.inputs[0].type, site.output.type):
        return None
    factor = quantization_of(site.inputs[0])[0] / quantization_of(site.output)[0]
    return lambda values: stored(site, times(steps_of(site.inputs[0], values), factor))


@stands_in("PRELU")
def _prelu(site: Site) -> Function | None:
    """LiteRT would read int16 slopes as bytes."""
    if site.inputs[1].type != TensorType.INT16:
        return None
    old, slope, new = (quantization_of(tensor)[0] for tensor in (*site.inputs, site.output))

    def prelu(*values: Array) -> Array:
        x, slopes = map(steps_of, site.inputs, values)
        below = times(x * slopes, old * slope / new)
        return stored(site, np.where(x < 0, below, times(x, old / new)))

    return prelu


@stands_in(*_CLAMPS)
def _clamp(site: Site) -> Function | None:
    if site.dtype != "int16":
        return None
    old, new = (np.float32(t.quantization.scale[0]) for t in (*site.inputs, site.output))
    low, high = np.clip(_rounded(np.array(_CLAMPS[site.name], np.float32) / new), -32768, 32767)
    return lambda values: np.clip(
        times(values.astype(np.int64), float(old) / float(new)), low, high
    )


@stands_in("SOFTMAX")
def _softmax(site: Site) -> Function | None:
    """LiteRT fills the two tables in float64, and TFLite Micro in float32."""
    if site.dtype != "int16":
        return None
    factor = float(site.inputs[0].quantization.scale[0]) * site.options.beta / (10 / 65535)
    exponential = _interpolating(lambda x: np.exp(x.astype(float)).astype(np.float32), -10, 0)
    reciprocal = _interpolating(lambda x: 1 / (1 + x), 0, 1)

    def softmax(logits: Array) -> Array:
        below = logits.astype(np.int64) - logits.max(axis=-1, keepdims=True)
        terms = exponential(times(below, factor) + 65535)
        total = terms.sum(axis=-1, keepdims=True)
        unit = 2 ** (np.frexp(total)[1].astype(np.int64) - 1)
        inverse = reciprocal((total * 2**17 // unit + 1) // 2 - 2**16)
        return np.asarray(np.minimum((terms * inverse + unit // 2) // unit, 32767))

    return softmax


@stands_in("GELU")
def _gelu(site: Site) -> Function | None:
    """LiteRT's table depends on the last bit of its C library's erfc."""
    if site.dtype != "int16":
        return None
    old, new = (np.float32(quantization_of(t)[0]) for t in (*site.inputs, site.output))
    factor = 65536 / (new * 32767 - new * -32768)
    look_up = _interpolating(partial(gelu, site), old * -32768, old * 32767, factor)
    return lambda values: look_up(values.astype(np.int64) + 32768)


def _interpolating(function: Function, first: Any, last: Any, factor: Any = 32768) -> Function:
    """Returns a function for places from 0 to 65,535, which stand for `first` to `last`.

    All is float32.
    """
    step = np.float32(last - first) / 512
    places = first + np.arange(513, dtype=np.float32) * step
    levels, middles = (function(x) * factor for x in (places, places[:-1] + step / 2))
    knots = _rounded(levels)
    chords = _rounded((levels[1:] + knots[:-1].astype(np.float32)) / 2)
    knots[:-1] -= _rounded((chords - _rounded(middles)) / 2)
    knots[-1:] = _rounded(function(np.array([last], np.float32)) * factor)
    knots = np.clip(knots, -32768, 32767)

    def look_up(places: Array) -> Array:
        at, rest = np.divmod(np.clip(places, 0, 65535), 128)
        return np.asarray(knots[at] + ((knots[at + 1] - knots[at]) * rest + 64) // 128)

    return look_up


def _rounded(reals: Array) -> Array:
    """Ties go away from zero."""
    return np.asarray(np.trunc(reals.astype(float) + np.copysign(0.5, reals)), np.int64)
