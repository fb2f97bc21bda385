"""Work out every shape, and compute whatever does not depend on the inputs' values."""

import math
from collections.abc import Collection, Iterable

import numpy as np
import onnx
from onnx import numpy_helper

from dse.convert.from_onnx.expansions import expand, function_body, unroll_loop
from dse.convert.from_onnx.file import STANDARD_DOMAINS, opset
from dse.convert.from_onnx.graph import Dequantized, Node, StaticGraph
from dse.convert.from_onnx.reference import evaluator, transposed_sizes
from dse.convert.from_onnx.rewriting import Replacement
from dse.convert.network import Array
from dse.convert.source import MAX_ELEMENTS, UnsupportedError, first_line
from dse.errors import InputError

_NEVER_FOLDED = ("Random", "Bernoulli", "Multinomial", "Loop", "Scan", "If", "Sequence")
# Shape inference needs the values of axes, sizes and pads, never those of weights.
_LARGEST_PARAMETER = 1024
# Before this opset, shape inference keeps a pooling window that starts in the padding.
_POOLING_OPSET = 22


class MisfitError(Exception):
    """A node's inputs do not fit it. The node may be the file's, or one that dse wrote."""


def fold(model: onnx.ModelProto, name: str, translated: Collection[str]) -> StaticGraph:
    """Operators that are not `translated` give way to their definitions, where they have any."""
    folder = _Folder(model, name, translated)
    folder.visit(model.graph)
    graph = folder.graph
    needed, live = set(graph.outputs), []
    for node in reversed(graph.nodes):
        if needed.intersection(node.outputs):
            live.append(node)
            needed.update(filter(None, node.inputs))
    graph.nodes = live[::-1]
    return graph


