"""Quantised functions, comparisons, sums and products beyond those of a plain network."""

import numpy as np

from dse.tflite.writer import Quantization
from tests.operator_cases.drawing import (
    ACTIVATIONS,
    all_bytes,
    any_shape,
    axes_of,
    broadcast_shape,
    case,
    number,
    numbers,
    pick,
    quantization,
    tensor,
    variants,
)


def kept(x):
    return {"scale": x.scale, "zero_point": x.zero_point, "dtype": x.dtype}


def wide(net, shape):
    """An int16 input."""
    x = net.tensor(net.rng.normal(size=(6, *shape)), dtype="int16", zero_point=0)
    net.declare_input(x)
    return x


def positive(net, shape):
    """TFLite stops at the root of a negative value."""
    return net.input(shape, **quantization(net) | {"zero_point": -128})


@case
def one_value_functions(net):
    x, y = net.input((1, 4, 8, 8), **quantization(net, 0.003, 0.04)), positive(net, (1, 4, 8, 8))
    gelu = np.maximum(x.samples, -0.17)
    return [
        net.operator("EXP", [x], np.exp(x.samples)),
        net.operator("LOG", [y], np.log(y.samples + y.scale)),
        net.operator("SQRT", [y], np.sqrt(y.samples)),
        net.operator("NEG", [x], -x.samples, **pick(net, {}, quantization(net))),
        net.operator("GELU", [x], gelu, {"approximate": False}),
        net.operator("GELU", [x], gelu, {"approximate": True}),
    ]


@case
def abs_elu_and_rsqrt(net):
    x, y = all_bytes(net), positive(net, (1, 4, 8, 8))
    return [
        net.operator("ABS", [x], abs(x.samples), **pick(net, {}, kept(x), quantization(net))),
        net.operator("ELU", [x], np.where(x.samples < 0, np.expm1(x.samples), x.samples)),
        net.operator("RSQRT", [y], 1 / np.sqrt(y.samples + y.scale * number(net, 1, 30))),
    ]


@case
def outside_their_domains(net):
    x, y = all_bytes(net), tensor(net, (1, 1, 8, 1))
    return [
        net.operator("RSQRT", [x], 1 / np.sqrt(abs(x.samples) + x.scale)),
        net.operator("LOG", [x], np.log(abs(x.samples) + x.scale)),
        net.operator("SQRT", [x], np.sqrt(abs(x.samples))),
        net.operator("EXP", [x], x.samples),
        net.operator("DIV", [y, x], x.samples, **quantization(net)),
    ]


def operand_pair(net, **shared):
    shape = any_shape(net)
    first = net.input(
        pick(net, shape, shape, broadcast_shape(net, shape)), **shared or quantization(net)
    )
    other = pick(net, shape, broadcast_shape(net, shape))
    source = pick(net, net.input, net.input, net.constant)
    return pick(net, list, lambda pair: pair[::-1])(
        (first, source(other, **shared or quantization(net)))
    )


def combined(function, *operands):
    return np.stack(list(map(function, *(x.samples for x in operands))))


@case
def minimum_and_maximum(net):
    a, b = operand_pair(net, **quantization(net))
    x = net.conv(tensor(net, (1, 3, 4, 4)), 4)
    bound = net.constant((), scale=x.scale, zero_point=x.zero_point)
    return [
        net.operator("MINIMUM", [a, b], combined(np.minimum, a, b), **kept(a)),
        net.operator("MAXIMUM", [a, b], combined(np.maximum, a, b), **kept(a)),
        net.operator(pick(net, "MINIMUM", "MAXIMUM"), [x, bound], x.samples, **kept(x)),
    ]


@case
def squared_difference(net):
    a, b = operand_pair(net)
    return net.operator("SQUARED_DIFFERENCE", [a, b], combined(np.subtract, a, b) ** 2)


@case
def divide(net):
    a = tensor(net)
    shape = pick(net, a.shape, broadcast_shape(net, a.shape))
    codes = net.rng.integers(1, 128, shape) * net.rng.choice([-1, 1], shape)
    b = net.constant(shape, codes, scale=0.02)
    # With coarser steps, TFLite shifts small quotients by more than 31 bits.
    options = {"fused_activation_function": pick(net, *ACTIVATIONS)}
    return net.operator(
        "DIV", [a, b], combined(np.divide, a, b), options, scale=a.scale / b.scale / 200
    )


@case
def comparisons(net):
    a, b = operand_pair(net, **pick(net, {}, quantization(net)))
    names = "EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"
    truths = [net.operator(name, [a, b], combined(np.add, a, b), dtype="bool") for name in names]
    both = net.operator("LOGICAL_AND", truths[3::2], truths[0].samples, dtype="bool")
    either = net.operator("LOGICAL_OR", [both, truths[2]], both.samples, dtype="bool")
    condition = net.operator("LOGICAL_NOT", [either], both.samples, dtype="bool")
    other = net.constant(a.shape, scale=a.scale, zero_point=a.zero_point)
    return [*truths, net.operator("SELECT_V2", [condition, a, other], both.samples, **kept(a))]


