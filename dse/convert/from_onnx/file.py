"""Check an ONNX file, read it, and fix its inputs and outputs."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError

from dse.convert.network import Shape
from dse.convert.source import MAX_NODES, first_line, fixed_shapes, refuse_name
from dse.errors import InputError

OLDEST_OPSET = 7
STANDARD_DOMAINS = ("", "ai.onnx")


def read_model(path: Path) -> onnx.ModelProto:
    try:
        model = onnx.load(path, format="protobuf", load_external_data=False)
    except DecodeError as error:
        raise InputError(f"{path} is truncated or is not ONNX. Export it again.") from error
    if not model.graph.node:
        raise InputError(f"{path} holds no ONNX graph. Export the model again.")
    if len(model.graph.node) > MAX_NODES:
        raise InputError(f"{path} has more than {MAX_NODES:,} nodes, the most that dse reads.")
    newest = onnx.defs.onnx_opset_version()
    if 0 < (version := opset(model)) < OLDEST_OPSET:
        raise InputError(
            f"{path} uses opset {version}. Export it with opset_version={OLDEST_OPSET} or later."
        )
    if version > newest:
        raise InputError(
            f"{path} uses opset {version}, and the installed onnx knows up to {newest}. "
            "Run: pip install --upgrade onnx"
        )
    try:
        # This refuses locations outside the model's folder.
        onnx.load_external_data_for_model(model, str(path.parent))
    except (onnx.checker.ValidationError, OSError, ValueError) as error:
        raise InputError(
            f"The weights of {path} lie in another file, which cannot be read: "
            f"{first_line(error)}. Keep that file, whole, beside the model."
        ) from error
    onnx.checker.check_model(model)
    return model


def invalidity(model: onnx.ModelProto) -> str | None:
    """Return what ONNX's own check of types and shapes finds wrong, if anything."""
    try:
        onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True)
    except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError, ValueError) as error:
        return first_line(error)
    return None


def opset(model: onnx.ModelProto) -> int:
    return max((o.version for o in model.opset_import if o.domain in STANDARD_DOMAINS), default=0)


def prepare(
    model: onnx.ModelProto,
    name: str,
    shapes: Mapping[str, Shape],
    outputs: Sequence[str],
    states: Mapping[str, str],
) -> onnx.ModelProto:
    """Return the part of the model that computes `outputs`, with inputs of fixed shape.

    Where that part reads an input that is in `states`, it also computes that input's next value.
    """
    graph = model.graph
    computed = [output for node in graph.node for output in node.output if output]
    for output in outputs:
        if output not in computed:
            raise refuse_name(name, "tensor", output, computed)
    wanted = list(dict.fromkeys(outputs or [output.name for output in graph.output]))

    nodes, needed = _needed_for(graph, wanted)
    while more := [
        after for read, after in states.items() if read in needed and after not in wanted
    ]:
        wanted += more
        nodes, needed = _needed_for(graph, wanted)
    weights = {tensor.name for tensor in graph.initializer}
    inputs = [value for value in graph.input if value.name in needed - weights]
    if not inputs:
        raise InputError(f"No output of {name} depends on an input, so there is nothing to run.")
    fixed = fixed_shapes(name, {value.name: _dimensions(value) for value in inputs}, shapes)

    part = onnx.helper.make_graph(
        nodes,
        graph.name,
        [
            onnx.helper.make_tensor_value_info(v.name, v.type.tensor_type.elem_type, fixed[v.name])
            for v in inputs
        ],
        [onnx.ValueInfoProto(name=output) for output in wanted],
        [tensor for tensor in graph.initializer if tensor.name in needed],
    )
    return onnx.helper.make_model(
        part, opset_imports=model.opset_import, ir_version=model.ir_version
    )


def _needed_for(
    graph: onnx.GraphProto, outputs: Sequence[str]
) -> tuple[list[onnx.NodeProto], set[str]]:
    needed, nodes = set(outputs), []
    for node in reversed(graph.node):
        if needed.intersection(node.output):
            nodes.append(node)
            needed.update(_reads(node))
    return nodes[::-1], needed


def _reads(node: onnx.NodeProto) -> list[str]:
    """Its inputs, and the outer values that its branches read."""
    inner = [name for a in node.attribute for child in a.g.node for name in _reads(child)]
    returned = [value.name for a in node.attribute for value in a.g.output]
    return [name for name in [*node.input, *inner, *returned] if name]


def _dimensions(value: onnx.ValueInfoProto) -> list[int | str]:
    dims = value.type.tensor_type.shape.dim
    return [dim.dim_value if dim.dim_value > 0 else dim.dim_param or "?" for dim in dims]
