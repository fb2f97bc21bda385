"""What operators meant before opset 13, for the reference.

ONNX's reference runtime lacks these forms, or gives them today's meaning. They are written from
the old specifications, and follow ONNX Runtime where those are silent. They share no code with
the upgrades that they check.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from dse.convert.network import Array, along

Attributes = Mapping[str, Any]


def _resize(_: str, attributes: Attributes, x: Array, scales: Any = None) -> Any:
    dtype, is_nearest = x.dtype, attributes.get("mode", "nearest").lower() == "nearest"
    for axis, scale in enumerate(np.array(attributes.get("scales", scales), np.float32)):
        count = int(scale * np.float32(x.shape[axis]))
        places = np.minimum(np.arange(count, dtype=np.float32) / scale, x.shape[axis] - 1)
        if is_nearest:
            x = x.take((np.ceil(places) if scale < 1 else places).astype(int), axis)
        else:
            x = interpolated(x, places, axis)
    return (x.astype(dtype),)


def interpolated(x: Array, places: Array, axis: int) -> Array:
    before, after = (x.take(f(places).astype(int), axis) for f in (np.floor, np.ceil))
    share = along(places % 1, axis % x.ndim, x.ndim)
    return np.asarray(before * (1 - share) + after * share)


def _softmax(operator: str, attributes: Attributes, x: Array) -> Any:
    rows = x.reshape(math.prod(x.shape[: attributes.get("axis", 1)]), -1)
    if operator == "Hardmax":
        results = np.arange(rows.shape[1]) == rows.argmax(axis=1, keepdims=True)
    else:
        rows = rows - rows.max(axis=1, keepdims=True)
        logs = rows - np.log(np.exp(rows).sum(axis=1, keepdims=True))
        results = logs if operator == "LogSoftmax" else np.exp(logs)
    return (results.astype(x.dtype).reshape(x.shape),)


def _batch_norm(_: str, attributes: Attributes, x: Array, *statistics: Array) -> Any:
    """With spatial=0 the statistics have all the axes after the batch, and not only channels."""
    gain, bias, mean, variance = (
        each.reshape(each.shape + (1,) * (x.ndim - 1 - each.ndim)) for each in statistics
    )
    return ((x - mean) / np.sqrt(variance + attributes.get("epsilon", 1e-5)) * gain + bias,)


def _pad(_: str, attributes: Attributes, x: Array) -> Any:
    return (padded(x, attributes["pads"], attributes.get("mode"), attributes.get("value", 0)),)


def padded(x: Array, pads: Any, mode: Any, fill: Any) -> Array:
    """A negative width crops, which ONNX's reference runtime does not allow."""
    widths = np.reshape(pads, (2, -1)).T
    crops = np.maximum(-widths, 0)
    x = x[*(slice(cut[0], size - cut[1]) for size, cut in zip(x.shape, crops, strict=True))]
    if mode in (None, "constant"):
        return np.pad(x, np.maximum(widths, 0), constant_values=fill)
    return np.asarray(np.pad(x, np.maximum(widths, 0), mode))


def _squeeze(_: str, attributes: Attributes, x: Array) -> Any:
    return (x.squeeze(tuple(attributes.get("axes", ())) or None),)


def _unsqueeze(_: str, attributes: Attributes, x: Array) -> Any:
    return (np.expand_dims(x, tuple(attributes["axes"])),)


def _scatter(_: str, attributes: Attributes, x: Array, indices: Array, updates: Array) -> Any:
    where, x = list(np.indices(indices.shape)), x.copy()
    where[attributes.get("axis", 0)] = indices
    x[*where] = updates
    return (x,)


# Each with the first opset in which it no longer has this form.
OLD_OPERATORS: dict[str, tuple[int, Callable[..., Sequence[Array]]]] = {
    "BatchNormalization": (9, _batch_norm),
    **dict.fromkeys(("Upsample", "Resize"), (11, _resize)),
    "Pad": (11, _pad),
    "Scatter": (11, _scatter),
    **dict.fromkeys(("Softmax", "LogSoftmax", "Hardmax"), (13, _softmax)),
    "Squeeze": (13, _squeeze),
    "Unsqueeze": (13, _unsqueeze),
}
