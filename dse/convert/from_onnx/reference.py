"""ONNX's reference runtime, with the operators that it gets wrong put right.

These follow the specification, and share no code with the translations that they check.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun
from onnx.reference.ops import load_op

from dse.convert.from_onnx.old_operators import OLD_OPERATORS, interpolated, padded
from dse.convert.from_onnx.rewriting import Replacement
from dse.convert.network import Array, Shape, along

Attributes = Mapping[str, Any]
DEFAULT_ACTIVATIONS = {
    "RNN": ["Tanh"],
    "GRU": ["Sigmoid", "Tanh"],
    "LSTM": ["Sigmoid", "Tanh", "Tanh"],
}
# Before these opsets it lacks the operator or gets it wrong, and later ones only added to it.
_AS_NEWEST = {"DequantizeLinear": 19, "QuantizeLinear": 13, "BatchNormalization": 14}
_THEIR_RESIZE = load_op("", "Resize", onnx.defs.onnx_opset_version())
_ROUNDINGS: dict[str, Callable[[Array], Array]] = {
    "floor": np.floor,
    "ceil": np.ceil,
    "round_prefer_floor": lambda places: np.floor(places) + (places % 1 > 0.5),
    "round_prefer_ceil": lambda places: np.floor(places) + (places % 1 >= 0.5),
}


def evaluator(graph: onnx.GraphProto, version: int) -> Any:
    newest = onnx.defs.onnx_opset_version()
    later = [
        type(name, (load_op("", name, newest),), {"op_domain": ""})
        for name, since in _AS_NEWEST.items()
        if version < since
    ]
    old = [_mended(name, run) for name, (until, run) in OLD_OPERATORS.items() if version < until]
    kept = {each.__name__: each for each in (*later, *_MENDED, *old)}
    return ReferenceEvaluator(graph, opsets={"": version}, new_ops=list(kept.values()))


def _each_axis(attributes: Attributes, name: str, rank: int, default: int) -> Array:
    return np.array(attributes.get(name) or [default] * rank)


def transposed_sizes(attributes: Attributes, sizes: Shape, kernel: Shape) -> tuple[Array, Array]:
    """Returns the sizes of a ConvTranspose's output, and how much is cut from before it."""
    rank = len(sizes)
    strides, dilations = (_each_axis(attributes, key, rank, 1) for key in ("strides", "dilations"))
    whole = strides * (np.array(sizes) - 1) + (np.array(kernel) - 1) * dilations + 1
    whole += _each_axis(attributes, "output_padding", rank, 0)
    automatic = attributes.get("auto_pad", "NOTSET")
    if "output_shape" in attributes:
        outputs = np.array(attributes["output_shape"][-rank:])
    elif automatic.startswith("SAME"):
        outputs = np.minimum(strides * sizes, whole)  # As ONNX Runtime, for a short kernel.
    else:
        before, after = _each_axis(attributes, "pads", 2 * rank, 0).reshape(2, rank)
        return whole - before - after, before
    total = np.maximum(whole - outputs, 0)
    return outputs, total // 2 if automatic == "SAME_UPPER" else total - total // 2


def _conv_transpose(_: str, attributes: Attributes, x: Array, w: Array, b: Any = None) -> Any:
    sizes, kernel, groups = x.shape[2:], w.shape[2:], attributes.get("group", 1)
    outputs, before = transposed_sizes(attributes, sizes, kernel)
    strides, dilations = (
        _each_axis(attributes, k, len(sizes), 1) for k in ("strides", "dilations")
    )
    room = np.maximum(strides * sizes + dilations * kernel, before + outputs)
    y = np.zeros((len(x), groups * w.shape[1], *room), x.dtype)
    grouped = x.reshape(len(x), groups, -1, *sizes)
    for tap in np.ndindex(*kernel):
        weights = w[:, :, *tap].reshape(groups, -1, w.shape[1])
        places = map(slice, dilations * tap, dilations * tap + strides * sizes, strides)
        products = np.einsum("ngi...,gio->ngo...", grouped, weights)
        y[:, :, *places] += products.reshape(len(x), -1, *sizes)
    y = y[:, :, *map(slice, before, before + outputs)]
    return (y if b is None else y + along(b, 1, y.ndim),)


