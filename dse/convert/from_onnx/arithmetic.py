"""Elementwise operators, and the nodes of a QDQ file."""

import math
from functools import reduce
from typing import Any

import numpy as np

from dse.convert import codes, operations
from dse.convert.from_onnx.builder import Builder, translates
from dse.convert.from_onnx.graph import Node
from dse.convert.from_onnx.layout import Value
from dse.convert.network import Array, Quantization, Range, Tensor, along, constant, floats
from dse.convert.source import UnsupportedError

_UNARY = {"Sigmoid": "LOGISTIC", "HardSwish": "HARD_SWISH", "Not": "LOGICAL_NOT"} | {
    name: name.upper()
    for name in (
        "Tanh",
        "Abs",
        "Neg",
        "Exp",
        "Log",
        "Sqrt",
        "Sin",
        "Cos",
        "Erf",
        "Sign",
        "Floor",
        "Ceil",
        "Round",
    )
}
BROADCASTING = {
    **{
        name: name.upper()
        for name in ("Add", "Sub", "Mul", "Div", "Pow", "Less", "Greater", "Equal")
    },
    **{"Sum": "ADD", "Mean": "ADD", "Max": "MAXIMUM", "Min": "MINIMUM", "Where": "SELECT_V2"},
    **{"LessOrEqual": "LESS_EQUAL", "GreaterOrEqual": "GREATER_EQUAL"},
    **{"And": "LOGICAL_AND", "Or": "LOGICAL_OR", "Mod": "FLOOR_MOD"},
}


def _pointwise(builder: Builder, node: Node, kind: str, value: Value, **options: Any) -> Value:
    tensor = value.tensor
    output = builder.network.add(kind, [tensor], node.outputs[0], tensor.shape, **options)
    return Value(output, value.positions)


def _beside(value: Value, values: Array | float, dtype: Any = np.float32) -> Array:
    """A constant that broadcasts to the value, in the order of the value's tensor."""
    array = np.empty(value.positions.size, dtype)
    array[value.positions] = values
    return operations.compact(array.reshape(value.tensor.shape))


def affine(
    builder: Builder, node: Node, value: Value, scale: Array | float, offset: Array | float
) -> Value:
    constants = _beside(value, scale), _beside(value, offset)
    return Value(builder.network.affine(value.tensor, node.outputs[0], *constants), value.positions)


def _clip(builder: Builder, node: Node, value: Value, limits: Range) -> Value:
    clipped = operations.clip(builder.network, value.tensor, limits, node.outputs[0])
    return Value(clipped, value.positions)


def _apply(builder: Builder, node: Node, kind: str, *operands: Tensor) -> Tensor:
    return operations.elementwise(builder.network, kind, operands, node.outputs[0])


@translates(*_UNARY)
def _unary(builder: Builder, node: Node) -> Value:
    value = builder.value(node)
    return Value(_apply(builder, node, _UNARY[node.operator], value.tensor), value.positions)


@translates("Reciprocal")
def _reciprocal(builder: Builder, node: Node) -> Value:
    value = builder.value(node)
    return Value(_apply(builder, node, "DIV", floats(1), value.tensor), value.positions)


@translates("Softplus")
def _softplus(builder: Builder, node: Node) -> Value:
    """Writes it as max(x, 0) + log(1 + exp(−|x|)), which cannot overflow."""
    value = builder.value(node)
    tail = value.tensor
    for kind, *more in (("ABS",), ("NEG",), ("EXP",), ("ADD", 1), ("LOG",)):
        tail = _apply(builder, node, str(kind), tail, *map(floats, more))
    ramp = _apply(builder, node, "MAXIMUM", value.tensor, floats(0))
    return Value(_apply(builder, node, "ADD", ramp, tail), value.positions)


@translates("Relu")
def _relu(builder: Builder, node: Node) -> Value:
    return _clip(builder, node, builder.value(node), (0, math.inf))


@translates("Clip")
def _clip_node(builder: Builder, node: Node) -> Value:
    low, high = builder.constant(node, 1, -math.inf), builder.constant(node, 2, math.inf)
    return _clip(builder, node, builder.value(node), (low.item(), high.item()))


@translates("HardSigmoid")
def _hard_sigmoid(builder: Builder, node: Node) -> Value:
    alpha, beta = node.attributes.get("alpha", 0.2), node.attributes.get("beta", 0.5)
    return _clip(builder, node, affine(builder, node, builder.value(node), alpha, beta), (0, 1))


@translates("Swish")
def _swish(builder: Builder, node: Node) -> Value:
    value = builder.value(node)
    scaled = affine(builder, node, value, node.attributes.get("alpha", 1.0), 0)
    gate = _pointwise(builder, node, "LOGISTIC", scaled).tensor
    product = builder.network.arithmetic("MUL", value.tensor, gate, node.outputs[0])
    return Value(product, value.positions)


@translates("LeakyRelu")
def _leaky_relu(builder: Builder, node: Node) -> Value:
    alpha = node.attributes.get("alpha", 0.01)
    return _pointwise(builder, node, "LEAKY_RELU", builder.value(node), alpha=alpha)


