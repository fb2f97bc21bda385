"""Operators that only move or rename elements."""

import math
from collections.abc import Mapping

import numpy as np

from dse.convert import codes, operations
from dse.convert.from_onnx.builder import Builder, translates
from dse.convert.from_onnx.graph import Node
from dse.convert.from_onnx.layout import CHANNELS_LAST, Value, as_transpose, plain
from dse.convert.network import BYTE_INPUTS, LOWEST, floats, integers, tensor_type
from dse.convert.source import UnsupportedError

RESHAPES = ("Reshape", "Flatten", "Squeeze", "Unsqueeze")


@translates(*RESHAPES)
def _reshape(builder: Builder, node: Node) -> Value:
    value, shape = builder.value(node), builder.shape(node)
    if math.prod(shape) != value.positions.size:
        raise UnsupportedError(f"{list(value.shape)} does not fit {list(shape)}")
    return value.reshaped(shape)


@translates("Transpose")
def _transpose(builder: Builder, node: Node) -> Value:
    value = builder.value(node)
    order = node.attributes.get("perm")
    if as_transpose(value.positions.transpose(order)) is None:
        # A reshape cut across the axes in memory, so the two steps do not merge into one.
        layout = plain(len(value.shape))
        value = Value.of(builder.place(value, layout), layout)
    return Value(value.tensor, value.positions.transpose(order))


@translates("Identity", "Dropout")
def _identity(builder: Builder, node: Node) -> Value:
    if builder.constant(node, 2, False).any():
        raise UnsupportedError("it is in training mode; call eval() before exporting")
    return builder.value(node)


@translates("Cast", "CastLike")
def _cast(builder: Builder, node: Node) -> Value:
    value = builder.value(node)
    old, new = (builder.graph.dtypes[name] for name in (node.inputs[0], node.outputs[0]))
    if new.kind not in "fiub" or (new.kind in "iu" and new.itemsize < 4 and old != new):
        raise UnsupportedError(f"it turns {old} into {new}")
    if old == new:
        return value
    network, name, tensor = builder.network, node.outputs[0], value.tensor
    if builder.grid(node):
        tensor = codes.reinterpret(network, tensor, BYTE_INPUTS[old.name], name)
    return Value(codes.cast(network, tensor, tensor_type(new), name), value.positions)


@translates("Tile")
def _tile(builder: Builder, node: Node) -> Value:
    tensor, layout = builder.settle(node, builder.value(node))
    shape = builder.output_shape(node, layout)
    inputs = [tensor, integers(np.floor_divide(shape, tensor.shape))]
    return Value.of(builder.network.add("TILE", inputs, node.outputs[0], shape), layout)


@translates("DepthToSpace", "SpaceToDepth")
def _blocks(builder: Builder, node: Node) -> Value:
    network, name, layout = builder.network, node.outputs[0], CHANNELS_LAST[4]
    tensor, size = builder.place(builder.value(node), layout), node.attributes["blocksize"]
    shape, is_shuffle = builder.output_shape(node, layout), node.attributes.get("mode") == "CRD"
    # PyTorch's PixelShuffle has each channel's block together, and TFLite each pixel's channels.
    order = np.arange(max(shape[3], tensor.shape[3])).reshape(-1, size * size).T.ravel()
    if node.operator == "SpaceToDepth":
        tensor = network.add("SPACE_TO_DEPTH", [tensor], name, shape, block_size=size)
        if is_shuffle:
            tensor = operations.gather(network, tensor, integers(np.argsort(order)), 3, name)
        return Value.of(tensor, layout)
    if is_shuffle:
        tensor = operations.gather(network, tensor, integers(order), 3, f"{name}/channels")
    return Value.of(network.add("DEPTH_TO_SPACE", [tensor], name, shape, block_size=size), layout)


