"""Stand-ins on quantised values: what only TFLite Micro runs, and what neither runtime defines."""

import math
from functools import cache
from typing import Any

import numpy as np

from dse.oracle.litert import interpreter_of
from dse.oracle.stand_ins import (
    FUSED,
    Array,
    Function,
    Site,
    quantization_of,
    stands_in,
    steps_of,
    stored,
)
from dse.tflite.writer import Quantization, Writer


def times(values: Array, factor: float) -> Array:
    """TFLite's fixed-point product, with its two roundings."""
    fraction, exponent = math.frexp(factor)
    shifted = (values << max(exponent, 0)).astype(np.int32).astype(np.int64)
    high = (shifted * math.floor(fraction * 2**31 + 0.5) + 2**30) >> 31
    return np.asarray(np.sign(high) * np.floor(abs(high) * 2.0 ** min(exponent, 0) + 0.5), np.int64)


@stands_in("ADD_N", "CUMSUM")
def _quantized_sum(site: Site) -> Function | None:
    """Starts with the negated zero point, as TFLite Micro does."""
    if site.dtype != "int8":
        return None
    scale, zero_point = quantization_of(site.inputs[0])

    def finished(sums: Array) -> Array:
        factor = scale / 2**19 / quantization_of(site.output)[0]
        return stored(site, times((sums - zero_point) << 19, factor))

    def running(x: Array, axis: Array) -> Array:
        steps, along = steps_of(site.inputs[0], x), int(axis.item())
        sums = steps.cumsum(along)
        if site.options.reverse:
            sums = steps.sum(along, keepdims=True) - sums + steps
        return finished(sums - steps * site.options.exclusive)

    if site.name == "CUMSUM":
        return running
    return lambda *terms: finished(np.sum(list(map(steps_of, site.inputs, terms)), axis=0))


@stands_in("SQUARED_DIFFERENCE")
def _wide_squared_difference(site: Site) -> Function | None:
    if site.dtype != "int16":
        return None
    scales = [quantization_of(tensor)[0] for tensor in (*site.inputs, site.output)]
    unit = 2 * max(scales[:2])

    def function(*values: Array) -> Array:
        a, b = (times(steps_of(site.inputs[n], values[n]), scales[n] / unit) for n in (0, 1))
        return stored(site, times((a - b) ** 2, unit**2 / scales[2]))

    return function


def _on_litert(site: Site, count: int, **options: Any) -> Function:
    """The operator alone, on flat lists of values."""
    alone = Writer()
    *inputs, output = (
        alone.tensor("", [1], site.dtype, Quantization(*quantization_of(tensor)))
        for tensor in (*site.inputs[:count], site.output)
    )
    alone.operator(site.name, inputs, [output], **options)
    interpreter = interpreter_of(alone.finish(inputs, [output]))

    def function(*values: Array) -> Array:
        for index in inputs:
            interpreter.resize_tensor_input(index, [values[0].size])
        interpreter.allocate_tensors()
        for index, each in zip(inputs, values, strict=True):
            interpreter.set_tensor(index, each.ravel().astype(site.dtype))
        interpreter.invoke()
        return np.asarray(interpreter.get_tensor(output).reshape(values[0].shape))

    return function


def _fused_bounds(site: Site) -> Array:
    """Returns the bounds in steps of the output."""
    reals = FUSED.get(getattr(site.options, "fusedActivationFunction", 0), (-np.inf, np.inf))
    steps = np.array(reals, np.float32) / np.float32(quantization_of(site.output)[0])
    return np.asarray(np.trunc(steps.astype(float) + np.copysign(0.5, steps)))


@stands_in("FULLY_CONNECTED")
def _product_of_activations(site: Site) -> Function | None:
    """No convolution takes weights that are computed or that have a zero point."""
    if site.dtype != "int8" or (site.constant[1] and not quantization_of(site.inputs[1])[1]):
        return None
    first, second, result = (quantization_of(t)[0] for t in (*site.inputs[:2], site.output))

    def function(x: Array, weights: Array, bias: Array | int = 0) -> Array:
        keeps = getattr(site.options, "keepNumDims", False)
        rows = steps_of(site.inputs[0], x if keeps else x.reshape(-1, weights.shape[1]))
        sums = rows @ steps_of(site.inputs[1], weights).T + np.ravel(bias)
        return stored(site, np.clip(times(sums, first * second / result), *_fused_bounds(site)))

    return function


@stands_in("DIV")
def _quantized_division(site: Site) -> Function | None:
    """LiteRT stops at a divisor of zero, and shifts a tiny quotient further than C allows."""
    if site.dtype not in ("int8", "int16"):
        return None
    activation = getattr(site.options, "fusedActivationFunction", 0)
    divide = _on_litert(site, 2, fused_activation_function=activation)
    (first, _), (second, zero), (result, result_zero) = map(
        quantization_of, (*site.inputs, site.output)
    )
    exponent = math.frexp(float(first) / (float(second) * float(result)))[1]
    low, high = _fused_bounds(site)

    def function(*values: Array) -> Array:
        dividend, divisor = np.broadcast_arrays(*values)
        a, b = map(steps_of, site.inputs, (dividend, divisor))
        quotients = (
            divide(dividend, np.where(b == 0, zero ^ 1, divisor)).astype(np.int64) - result_zero
        )
        a = np.where(b < 0, -a, a)
        shifts = np.frexp(abs(b))[1] + 30 - np.frexp(np.where(a < 0, ~a, a))[1] - exponent
        beyond = np.clip(np.sign(a) * 2**17, low, high)
        return stored(site, np.select([b == 0, shifts > 31], [beyond, 0], quotients))

    return function


@stands_in("SQRT", "RSQRT")
def _quantized_root(site: Site) -> Function | None:
    """Both runtimes stop at a negative value, which here counts as zero."""
    if site.dtype not in ("int8", "int16"):
        return None
    scale, zero_point = quantization_of(site.inputs[0])
    if site.name == "SQRT" or site.dtype == "int8":
        root = _on_litert(site, 1)
        return lambda x: root(np.maximum(x, zero_point))
    factor = 1 / float(np.sqrt(np.float32(scale)) * np.float32(quantization_of(site.output)[0]))

    def function(x: Array) -> Array:
        # LiteRT interpolates in a table, where TFLite Micro works as on int8.
        roots = np.vectorize(_inverse_root)(np.maximum(x.astype(int) - zero_point, 1))
        return np.where(x > zero_point, stored(site, times(roots, factor / 2**20)), 32767)

    return function


@cache
def _inverse_root(value: int) -> int:
    """Computes it with 20 fractional bits, after Newton's steps on numbers with 28."""
    if value == 1:
        return 2**20

    def product(a: int, b: int) -> int:
        return (a * b + 2**30) >> 31

    pairs = (29 - int(value).bit_length()) // 2
    half, x = int(value) << 2 * pairs - 2, 2**28
    for _ in range(5):
        x = 8 * (product(3 * 2**27, x) - product(half, 64 * product(product(x, x), x)))
    return product(2 ** (9 + pairs), product(x, 1518500250))
