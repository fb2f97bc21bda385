"""Dense layers and products of matrices."""

import math
from typing import Any

import numpy as np

from dse.convert.from_onnx.builder import MAX_RANK, Builder, translates
from dse.convert.from_onnx.graph import Node
from dse.convert.from_onnx.layout import Value, is_identity, plain
from dse.convert.network import Tensor, floats
from dse.convert.source import UnsupportedError


@translates("Gemm", "MatMul")
def _dense(builder: Builder, node: Node) -> Value:
    if not builder.is_constant(node, 1) or builder.constant(node, 1).ndim != 2:
        return _matrix_product(builder, node)
    value, shape = builder.value(node), builder.shape(node)
    positions = value.positions
    if node.attributes.get("transA"):
        positions = positions.swapaxes(-1, -2)
    rows = positions.reshape(-1, positions.shape[-1])
    # A flattened NHWC map needs no TRANSPOSE: the weights take its order instead.
    order = np.argsort(rows[0])
    if not is_identity(rows[:, order]):
        order = np.arange(rows.shape[1])
    tensor = builder.gather(value.tensor, positions[..., order])
    transposed = node.attributes.get("transB")
    weights = builder.weights(node, lambda w: (w if transposed else w.T)[:, order], axis=0)

    has_addend = node.inputs[2:] and node.inputs[2] in builder.values
    beta = node.attributes.get("beta", 1.0)
    addend = np.zeros(()) if has_addend else builder.constant(node, 2, 0.0) * beta
    alpha = node.attributes.get("alpha", 1.0)
    is_bias = alpha == 1 and math.prod(addend.shape[:-1]) == 1
    bias = floats(np.broadcast_to(addend.ravel() if is_bias else 0, shape[-1:]))
    name, network = node.outputs[0], builder.network
    output = network.add(
        "FULLY_CONNECTED", [tensor, weights, bias], name, shape, keep_num_dims=len(shape) != 2
    )
    if not is_bias:
        output = network.affine(output, name, alpha, addend)
    if has_addend:
        operand = builder.operand(node, 2, plain(len(shape)))
        scaled = network.affine(operand, f"{name}/addend", beta, 0)
        output = network.arithmetic("ADD", output, scaled, name)
    return Value.in_order(output)


def _matrix_product(builder: Builder, node: Node) -> Value:
    """Multiplies two activations, as in attention, or one by a stack of constant matrices."""
    network, name, shape = builder.network, node.outputs[0], builder.shape(node)
    if len(shape) > MAX_RANK:
        raise UnsupportedError(f"it has more than {MAX_RANK} axes")
    operands: list[Tensor] = []
    options: dict[str, Any] = {}
    for index, (flag, option) in enumerate((("transA", "adj_x"), ("transB", "adj_y"))):
        options[option], value = (
            bool(node.attributes.get(flag)),
            builder.values.get(node.inputs[index]),
        )
        if value and index and len(value.shape) > 1 and not is_identity(value.positions):
            swapped = value.positions.swapaxes(-1, -2)
            # Kernels read both operands along the axis that is summed.
            options[option] = not options[option]
            tensor = builder.place(Value(value.tensor, swapped), plain(swapped.ndim))
        else:
            tensor = builder.plainly(node, index)
        if len(tensor.shape) == 1:
            tensor = network.reshape(tensor, (*tensor.shape, 1) if index else (1, *tensor.shape))
        operands.append(tensor)
    left, right = (each.shape for each in operands)
    batch = np.broadcast_shapes(left[:-2], right[:-2])
    whole = (*batch, left[-1 if options["adj_x"] else -2], right[-2 if options["adj_y"] else -1])
    product = network.add("BATCH_MATMUL", operands, name, whole, **options)
    if node.operator == "Gemm":
        addend = builder.constant(node, 2, 0.0) * node.attributes.get("beta", 1.0)
        product = network.affine(product, name, node.attributes.get("alpha", 1.0), addend)
    return Value.in_order(product).reshaped(shape)