@translates("Expand")
def _expand(builder: Builder, node: Node) -> Value:
    """Arithmetic after PyTorch's expand_as broadcasts by itself."""
    value, shape, graph = builder.value(node), builder.shape(node), builder.graph
    if value.positions.size == math.prod(shape):
        return value.reshaped(shape)
    expanded = {each.outputs[0] for each in graph.nodes if each.operator == "Expand"}
    readers = [each for each in graph.nodes if node.outputs[0] in each.inputs]
    if node.outputs[0] in graph.outputs or not all(
        reader.operator in ("Add", "Sub", "Mul")
        and any(
            graph.shapes.get(name) == shape and name not in graph.constants
            for name in set(reader.inputs) - expanded
        )
        for reader in readers
    ):
        layout = builder.usual_layout(node.outputs[0])
        whole = builder.output_shape(node, layout)
        inputs = [builder.operand(node, 0, layout), integers(whole)]
        return Value.of(builder.network.add("BROADCAST_TO", inputs, node.outputs[0], whole), layout)
    return value


@translates("Concat")
def _concatenate(builder: Builder, node: Node) -> Value:
    network, name, shape = builder.network, node.outputs[0], builder.shape(node)
    axis = node.attributes["axis"] % len(shape)
    present = [i for i, each in enumerate(node.inputs) if math.prod(builder.graph.shapes[each])]
    values = [builder.values[each] for each in node.inputs if each in builder.values]
    layouts = [value.layout() for value in values]
    if None in layouts and len(values) == len(present) and math.prod(shape[:axis]) == 1:
        # Flattened maps on their way to a dense layer: join them as they lie.
        parts = [network.reshape(v.tensor, (1, v.positions.size)) for v in values]
        starts = np.cumsum([0] + [value.positions.size for value in values])
        joined = network.add("CONCATENATION", parts, name, (1, starts[-1]), axis=1)
        moved = [value.positions + start for value, start in zip(values, starts, strict=False)]
        return Value(joined, np.concatenate(moved, axis))
    largest = max(range(len(values)), key=lambda index: values[index].positions.size)
    layout = layouts[largest] or builder.usual_layout(name)
    parts = [builder.operand(node, index, layout) for index in present]
    joined = network.add(
        "CONCATENATION", parts, name, builder.output_shape(node, layout), axis=layout.index(axis)
    )
    return Value.of(joined, layout)


def _select(builder: Builder, node: Node, name: str, picks: Mapping[int, range]) -> Value:
    tensor, layout = builder.settle(node, builder.value(node))
    ranges = [
        range(size) if axis is None else picks.get(axis, range(size))
        for axis, size in zip(layout, tensor.shape, strict=True)
    ]
    shape = tuple(len(each) for each in ranges)
    if 0 in shape:
        raise UnsupportedError("it selects nothing")
    begin = integers([each.start for each in ranges])
    if any(each.step != 1 for each in ranges):
        # A backward slice that ends at the first element has no index to end before.
        to_the_start = sum(1 << axis for axis, each in enumerate(ranges) if each.stop < 0)
        end, steps = integers([r.stop for r in ranges]), integers([r.step for r in ranges])
        tensor = builder.network.add(
            "STRIDED_SLICE", [tensor, begin, end, steps], name, shape, end_mask=to_the_start
        )
    elif shape != tensor.shape:
        tensor = builder.network.add("SLICE", [tensor, begin, integers(shape)], name, shape)
    return Value.of(tensor, layout)


@translates("Slice")
def _slice(builder: Builder, node: Node) -> Value:
    value = builder.value(node)
    starts, ends = builder.constant(node, 1).tolist(), builder.constant(node, 2).tolist()
    axes = builder.constant(node, 3, range(len(starts))).tolist()
    steps = builder.constant(node, 4, [1] * len(starts)).tolist()
    picks = {
        axis % len(value.shape): range(value.shape[axis])[start:end:step]
        for axis, start, end, step in zip(axes, starts, ends, steps, strict=True)
    }
    return _select(builder, node, node.outputs[0], picks)


@translates("ReverseSequence")
def _reverse(builder: Builder, node: Node) -> Value:
    """tf2onnx writes the backward half of Keras's Bidirectional with this."""
    axis = node.attributes.get("time_axis", 0)
    steps = builder.value(node).shape[axis]
    if np.any(builder.constant(node, 1) != steps):
        raise UnsupportedError("it must reverse whole sequences")
    return _select(builder, node, node.outputs[0], {axis: range(steps)[::-1]})


