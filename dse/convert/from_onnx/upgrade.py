"""Old opsets and scikit-learn's operators, as the standard operators of opset 13.

onnx's own version converter moves a linear Upsample by half a pixel, and stops at other domains.
"""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx

from dse.convert.from_onnx.file import STANDARD_DOMAINS, opset
from dse.convert.from_onnx.quantized import QuantizedOperators
from dse.convert.from_onnx.rewriting import Replacement

NEWEST_UPGRADED = 13
# The opset that made inputs of these attributes, and their order there.
_NOW_INPUTS: dict[str, tuple[int, tuple[str, ...]]] = {
    "Slice": (10, ("starts", "ends", "axes")),
    "TopK": (10, ("k",)),
    "Clip": (11, ("min", "max")),
    "Pad": (11, ("pads", "value")),
    "Dropout": (12, ("ratio",)),
    "Split": (13, ("split",)),
    **dict.fromkeys(("Squeeze", "Unsqueeze", "ReduceSum"), (13, ("axes",))),
}


def upgrade(model: onnx.ModelProto) -> onnx.ModelProto:
    """Return a copy for the translation, which knows only the standard operators of new opsets."""
    version = opset(model) or NEWEST_UPGRADED
    model = _rewritten(model, version)
    others = [each for each in model.opset_import if each.domain not in STANDARD_DOMAINS]
    kept = [onnx.helper.make_opsetid(each.domain, each.version) for each in others]
    del model.opset_import[:]
    model.opset_import.extend([onnx.helper.make_opsetid("", max(version, NEWEST_UPGRADED)), *kept])
    return model


def standardize(model: onnx.ModelProto) -> onnx.ModelProto:
    """Return a copy for the reference. Old operators stay, so that it checks their upgrades."""
    return _rewritten(model, NEWEST_UPGRADED)


def _rewritten(model: onnx.ModelProto, version: int) -> onnx.ModelProto:
    model = copy.deepcopy(model)
    _upgrade_graph(model.graph, version)
    return model


def _upgrade_graph(graph: onnx.GraphProto, version: int) -> None:
    quantized = QuantizedOperators(graph)
    _number_the_classes(graph)
    nodes: list[onnx.NodeProto] = []
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                _upgrade_graph(attribute.g, version)
        new = Replacement(node)
        if node.domain in STANDARD_DOMAINS:
            if version < NEWEST_UPGRADED:
                _upgrade_node(new, version)
        elif node.domain == "ai.onnx.ml" and node.op_type in _LEARNED:
            _LEARNED[node.op_type](new)
        for each in new.nodes or [node]:
            nodes += quantized.rewrite(each)
    upgraded = onnx.GraphProto(node=nodes)
    del graph.node[:]
    graph.node.extend(upgraded.node)


def _number_the_classes(graph: onnx.GraphProto) -> None:
    """A classifier that looks up a word gives the word's position instead."""
    tables = {node.input[0] for node in graph.node if node.op_type == "ArrayFeatureExtractor"}
    for table in graph.initializer:
        if table.name in tables and table.data_type == onnx.TensorProto.STRING:
            positions = np.arange(len(table.string_data)).reshape(tuple(table.dims))
            table.CopyFrom(onnx.numpy_helper.from_array(positions, table.name))


def _upgrade_node(new: Replacement, version: int) -> None:
    operator, attributes = new.node.op_type, new.attributes
    since, names = _NOW_INPUTS.get(operator, (0, ()))
    if version < since:
        values = [attributes.pop(name, "") for name in names]
        while values and isinstance(values[-1], str):
            values.pop()
        values = [[each] if operator == "TopK" else each for each in values]
        new.finish(operator, new.inputs[0], *values, **attributes)
    elif operator == "Upsample" or (operator == "Resize" and version < 11):
        _resize(new)
    elif operator == "Scatter":
        new.finish("ScatterElements", *new.inputs, **attributes)
    elif operator in ("Softmax", "LogSoftmax", "Hardmax") and attributes.get("axis") != -1:
        # It took all the axes from `axis` on as one.
        flat = new.add("Flatten", new.inputs[0], axis=attributes.get("axis", 1))
        new.finish("Reshape", new.add(operator, flat, axis=1), new.add("Shape", new.inputs[0]))
    elif operator == "BatchNormalization" and "spatial" in attributes:
        _batch_norm(new)