@case
def select_rows(net):
    x = tensor(net, any_shape(net, number(net, 2, 4)))
    mask = net.writer.constant("mask", net.rng.random(pick(net, x.shape, x.shape[:1])) < 0.5)
    other = net.input(x.shape, scale=x.scale, zero_point=x.zero_point)
    return net.operator("SELECT", [mask, x, other], x.samples, **kept(x))


@case
def add_n_and_cumsum(net):
    shape, shared = any_shape(net), quantization(net)
    terms = [net.input(shape, **shared) for _ in range(number(net, 2, 4))]
    axis = number(net, -len(shape), len(shape) - 1)
    options = {"exclusive": pick(net, True, False), "reverse": pick(net, True, False)}
    return [
        net.operator("ADD_N", terms, 2 * sum(x.samples for x in terms)),
        net.operator("CUMSUM", [terms[0], net.integers(axis)], 5 * terms[0].samples, options),
    ]


@case
def reduce_min_and_arg_min(net):
    x = tensor(net, any_shape(net, number(net, 2, 4)))
    axes, keep = axes_of(net, x), pick(net, True, False)
    least = x.samples.min(x.sample_axes(axes), keepdims=keep)
    places, options = x.samples.argmin(x.sample_axes(axes[:1])[0]), {"output_type": "int32"}
    return [
        net.operator("REDUCE_MIN", [x, net.integers(axes)], least, {"keep_dims": keep}, **kept(x)),
        net.operator("ARG_MIN", [x, net.integers(axes[0])], places, options, dtype="int32"),
    ]


@case
def l2_normalization(net):
    x = tensor(net, (*any_shape(net, number(net, 1, 3)), pick(net, 1, 2, number(net, 3, 300))))
    return net.operator("L2_NORMALIZATION", [x], x.samples, scale=1 / 128, zero_point=0)


def product(net, a, b, adj_x=False, adj_y=False):
    left, right = (
        x.samples.swapaxes(-1, -2) if flag else x.samples for x, flag in ((a, adj_x), (b, adj_y))
    )
    reals = np.stack(list(map(np.matmul, left, right)))
    return net.operator("BATCH_MATMUL", [a, b], reals, {"adj_x": adj_x, "adj_y": adj_y})


def batch_matmul(net, constant):
    batches, (rows, depth, columns) = any_shape(net, number(net, 1, 2)), numbers(net, 1, 13, 3)
    adj_x, adj_y = pick(net, False, False, True), pick(net, False, True)
    left, right = (rows, depth)[:: -1 if adj_x else 1], (depth, columns)[:: -1 if adj_y else 1]
    a = tensor(net, (*pick(net, batches, broadcast_shape(net, batches)), *left))
    if constant:
        b = net.constant((*pick(net, (), (), batches), *right), zero_point=pick(net, 0, 0, 9))
    else:
        b = tensor(net, (*pick(net, batches, broadcast_shape(net, batches), ()), *right))
    return product(net, a, b, adj_x, adj_y)


@case
def functions_in_16_bits(net):
    shape = any_shape(net)
    a, b = wide(net, shape), wide(net, broadcast_shape(net, shape))
    out = {"dtype": "int16", "zero_point": 0}
    return [
        net.operator("ABS", [a], a.samples * pick(net, 0.5, 1.3), **out),
        net.operator("SQUARED_DIFFERENCE", [a, b], 20 * a.samples, **out),
        net.operator("MAXIMUM", [a, b], a.samples, **kept(a)),
        net.operator("RSQRT", [net.operator("ABS", [a], a.samples, **out)], 10 * a.samples, **out),
    ]


@case
def more_functions_in_16_bits(net):
    shape = any_shape(net, 3)
    a, b = wide(net, shape), wide(net, broadcast_shape(net, shape))
    out = {"dtype": "int16", "zero_point": 0}
    return [
        net.operator("RSQRT", [a], 10 * a.samples, **out),
        net.operator("DIV", [a, b], 4 * a.samples, **out),
        net.operator("LESS", [a, b], a.samples, dtype="bool"),
        net.operator("REDUCE_MIN", [a, net.integers([1])], a.samples[:, :, 0], **kept(a)),
    ]


variants(batch_matmul, batch_matmul=[False], batch_matmul_by_a_constant=[True])


@case
def fully_connected_by_an_activation(net):
    rows, depth, units = numbers(net, 1, 9, 3)
    x, weights = tensor(net, (rows, depth)), tensor(net, (units, depth))
    weights = pick(net, weights, net.constant(weights.shape, zero_point=-7))
    steps = net.rng.integers(-999, 999, units).astype(np.int32)
    bias = pick(net, -1, net.writer.constant("bias", steps, Quantization(x.scale * weights.scale)))
    options = {"fused_activation_function": pick(net, *ACTIVATIONS)}
    reals = x.samples @ weights.samples.swapaxes(1, 2)
    return net.operator("FULLY_CONNECTED", [x, weights, bias], reals, options)


@case
def masked_softmax(net):
    """The converter calibrates on the huge value with which Keras masks attention."""
    x = tensor(net, (1, 3, 5))
    return net.softmax(net.mul(x, net.constant(()), scale=9e35, zero_point=127))