@translates("Split")
def _split(builder: Builder, node: Node) -> list[Value]:
    value, start, parts = builder.value(node), 0, []
    builder.shape(node)
    axis = node.attributes.get("axis", 0) % len(value.shape)
    for name in node.outputs:
        end = start + builder.graph.shapes[name][axis]
        parts.append(_select(builder, node, name, {axis: range(start, end)}))
        start = end
    return parts


@translates("Gather")
def _gather(builder: Builder, node: Node) -> Value:
    network, name = builder.network, node.outputs[0]
    axis = node.attributes.get("axis", 0) % len(builder.graph.shapes[node.inputs[0]])
    if not builder.is_constant(node, 1):
        table, picks = builder.plainly(node, 0), builder.plainly(node, 1)
        if table.data is not None and np.array_equal(table.data, np.arange(table.data.size)):
            return Value.in_order(operations.cast(network, picks, table.dtype, name))
        return Value.in_order(operations.gather(network, table, picks, axis, name))
    value, indices = builder.value(node), builder.constant(node, 1).ravel().tolist()
    indices = [index + value.shape[axis] if index < 0 else index for index in indices]
    step = (indices[1] - indices[0] if len(indices) > 1 else 0) or 1
    pick = range(indices[0], indices[-1] + (1 if step > 0 else -1), step)
    if list(pick) != indices or not 0 <= min(indices) <= max(indices) < value.shape[axis]:
        tensor, layout = builder.settle(node, value)
        picked = operations.gather(network, tensor, integers(indices), layout.index(axis), name)
        return Value.of(picked, layout).reshaped(builder.shape(node))
    return _select(builder, node, node.outputs[0], {axis: pick}).reshaped(builder.shape(node))


@translates("GatherND")
def _gather_points(builder: Builder, node: Node) -> Value:
    if node.attributes.get("batch_dims"):
        raise UnsupportedError("its indices must be the same for the whole batch")
    tensor, points = builder.plainly(node), builder.constant(node, 1)
    return Value.in_order(
        operations.gather_points(builder.network, tensor, points, node.outputs[0])
    )


@translates("Pad")
def _pad(builder: Builder, node: Node) -> Value:
    value, name = builder.value(node), node.outputs[0]
    mode, rank = node.attributes.get("mode", "constant"), len(value.shape)
    pads = np.zeros((rank, 2), np.int64)
    pads[builder.constant(node, 3, range(rank))] = builder.constant(node, 1).reshape(2, -1).T
    crops = np.maximum(-pads, 0).tolist()
    picks = {a: range(cut[0], value.shape[a] - cut[1]) for a, cut in enumerate(crops) if any(cut)}
    tensor, layout = builder.settle(node, _select(builder, node, name, picks) if picks else value)
    widths = np.array([(0, 0) if axis is None else np.maximum(pads[axis], 0) for axis in layout])
    if mode == "reflect" and widths.any() and np.all(widths.max(axis=1) < tensor.shape):
        shape = builder.output_shape(node, layout)
        tensor = builder.network.add("MIRROR_PAD", [tensor, integers(widths)], name, shape)
    elif mode != "constant":
        for axis, width in enumerate(widths):
            sources = integers(np.pad(np.arange(tensor.shape[axis]), width, mode))
            tensor = operations.gather(builder.network, tensor, sources, axis, name)
    elif widths.any():
        fill = max(builder.constant(node, 2, 0).item(), LOWEST)
        if grid := builder.grid(node):
            code = fill - 128 * (builder.graph.dtypes[name] == np.uint8)
            fill = (code - grid.zero_point) * grid.scale
        inputs = [tensor, integers(widths), *([floats(fill)] if fill else [])]
        shape = builder.output_shape(node, layout)
        tensor = builder.network.add("PADV2" if fill else "PAD", inputs, name, shape)
    return Value.of(tensor, layout)