def _pool(operator: str, attributes: Attributes, x: Array) -> Any:
    """Both kinds can go axis by axis."""
    rank, automatic = x.ndim - 2, attributes.get("auto_pad", "NOTSET")
    pads = _each_axis(attributes, "pads", 2 * rank, 0).reshape(2, rank).T
    strides, dilations = (_each_axis(attributes, key, rank, 1) for key in ("strides", "dilations"))
    windows = zip(attributes["kernel_shape"], strides, dilations, pads, strict=True)
    for axis, (kernel, stride, dilation, (before, after)) in enumerate(windows, 2):
        size, span = x.shape[axis], (kernel - 1) * dilation + 1
        if automatic.startswith("SAME"):
            total = max((math.ceil(size / stride) - 1) * stride + span - size, 0)
            before = total // 2 if automatic == "SAME_UPPER" else total - total // 2
            after = total - before
        overhang = stride - 1 if attributes.get("ceil_mode") else 0
        results = []
        for start in range(-before, min(size + after - span + overhang + 1, size), stride):
            taps = range(start, min(start + span, size + after), dilation)
            inside = x.take([tap for tap in taps if 0 <= tap < size], axis)
            count = len(taps) if attributes.get("count_include_pad") else inside.shape[axis]
            results.append(inside.max(axis) if operator == "MaxPool" else inside.sum(axis) / count)
        x = np.stack(results, axis)
    return x, np.zeros(x.shape, np.int64)  # A model that reads MaxPool's indices is refused.


def _pad(
    _: str, attributes: Attributes, x: Array, pads: Array, fill: Any = None, axes: Any = None
) -> Any:
    widths = np.zeros((2, x.ndim), np.int64)
    widths[:, range(x.ndim) if axes is None else axes] = pads.reshape(2, -1)
    return (padded(x, widths, attributes.get("mode"), 0 if fill is None else fill.item()),)


def _resize(self: Any, x: Array, *inputs: Any, **options: Any) -> Any:
    """Its own works in float64, and so takes other sizes and pixels than ONNX Runtime."""
    attributes, (_, scales, sizes, *_) = Replacement(self.onnx_node).attributes, (*inputs, None)
    mode = attributes.get("mode", "nearest")
    transform = attributes.get("coordinate_transformation_mode", "half_pixel")
    policy = attributes.get("keep_aspect_ratio_policy", "stretch")
    is_plain = policy == "stretch" and not attributes.get("antialias")
    if not is_plain or mode == "cubic" or transform == "tf_crop_and_resize":
        return _THEIR_RESIZE._run(self, x, *inputs, **options)
    dtype, is_scaled = x.dtype, scales is not None and scales.size
    for number, axis in enumerate(attributes.get("axes", range(x.ndim))):
        size = np.float32(x.shape[axis])
        count = int(size * scales[number]) if is_scaled else int(sizes[number])
        scale = scales[number] if is_scaled else count / size
        places = _places(transform, size, count, scale).clip(0, size - 1)
        if mode == "nearest":
            rounded = _ROUNDINGS[attributes.get("nearest_mode", "round_prefer_floor")](places)
            x = x.take(rounded.astype(int), axis)
        else:
            x = interpolated(x, places, axis)
    return (x.astype(dtype),)


def _places(transform: str, size: Any, count: int, scale: Any) -> Array:
    outputs = np.arange(count, dtype=np.float32)
    if transform == "align_corners":
        return np.asarray(outputs * (size - 1) / max(count - 1, 1))
    if transform == "asymmetric" or (transform == "pytorch_half_pixel" and count == 1):
        return np.asarray(outputs / scale)
    shift = 0 if transform == "tf_half_pixel_for_nn" else -0.5
    if transform == "half_pixel_symmetric":
        shift += size / 2 * (1 - count / (size * scale))
    return np.asarray((outputs + 0.5) / scale + shift)