def _resize(new: Replacement) -> None:
    """Before opset 11, the nearest pixel was the later one along an axis that shrinks."""
    source, scales = new.inputs[0], new.attributes.get("scales") or new.inputs[1]
    mode = new.attributes.get("mode", "nearest").lower().replace("bilinear", "linear")
    options: dict[str, Any] = {"mode": mode, "coordinate_transformation_mode": "asymmetric"}
    if mode == "nearest" and new.node.op_type == "Resize":
        shrinking = new.add("Min", scales, 1.0)
        source = new.add("Resize", source, "", shrinking, nearest_mode="ceil", **options)
        scales = new.add("Max", scales, 1.0)
    new.finish("Resize", source, "", scales, nearest_mode="floor", **options)


def _batch_norm(new: Replacement) -> None:
    if new.attributes.pop("spatial"):
        new.finish("BatchNormalization", *new.inputs, **new.attributes)
        return
    # It has statistics for each pixel of each channel.
    source, gain, bias, mean, variance = new.inputs
    deviation = new.add("Sqrt", new.add("Add", variance, new.attributes.get("epsilon", 1e-5)))
    scaled = new.add("Mul", new.add("Sub", source, mean), new.add("Div", gain, deviation))
    new.finish("Add", scaled, bias)


def _scaler(new: Replacement) -> None:
    centred = new.add("Sub", new.cast(new.inputs[0]), new.attributes.get("offset", [0.0]))
    new.finish("Mul", centred, new.attributes.get("scale", [1.0]))


def _normalizer(new: Replacement) -> None:
    norm, x = new.attributes.get("norm", "MAX"), new.inputs[0]
    if norm != "MAX":
        new.finish("LpNormalization", x, axis=-1, p=int(norm[1]))


def _scores(new: Replacement, count: int) -> str:
    weights = np.reshape(new.attributes["coefficients"], (count, -1))
    offsets = new.attributes.get("intercepts", [0.0])
    return new.add("Gemm", new.cast(new.inputs[0]), weights, offsets, transB=1)


_TRANSFORMS = {"NONE": "Identity", "LOGISTIC": "Sigmoid", "SOFTMAX": "Softmax"}


def _linear_regressor(new: Replacement) -> None:
    if transform := _TRANSFORMS.get(new.attributes.get("post_transform", "NONE")):
        new.finish(transform, _scores(new, new.attributes.get("targets", 1)))


def _linear_classifier(new: Replacement) -> None:
    transform = _TRANSFORMS.get(new.attributes.get("post_transform", "NONE"))
    count = len(new.attributes.get("intercepts", ()))
    if transform and count > 1:
        scores = _scores(new, count)
        labels = new.attributes.get("classlabels_ints") or range(count)
        best = new.add("ArgMax", scores, axis=1, keepdims=0)
        new.add("Gather", list(labels), best, to=new.outputs[:1])
        new.add(transform, scores, to=new.outputs[1:])


def _feature_extractor(new: Replacement) -> None:
    new.finish("Gather", new.inputs[0], new.add("Reshape", new.inputs[1], [-1]), axis=-1)


_LEARNED: dict[str, Callable[[Replacement], None]] = {
    "Scaler": _scaler,
    "Normalizer": _normalizer,
    "LinearRegressor": _linear_regressor,
    "LinearClassifier": _linear_classifier,
    "ArrayFeatureExtractor": _feature_extractor,
    "ZipMap": lambda new: new.finish("Identity", new.inputs[0]),
}