@translates("PRelu")
def _prelu(builder: Builder, node: Node) -> Value:
    value = builder.value(node)
    inputs = [value.tensor, floats(_beside(value, builder.constant(node, 1)))]
    output = builder.network.add("PRELU", inputs, node.outputs[0], value.tensor.shape)
    return Value(output, value.positions)


@translates("BatchNormalization")
def _batch_norm(builder: Builder, node: Node) -> Value:
    if node.attributes.get("training_mode"):
        raise UnsupportedError("it is in training mode; call eval() before exporting")
    value = builder.value(node)
    gain, bias, mean, variance = (
        along(builder.constant(node, index).astype(np.float64), 1, len(value.shape))
        for index in range(1, 5)
    )
    scale = gain / np.sqrt(variance + node.attributes.get("epsilon", 1e-5))
    return affine(builder, node, value, scale, bias - mean * scale)


@translates(*BROADCASTING)
def _broadcasting(builder: Builder, node: Node) -> Value:
    network, name, shape = builder.network, node.outputs[0], builder.shape(node)
    kind = BROADCASTING[node.operator]
    variables = [builder.values[each] for each in node.inputs if each in builder.values]
    lead = max(variables, key=lambda value: value.positions.size)
    layout = lead.reshaped((1,) * (len(shape) - len(lead.shape)) + lead.shape).layout()
    # Operands that are flattened the same way can stay as they are.
    in_place = layout is None and all(
        value.shape == shape and np.array_equal(value.positions, lead.positions)
        for value in variables
    )
    layout = layout or builder.usual_layout(name)
    operands = []
    for index, each in enumerate(node.inputs):
        if not in_place:
            operands.append(builder.operand(node, index, layout))
        elif each in builder.values:
            operands.append(network.reshape(builder.values[each].tensor, lead.tensor.shape))
        else:
            values = builder.constant(node, index)
            operands.append(constant(_beside(lead, values, values.dtype)))
    if kind == "DIV" and operands[0].dtype == "int32":
        raise UnsupportedError("it divides integers")
    if node.attributes.get("fmod"):
        raise UnsupportedError("TFLite's remainder has the divisor's sign; use % in place of fmod")
    if kind in ("ADD", "MUL", "MAXIMUM", "MINIMUM"):
        operands.sort(key=lambda tensor: tensor.data is not None)
        result = reduce(lambda left, right: _apply(builder, node, kind, left, right), operands)
    else:
        if kind == "POW" and operands[1].data is not None:
            operands[1] = floats(operands[1].data)
        result = _apply(builder, node, kind, *operands)
    if node.operator == "Mean":
        result = network.affine(result, name, 1 / len(operands), 0)
    return Value(result, lead.positions) if in_place else Value.of(result, layout)


def _quantization(builder: Builder, node: Node, stored: str) -> Quantization:
    scale, zero_point = builder.constant(node, 1), builder.constant(node, 2, 0)
    dtype = builder.graph.dtypes[stored]
    if dtype not in (np.int8, np.uint8, np.int16, np.uint16):
        raise UnsupportedError(f"activations must be integers of 8 or 16 bits, not {dtype}")
    if scale.size != 1 or not 0 < scale.item() < math.inf:
        raise UnsupportedError("an activation must have one positive scale")
    signed = int(zero_point.item()) - (dtype.kind == "u") * 2 ** (8 * dtype.itemsize - 1)
    return Quantization(scale.item(), signed, f"int{8 * dtype.itemsize}")


def _symmetric(stated: Quantization) -> Quantization:
    """TFLite's int16 has no zero point, so a range with one costs up to a bit."""
    is_usable = stated.dtype == "int8" or not stated.zero_point
    return stated if is_usable else Quantization.covering(*stated.range, stated.dtype)


@translates("QuantizeLinear")
def _quantize(builder: Builder, node: Node) -> Value:
    value, stated = builder.value(node), _quantization(builder, node, node.outputs[0])
    if stated.dtype == "int16" and stated.range[0] == 0:  # Its saturation does a ReLU's work.
        rectified = operations.clip(builder.network, value.tensor, (0, math.inf), node.name)
        value = Value(rectified, value.positions)
    pinned = _pointwise(builder, node, "QUANTIZE", value)
    pinned.tensor.quantization = _symmetric(stated)
    return pinned


@translates("DequantizeLinear")
def _dequantize(builder: Builder, node: Node) -> Value:
    value, new = builder.value(node), _quantization(builder, node, node.inputs[0])
    if value.tensor.quantization is None:
        raise UnsupportedError("its input must come straight from a QuantizeLinear")
    if new.dtype == "int16" and _symmetric(new) != value.tensor.quantization:
        raise UnsupportedError("on 16 bits it must have the scale of its QuantizeLinear")
    tensor = codes.reinterpret(builder.network, value.tensor, _symmetric(new), node.outputs[0])
    return Value(tensor, value.positions)