def activations_of(operator: str, attributes: Attributes) -> list[tuple[str, float, float]]:
    """A recurrent node's, for both directions, each with its alpha and beta."""
    names = [each.decode() for each in attributes.get("activations", ())]
    alphas, betas = (iter(attributes.get(f"activation_{key}", ())) for key in ("alpha", "beta"))
    return [
        (name, next(alphas, 0.2), next(betas, 0.5)) if name == "hardsigmoid" else (name, 0, 0)
        for name in map(str.lower, names or DEFAULT_ACTIVATIONS[operator] * 2)
    ]


def _activation(name: str, alpha: float, beta: float) -> Callable[[Array], Array]:
    return {
        "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
        "tanh": lambda x: np.tanh(x),
        "relu": lambda x: np.maximum(x, 0),
        "hardsigmoid": lambda x: np.clip(alpha * x + beta, 0, 1),
    }[name]


def _recurrent(operator: str, attributes: Attributes, *inputs: Any) -> Any:
    padded: list[Any] = [*inputs, *[None] * 4]
    x, weights, recurrences, biases, _, *firsts = padded[:7]
    if batch_first := attributes.get("layout"):
        x, *firsts = (each if each is None else each.swapaxes(0, 1) for each in (x, *firsts))
    functions = [_activation(*each) for each in activations_of(operator, attributes)]
    count, results = len(DEFAULT_ACTIVATIONS[operator]), []
    for side, (w, r) in enumerate(zip(weights, recurrences, strict=True)):
        f, g, last = (functions[side * count : (side + 1) * count] * 3)[:3]
        wb, rb = np.split(np.zeros(2 * len(w), x.dtype) if biases is None else biases[side], 2)
        zeros = np.zeros((x.shape[1], r.shape[1]), x.dtype)
        h, c = (zeros if each is None else each[side] for each in firsts)
        order, y = -1 if side or attributes.get("direction") == "reverse" else 1, []
        for row in x[::order]:
            driven, recalled = row @ w.T + wb, h @ r.T + rb
            if operator == "RNN":
                h = f(driven + recalled)
            elif operator == "LSTM":
                i, o, forget, news = np.split(driven + recalled, 4, 1)
                c = f(forget) * c + f(i) * g(news)
                h = f(o) * last(c)
            else:
                z, reset, _ = np.split(f(driven + recalled), 3, 1)
                after = attributes.get("linear_before_reset")
                recalled = np.tile(reset, 3) * recalled if after else (reset * h) @ r.T + rb
                h = (1 - z) * g(np.split(driven + recalled, 3, 1)[2]) + z * h
            y.append(h)
        results.append((np.stack(y[::order]), h, c))
    sequences, hs, cs = (np.stack(each, -3) for each in zip(*results, strict=True))
    if batch_first:
        return sequences.transpose(2, 0, 1, 3), hs.swapaxes(0, 1), cs.swapaxes(0, 1)
    return sequences, hs, cs


def _mended(name: str, function: Callable[..., Sequence[Array]]) -> type:
    def run(self: Any, *inputs: Array, **_: Any) -> tuple[Array, ...]:
        node = self.onnx_node
        return tuple(function(name, Replacement(node).attributes, *inputs)[: len(node.output)])

    return type(name, (OpRun,), {"op_domain": "", "_run": run})


def _loop(self: Any, limit: Any, goes_on: Any, *carried: Array, context: Any, **_: Any) -> Any:
    """Its own joins the steps' results along their first axis, not along a new one."""
    scans: list[list[Array]] = []
    while (goes_on is None or goes_on) and (limit is None or len(scans) < limit):
        given = np.array(len(scans)), np.array(True), *carried
        feeds = context | dict(zip(self.body.input_names, given, strict=True))
        again, *results = self.body.run(None, feeds)
        goes_on, carried = None if goes_on is None else again, tuple(results[: len(carried)])
        scans.append(results[len(carried) :])
    return *carried, *(np.stack(steps) for steps in zip(*scans, strict=True))


_MENDED = [
    type("Loop", (OpRun,), {"op_domain": "", "_run": _loop, "need_context": lambda _: True}),
    _mended("ConvTranspose", _conv_transpose),
    _mended("Pad", _pad),
    type("Resize", (OpRun,), {"op_domain": "", "_run": _resize}),
    *(_mended(name, _pool) for name in ("MaxPool", "AveragePool")),
    *(_mended(name, _recurrent) for name in DEFAULT_ACTIVATIONS),
]
