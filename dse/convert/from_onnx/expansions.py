"""Nodes that become other nodes once their inputs' shapes are known."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import onnx
from onnx import helper

from dse.convert.from_onnx.graph import StaticGraph
from dse.convert.from_onnx.rewriting import Replacement
from dse.convert.network import Array, Step
from dse.convert.recurrent import too_long
from dse.convert.source import MAX_NODES, UnsupportedError

# TFLite Micro joins no more tensors than this.
_MOST_RUNS = 10
# What comes before and after the sum.
_SUMS = {
    "ReduceL1": ("Abs", "Identity"),
    "ReduceL2": ("Mul", "Sqrt"),
    "ReduceSumSquare": ("Mul", "Identity"),
    "ReduceLogSum": ("Identity", "Log"),
}


def expand(
    proto: onnx.NodeProto, graph: StaticGraph, sequences: dict[str, list[str]]
) -> list[onnx.NodeProto] | None:
    """`sequences` holds the tensors of each sequence, and is kept up to date."""
    new, operator = Replacement(proto), proto.op_type
    if "Sequence" in operator and operator != "ReverseSequence":
        return new.nodes if _sequence(new, graph, sequences) else None
    if not all(name in graph.shapes for name in new.inputs if name):
        return None
    if operator in ("IsNaN", "IsInf") and new.inputs[0] not in graph.constants:
        new.finish("Identity", np.zeros(graph.shapes[new.inputs[0]], bool))  # int8 has neither.
    elif operator == "Einsum" and len(new.inputs) == 2:
        _einsum(new, graph)
    elif operator in ("ScatterND", "ScatterElements"):
        _scatter(new, graph)
    elif operator == "ReduceLogSumExp":
        _log_sum_exp(new)
    elif operator in _SUMS:
        before, after = _SUMS[operator]
        terms = new.add(before, *new.inputs[:1] * (2 if before == "Mul" else 1))
        axes = new.attributes.pop("axes", new.input(1))
        new.finish(after, new.add("ReduceSum", terms, axes, **new.attributes))
    return new.nodes or None


def _scatter(new: Replacement, graph: StaticGraph) -> None:
    """An assignment to fixed places, as in x[:, :2] = y, joins parts of the old and the new."""
    old, places, updates = new.inputs
    if places not in graph.constants or new.attributes.get("reduction", "none") != "none":
        return
    shape, indices = graph.shapes[old], graph.constants[places]
    if new.node.op_type == "ScatterND":
        axis, where = 0, tuple(np.moveaxis(indices, -1, 0))
    else:
        axis = new.attributes.get("axis", 0) % len(shape)
        grids = np.indices(indices.shape)
        where = *grids[:axis], indices, *grids[axis + 1 :]
    # Each element's position among the old values and, after those, the updates.
    size, count = math.prod(shape), math.prod(graph.shapes[updates])
    sources = np.arange(size).reshape(shape)
    sources[where] = size + np.arange(count).reshape(graph.shapes[updates])

    rows, rest = divmod(count * shape[axis], size)
    block = (*shape[:axis], rows, *shape[axis + 1 :])
    if not rest:
        parts = np.arange(size).reshape(shape), size + np.arange(count).reshape(block)
        joined = np.moveaxis(np.concatenate(parts, axis), axis, 0).reshape(shape[axis] + rows, -1)
        wanted = np.moveaxis(sources, axis, 0).reshape(shape[axis], -1)
        picks = np.minimum(np.searchsorted(joined[:, 0], wanted[:, 0]), len(joined) - 1)
        if np.array_equal(joined[picks], wanted):
            updates = new.add("Reshape", updates, block)
            new.finish("Identity", _picked(new, (old, updates), shape[axis], picks, axis))
            return
    old, updates = (new.add("Reshape", each, [-1]) for each in (old, updates))
    new.finish("Reshape", _picked(new, (old, updates), size, sources.ravel(), 0), shape)


def _picked(new: Replacement, both: tuple[str, str], first: int, picks: Array, axis: int) -> str:
    """Take indices of two tensors laid end to end along an axis, where one has `first` of them."""
    runs = np.split(picks, np.flatnonzero((np.diff(picks) != 1) | (picks[1:] == first)) + 1)
    if len(runs) > _MOST_RUNS:
        return new.add("Gather", new.add("Concat", *both, axis=axis), picks, axis=axis)
    parts = []
    for run in runs:
        name, start = (both[0], run[0]) if run[0] < first else (both[1], run[0] - first)
        parts.append(new.add("Slice", name, [start], [start + len(run)], [axis]))
    return new.add("Concat", *parts, axis=axis) if len(parts) > 1 else parts[0]


def _log_sum_exp(new: Replacement) -> None:
    """Subtracts the largest value first, so that the exponentials have a range that 8 bits can
    hold.
    """
    keeping: dict[str, Any] = new.attributes | {"keepdims": 1}
    kept = new.add("ReduceMax", *new.inputs, **keeping)
    peak = new.add("ReduceMax", *new.inputs, **new.attributes)
    terms = new.add("Exp", new.add("Sub", new.inputs[0], kept))
    total = new.add("ReduceSum", terms, new.attributes.pop("axes", new.input(1)), **new.attributes)
    new.finish("Add", new.add("Log", total), peak)


def _sequence(new: Replacement, graph: StaticGraph, sequences: dict[str, list[str]]) -> bool:
    operator, result = new.node.op_type, new.outputs[0]
    items, axis = sequences.get(new.input(0)), new.attributes.get("axis", 0)
    last = new.input(2 if operator == "SequenceInsert" else 1)
    if operator in ("SequenceConstruct", "SequenceEmpty"):
        sequences[result] = new.inputs
    elif last and last not in graph.constants:
        return False
    elif operator == "SplitToSequence" and new.inputs[0] in graph.shapes:
        total, sizes = graph.shapes[new.inputs[0]][axis], graph.constants.get(last, np.array(1))
        if sizes.ndim == 0:
            sizes = np.diff([*range(0, total, sizes.item()), total])
        parts = [f"{result}/{index}" for index in range(len(sizes))]
        new.add("Split", new.inputs[0], sizes.astype(np.int64), to=parts, axis=axis)
        squeezes = not last and not new.attributes.get("keepdims", 1)
        sequences[result] = [new.add("Squeeze", p, [axis]) if squeezes else p for p in parts]
    elif items is None:
        return False
    elif operator == "SequenceAt":
        new.finish("Identity", items[graph.constants[last].item()])
    elif operator == "SequenceLength":
        new.finish("Identity", len(items))
    elif operator == "SequenceInsert":
        position = graph.constants[last].item() if last else len(items)
        sequences[result] = [*items[:position], new.inputs[1], *items[position:]]
    elif operator == "ConcatFromSequence":
        stacks = new.attributes.get("new_axis")
        items = [new.add("Unsqueeze", each, [axis]) if stacks else each for each in items]
        new.finish("Concat", *items, axis=axis)
    else:
        return False
    return True


def _einsum(new: Replacement, graph: StaticGraph) -> None:
    """Writes it as one MatMul, where each index is in two of the three terms, or in all."""
    terms, arrow, result = new.attributes["equation"].replace(" ", "").partition("->")
    left, right = terms.split(",")
    shapes = [graph.shapes[name] for name in new.inputs]
    spare = [len(shape) - len(term) + 3 for shape, term in zip(shapes, (left, right), strict=True)]
    dots = "0123456"[: spare[0] if "..." in left else spare[1]]
    left, right, result = (term.replace("...", dots) for term in (left, right, result))
    sizes = dict(zip(left + right, shapes[0] + shapes[1], strict=False))
    batch = [each for each in result if each in left and each in right]
    rows = [each for each in result if each not in right]
    columns = [each for each in result if each not in left]
    summed = [each for each in left if each in right and each not in result]
    operands = [(left, (rows, summed)), (right, (summed, columns))]
    if not arrow or any(
        sorted(term) != sorted(batch + a + b) or tuple(map(sizes.get, term)) != shape
        for (term, (a, b)), shape in zip(operands, shapes, strict=True)
    ):
        return
    matrices = []
    for name, (term, groups) in zip(new.inputs, operands, strict=True):
        order = [term.index(each) for each in (*batch, *groups[0], *groups[1])]
        shape = [math.prod(sizes[each] for each in group) for group in (batch, *groups)]
        turned = new.add("Transpose", name, perm=order)
        matrices.append(new.add("Reshape", turned, shape if batch else shape[1:]))
    axes = batch + rows + columns
    product = new.add("Reshape", new.add("MatMul", *matrices), [sizes[each] for each in axes])
    new.finish("Transpose", product, perm=[axes.index(each) for each in result])


def function_body(
    proto: onnx.NodeProto, version: int, types: Mapping[str, onnx.TypeProto]
) -> tuple[list[onnx.NodeProto], int] | None:
    """The nodes by which the standard defines an operator, if it does, and their opset."""
    schema: Any = onnx.defs.get_schema(proto.op_type, version)
    if schema.has_context_dependent_function:
        version = min(schema.context_dependent_function_opset_versions)
        given = [types.get(name, onnx.TypeProto()).SerializeToString() for name in proto.input]
        data = schema.get_context_dependent_function_with_opset_version(
            version, proto.SerializeToString(), given
        )
    elif schema.has_function:
        version = min(schema.function_opset_versions)
        data = schema.get_function_with_opset_version(version)
    else:
        return None
    body = onnx.FunctionProto.FromString(data)
    names = {name: f"{proto.output[0]}/{name}" for node in body.node for name in node.output}
    names |= dict.fromkeys(body.input, "") | dict(zip(body.input, proto.input, strict=False))
    names |= {a: b for a, b in zip(body.output, proto.output, strict=False) if b}
    values = {key: each.default_value for key, each in schema.attributes.items()}
    values |= {each.name: each for each in proto.attribute}
    for node in body.node:
        _rename(node, names)
        node.name = proto.name or proto.output[0]
        for attribute in [each for each in node.attribute if each.ref_attr_name]:
            name, value = attribute.name, values[attribute.ref_attr_name]
            attribute.CopyFrom(value)
            attribute.name = name
            if not value.type:
                node.attribute.remove(attribute)
    return (list(body.node), version) if body.node else None


def unroll_loop(proto: onnx.NodeProto, graph: StaticGraph) -> Iterator[onnx.NodeProto]:
    """Each node must have been folded before the next is asked for."""
    new = Replacement(proto)
    body, (limit, condition, *carried) = new.attributes["body"], new.inputs
    loop, scans = new.outputs[0] or proto.name, list[list[str]]()
    constants = {each.name: f"{loop}/{each.name}" for each in body.initializer}
    for each in body.initializer:
        yield helper.make_node("Constant", [], [constants[each.name]], value=each)
    while True:
        if not all(name in graph.constants for name in (limit, condition) if name):
            raise UnsupportedError("the number of its steps depends on the data")
        number = len(scans)
        if limit and number >= graph.constants[limit].item():
            break
        if condition and not graph.constants[condition].item():
            break
        if len(graph.nodes) > MAX_NODES or number > MAX_NODES:
            raise UnsupportedError(too_long(f"{number} or more"))
        new.nodes = []
        given = [new.add("Identity", number, to=[f"{loop}/step{number}"])]
        given.append(condition or new.add("Identity", True, to=[f"{loop}/true{number}"]))
        names = {name: f"{name}/{loop}/step{number}" for name in _defined(body)} | constants
        names |= dict(zip((each.name for each in body.input), given + carried, strict=True))
        yield from new.nodes
        for place, original in enumerate(body.node):
            node = onnx.NodeProto.FromString(original.SerializeToString())
            _rename(node, names)
            if number:  # The first step differs, as its constant state is folded.
                graph.steps[node.output[0]] = Step(loop, str(place), number)
            yield node
        goes_on, *results = (names.get(each.name, each.name) for each in body.output)
        condition, carried = condition and goes_on, results[: len(carried)]
        scans.append(results[len(carried) :])
    new.nodes = []
    for source, output in zip(carried, new.outputs, strict=False):
        new.add("Identity", source, to=[output or f"{source}/unused"])
    for output, *steps in zip(new.outputs[len(carried) :], *scans, strict=True):
        new.add("Concat", *(new.add("Unsqueeze", each, [0]) for each in steps), to=[output], axis=0)
    yield from new.nodes


def _defined(graph: onnx.GraphProto) -> Iterator[str]:
    yield from (each.name for each in graph.input)
    yield from (each.name for each in graph.initializer)
    for node in graph.node:
        yield from filter(None, node.output)
        for attribute in node.attribute:
            yield from _defined(attribute.g)


def _rename(node: onnx.NodeProto, names: Mapping[str, str]) -> None:
    for field in (node.input, node.output):
        field[:] = [names.get(name, name) if name else "" for name in field]
    for graph in (each.g for each in node.attribute if each.HasField("g")):
        rename_values(graph, names)


def rename_values(graph: onnx.GraphProto, names: Mapping[str, str]) -> None:
    values: list[Any] = [*graph.input, *graph.output, *graph.initializer, *graph.value_info]
    for value in values:
        value.name = names.get(value.name, value.name)
    for node in graph.node:
        _rename(node, names)
