"""Operators that go along whole axes: reductions, softmax and normalisations."""

import numpy as np

from dse.convert import operations
from dse.convert.from_onnx.arithmetic import affine
from dse.convert.from_onnx.builder import Builder, translates
from dse.convert.from_onnx.graph import Node
from dse.convert.from_onnx.layout import Layout, Value, plain
from dse.convert.network import Tensor, along, integers
from dse.convert.source import UnsupportedError

_REDUCTIONS = {
    **dict.fromkeys(("ReduceMean", "GlobalAveragePool"), "MEAN"),
    **dict.fromkeys(("ReduceMax", "GlobalMaxPool"), "REDUCE_MAX"),
    "ReduceMin": "REDUCE_MIN",
    "ReduceSum": "SUM",
}


def _with_axis_last(builder: Builder, node: Node, default: int) -> tuple[Tensor, Layout]:
    value = builder.value(node)
    axis = node.attributes.get("axis", default) % len(value.shape)
    layout = value.layout() or builder.usual_layout(node.inputs[0])
    layout = (*(each for each in layout if each != axis), axis)
    return builder.place(value, layout), layout


@translates("Softmax", "LogSoftmax")
def _softmax(builder: Builder, node: Node) -> Value:
    tensor, layout = _with_axis_last(builder, node, default=-1)
    kind = "SOFTMAX" if node.operator == "Softmax" else "LOG_SOFTMAX"
    output = builder.network.add(kind, [tensor], node.outputs[0], tensor.shape)
    builder.network.layers[-1].options = {"beta": 1.0} if kind == "SOFTMAX" else {}
    return Value.of(output, layout)


@translates("ArgMax", "ArgMin")
def _arg_max(builder: Builder, node: Node) -> Value:
    if node.attributes.get("select_last_index"):
        raise UnsupportedError("TFLite picks the first of equal values, not the last")
    tensor, layout = _with_axis_last(builder, node, default=0)
    inputs = [tensor, integers([len(layout) - 1])]
    # TFLite Micro has no int64 indices.
    kind = "ARG_MAX" if node.operator == "ArgMax" else "ARG_MIN"
    output = builder.network.add(kind, inputs, node.outputs[0], tensor.shape[:-1], dtype="int32")
    kept = Value.of(Tensor("", (*output.shape, 1)), layout)
    return Value(output, kept.positions).reshaped(builder.shape(node))


@translates(*_REDUCTIONS)
def _reduce(builder: Builder, node: Node) -> Value:
    value = builder.value(node)
    rank = len(value.shape)
    if node.operator.startswith("Global"):
        axes = list(range(2, rank))
    else:
        axes = builder.constant(node, 1, node.attributes.get("axes", [])).ravel().tolist()
        if not axes and node.attributes.get("noop_with_empty_axes"):
            return value
    axes = [axis % rank for axis in axes or range(rank)]
    tensor, layout = builder.settle(node, value)
    reduced = [index for index, axis in enumerate(layout) if axis in axes or axis is None]
    kind = _REDUCTIONS[node.operator]
    output = operations.reduce(builder.network, kind, tensor, reduced, node.outputs[0])
    return Value.of(output, layout).reshaped(builder.shape(node))


@translates("CumSum")
def _cumulative_sum(builder: Builder, node: Node) -> Value:
    tensor, layout = builder.settle(node, value := builder.value(node))
    axis = layout.index(builder.constant(node, 1).item() % len(value.shape))
    exclusive, reverse = (bool(node.attributes.get(key)) for key in ("exclusive", "reverse"))
    sums = operations.cumulative_sum(
        builder.network, tensor, axis, exclusive, reverse, node.outputs[0]
    )
    return Value.of(sums, layout)


@translates("LpNormalization")
def _unit_length(builder: Builder, node: Node) -> Value:
    tensor, layout = _with_axis_last(builder, node, default=-1)
    network, name = builder.network, node.outputs[0]
    if node.attributes.get("p", 2) == 2:
        return Value.of(network.add("L2_NORMALIZATION", [tensor], name, tensor.shape), layout)
    sizes = network.add("ABS", [tensor], f"{name}/sizes", tensor.shape)
    total = operations.reduce(network, "SUM", sizes, [len(layout) - 1], f"{name}/total")
    return Value.of(operations.elementwise(network, "DIV", [tensor, total], name), layout)


def _standardize(builder: Builder, node: Node, value: Value, first: int) -> Value:
    """Standardises over the axes from `first` on."""
    layout = value.layout() or plain(len(value.shape))
    axes = [index for index, axis in enumerate(layout) if axis is not None and axis >= first]
    tensor, epsilon = builder.place(value, layout), node.attributes.get("epsilon", 1e-5)
    return Value.of(
        operations.standardize(builder.network, tensor, axes, epsilon, node.outputs[0]), layout
    )


@translates("LayerNormalization")
def _layer_norm(builder: Builder, node: Node) -> Value:
    value = builder.value(node)
    value = _standardize(builder, node, value, node.attributes.get("axis", -1) % len(value.shape))
    return affine(builder, node, value, builder.constant(node, 1), builder.constant(node, 2, 0.0))


@translates("InstanceNormalization", "GroupNormalization")
def _group_norm(builder: Builder, node: Node) -> Value:
    value = builder.value(node)
    (batch, channels, *rest), groups = value.shape, node.attributes.get("num_groups")
    grouped = value.reshaped((batch, groups, channels // groups, *rest)) if groups else value
    result = _standardize(builder, node, grouped, 2).reshaped(value.shape)
    # Before opset 21, a GroupNormalization has one of each for a group.
    gain, bias = (
        along(np.repeat(each, channels // each.size), 1, len(value.shape))
        for each in (builder.constant(node, 1), builder.constant(node, 2))
    )
    return affine(builder, node, result, gain, bias)