class _Folder:
    def __init__(self, model: onnx.ModelProto, name: str, translated: Collection[str]) -> None:
        self.name, self.translated = name, translated
        self.sequences: dict[str, list[str]] = {}
        self.opset = opset(model)
        self.types: dict[str, onnx.TypeProto] = {}
        self.graph = StaticGraph(
            [value.name for value in model.graph.input],
            [value.name for value in model.graph.output],
        )
        for value in model.graph.input:
            self._set_type(value.name, value.type)

    def visit(self, graph: onnx.GraphProto) -> None:
        for tensor in graph.initializer:
            self._set_constant(tensor.name, numpy_helper.to_array(tensor))
        self._visit_nodes(graph.node)

    def _visit_nodes(self, protos: Iterable[onnx.NodeProto]) -> None:
        for proto in protos:
            node = _plain(proto)
            reads = [name for name in node.inputs if name]
            if proto.domain not in STANDARD_DOMAINS:
                self.graph.nodes.append(node)
            elif (nodes := expand(proto, self.graph, self.sequences)) is not None:
                self._visit_nodes(nodes)
            elif node.operator == "Identity" and reads[0] in self.sequences:
                self.sequences[node.outputs[0]] = self.sequences[reads[0]]
            elif node.operator == "Loop":
                self._unroll(proto, node)
            elif not all(name in self.types for name in reads):
                self.graph.nodes.append(node)
            elif node.operator == "If" and reads[0] in self.graph.constants:
                self._take_branch(node)
            elif node.operator in ("Shape", "Size") and reads[0] in self.graph.shapes:
                shape = self.graph.shapes[reads[0]]
                part = shape[node.attributes.get("start", 0) : node.attributes.get("end")]
                value = part if node.operator == "Shape" else math.prod(shape)
                self._set_constant(node.outputs[0], np.array(value, np.int64))
            else:
                self._infer(proto, reads)
                if self._is_foldable(node, reads):
                    self._evaluate(proto, node, reads)
                elif node.operator in self.translated or not self._define(proto):
                    self.graph.nodes.append(node)

    def _unroll(self, proto: onnx.NodeProto, node: Node) -> None:
        try:
            self._visit_nodes(unroll_loop(proto, self.graph))
        except UnsupportedError as error:
            self.graph.refused[node.outputs[0]] = str(error)
            self.graph.nodes.append(node)

    def _define(self, proto: onnx.NodeProto) -> bool:
        """Whether it has a definition that can be translated, which then takes its place."""
        body = function_body(proto, self.opset, self.types)
        if body is None or proto.op_type.startswith(_NEVER_FOLDED):
            return False
        own, start = self.opset, len(self.graph.nodes)
        self.opset = body[1]
        self._visit_nodes(body[0])
        self.opset = own
        if all(node.operator in self.translated for node in self.graph.nodes[start:]):
            return True
        del self.graph.nodes[start:]
        return False

    def _take_branch(self, node: Node) -> None:
        taken = bool(self.graph.constants[node.inputs[0]].item())
        branch = node.attributes["then_branch" if taken else "else_branch"]
        self.visit(branch)
        self._visit_nodes(
            onnx.helper.make_node("Identity", [inner.name], [outer])
            for inner, outer in zip(branch.output, node.outputs, strict=True)
        )

    def _infer(self, proto: onnx.NodeProto, reads: list[str]) -> None:
        if any(attribute.HasField("g") for attribute in proto.attribute):
            return
        parameters = {
            name: numpy_helper.from_array(self.graph.constants[name], name)
            for name in reads
            if name in self.graph.constants
            and self.graph.constants[name].size <= _LARGEST_PARAMETER
        }
        if proto.op_type == "ConvTranspose" and all(name in self.graph.shapes for name in reads):
            self._infer_transposed(proto, reads)
            return
        version = max(self.opset, _POOLING_OPSET) if proto.op_type.endswith("Pool") else self.opset
        try:
            types = onnx.shape_inference.infer_node_outputs(
                onnx.defs.get_schema(proto.op_type, version),
                proto,
                {name: self.types[name] for name in reads},
                parameters,
                opset_imports=[onnx.helper.make_opsetid("", version)],
            )
        except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError) as error:
            raise MisfitError(
                f"The inputs of {proto.op_type} {proto.name or proto.output[0]!r} in {self.name} "
                f"do not fit it: {first_line(error)}"
            ) from error
        for name, inferred in types.items():
            self._set_type(name, inferred)
        if proto.op_type == "Resize" and proto.output[0] in self.graph.shapes:
            self._infer_resized(Replacement(proto))

    def _infer_resized(self, resize: Replacement) -> None:
        """onnx makes 6 of 10 × 0.7, where ONNX Runtime and PyTorch make 7."""
        scales, source = self.graph.constants.get(resize.input(2)), resize.inputs[0]
        if scales is not None and scales.size and source in self.graph.shapes:
            shape = np.array(self.graph.shapes[source])
            axes = resize.attributes.get("axes", range(len(shape)))
            shape[axes] = shape[axes].astype(np.float32) * scales
            element = self.types[source].tensor_type.elem_type
            resized = onnx.helper.make_tensor_type_proto(element, shape.tolist())
            self._set_type(resize.outputs[0], resized)

    def _infer_transposed(self, proto: onnx.NodeProto, reads: list[str]) -> None:
        """onnx's own inference is wrong for `output_shape` and for SAME."""
        attributes, (source, weights) = Replacement(proto).attributes, reads[:2]
        (batch, _, *sizes), (_, filters, *kernel) = (
            self.graph.shapes[n] for n in (source, weights)
        )
        outputs, _ = transposed_sizes(attributes, tuple(sizes), tuple(kernel))
        shape = [batch, filters * attributes.get("group", 1), *outputs.tolist()]
        element = self.types[source].tensor_type.elem_type
        self._set_type(proto.output[0], onnx.helper.make_tensor_type_proto(element, shape))

    def _is_foldable(self, node: Node, reads: list[str]) -> bool:
        if node.operator == "CastLike":
            return reads[0] in self.graph.constants
        return not node.operator.startswith(_NEVER_FOLDED) and all(
            name in self.graph.constants for name in reads
        )

    def _evaluate(self, proto: onnx.NodeProto, node: Node, reads: list[str]) -> None:
        constants, dequantized = self.graph.constants, self.graph.dequantized
        # Only CastLike reads a value that is not constant, and only for its type.
        feeds = {n: constants.get(n, np.zeros(1, self.graph.dtypes[n])) for n in reads}
        outputs = [name for name in node.outputs if name]
        graph = onnx.helper.make_graph(
            [proto],
            "node",
            [onnx.helper.make_value_info(name, self.types[name]) for name in feeds],
            [onnx.ValueInfoProto(name=name) for name in outputs],
        )
        with np.errstate(all="ignore"):
            results = evaluator(graph, self.opset).run(None, feeds)
        for name, result in zip(outputs, results, strict=True):
            self._set_constant(name, np.asarray(result))

        if node.operator == "DequantizeLinear" and not node.attributes.get("block_size"):
            steps, scale, *zero_point = (constants[name] for name in reads)
            axis = node.attributes.get("axis", 1) % max(steps.ndim, 1)
            shape = [-1 if each == axis else 1 for each in range(steps.ndim)]
            offset = zero_point[0].astype(np.int64) if zero_point else np.zeros(1, np.int64)
            dequantized[outputs[0]] = Dequantized(
                steps, np.broadcast_to(scale.reshape(shape), steps.shape), offset.reshape(shape)
            )
        elif node.operator == "Identity" and reads[0] in dequantized:
            dequantized[outputs[0]] = dequantized[reads[0]]
        elif node.operator == "Transpose" and reads[0] in dequantized:
            old, order = dequantized[reads[0]], node.attributes.get("perm")
            dequantized[outputs[0]] = Dequantized(
                *(array.transpose(order) for array in (old.steps, old.scale, old.zero_point))
            )

    def _set_constant(self, name: str, value: Array) -> None:
        self.graph.constants[name] = value
        element = onnx.helper.np_dtype_to_tensor_dtype(value.dtype)
        self._set_type(name, onnx.helper.make_tensor_type_proto(element, value.shape))

    def _set_type(self, name: str, inferred: onnx.TypeProto) -> None:
        self.types[name] = inferred
        tensor = inferred.tensor_type
        if not tensor.elem_type or not tensor.HasField("shape"):
            return
        if not all(dim.HasField("dim_value") for dim in tensor.shape.dim):
            return
        shape = tuple(dim.dim_value for dim in tensor.shape.dim)
        if min(shape, default=0) < 0 or math.prod(shape) > MAX_ELEMENTS:
            raise InputError(
                f"Tensor {name!r} of {self.name} would have the shape {list(shape)}; a tensor "
                f"holds 0 to {MAX_ELEMENTS:,} values. Check the size of the input."
            )
        self.graph.shapes[name] = shape
        self.graph.dtypes[name] = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)


def _plain(proto: onnx.NodeProto) -> Node:
    standard = proto.domain in STANDARD_DOMAINS
    return Node(
        proto.op_type if standard else f"{proto.domain}.{proto.op_type}",
        proto.name or proto.output[0],
        tuple(proto.input),
        tuple(proto.output),
        Replacement(proto).attributes,
    )
