"""Operators that slide over a map: convolutions, pooling and resizing, in one or two dimensions."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from dse.convert import operations
from dse.convert.from_onnx.builder import Builder, translates
from dse.convert.from_onnx.graph import Node
from dse.convert.from_onnx.layout import CHANNELS_LAST, Layout, Value, plain
from dse.convert.network import LOWEST, SAME, VALID, Array, Network, Tensor, floats, integers
from dse.convert.source import UnsupportedError


@dataclass(frozen=True)
class _Axis:
    """The window along the rows or along the columns."""

    size: int
    outputs: int
    kernel: int
    stride: int
    dilation: int
    before: int
    after: int

    @property
    def span(self) -> int:
        return (self.kernel - 1) * self.dilation + 1

    @property
    def overhang(self) -> int:
        """How far the last window reaches past the map; with ceil_mode, past `after` too."""
        return max((self.outputs - 1) * self.stride + self.span - self.size - self.before, 0)

    @property
    def is_same(self) -> bool:
        total = max((self.outputs - 1) * self.stride + self.span - self.size, 0)
        return self.outputs == math.ceil(self.size / self.stride) and self.before == total // 2

    def taps_within(self, low: int, high: int) -> Array:
        starts = np.arange(self.outputs) * self.stride - self.before
        return np.asarray(np.minimum(starts + self.kernel, high) - np.maximum(starts, low))


def _feature_map(builder: Builder, node: Node) -> tuple[Tensor, Layout]:
    value = builder.value(node)
    if len(value.shape) not in CHANNELS_LAST:
        raise UnsupportedError(
            f"it has {len(value.shape) - 2} spatial dimensions, not 1 or 2; in place of "
            "PyTorch's 3-D layers, put the frames in the batch and use the 2-D ones"
        )
    layout = CHANNELS_LAST[len(value.shape)]
    return builder.place(value, layout), layout


def _axes(
    node: Node, sizes: tuple[int, ...], outputs: tuple[int, ...], kernel: tuple[int, ...]
) -> list[_Axis]:
    count = len(kernel)
    pads = node.attributes.get("pads", [0] * 2 * count)
    automatic = node.attributes.get("auto_pad", "NOTSET")
    axes = [_Axis(1, 1, 1, 1, 1, 0, 0)] * 2
    for index in range(count):
        stride = node.attributes.get("strides", [1] * count)[index]
        dilation = node.attributes.get("dilations", [1] * count)[index]
        before, after = pads[index], pads[index + count]
        if automatic.startswith("SAME") or "output_shape" in node.attributes:
            reach = (outputs[index] - 1) * stride + (kernel[index] - 1) * dilation + 1
            reach += node.attributes.get("output_padding", [0] * count)[index]
            total = max(reach - sizes[index], 0)
            before = total // 2 if automatic == "SAME_UPPER" else total - total // 2
            after = total - before
        if min(before, after) < 0 or min(stride, dilation) < 1:
            raise UnsupportedError("its pads, strides or dilations are out of range")
        axes[index] = _Axis(
            sizes[index], outputs[index], kernel[index], stride, dilation, before, after
        )
    return axes


def _pad(
    network: Network, tensor: Tensor, axes: list[_Axis], fill: float = 0, same: bool = True
) -> tuple[Tensor, dict[str, Any]]:
    """The input, behind a PAD where TFLite's own paddings do not match, and the options."""
    strides = {"stride_h": axes[0].stride, "stride_w": axes[1].stride}
    pads = np.array([(0, 0), *((axis.before, axis.overhang) for axis in axes), (0, 0)])
    if not pads.any():
        return tensor, {"padding": VALID, **strides}
    if same and all(axis.is_same for axis in axes):
        return tensor, {"padding": SAME, **strides}
    inputs = [tensor, integers(pads), *([floats(fill)] if fill else [])]
    shape = tensor.shape + pads.sum(axis=1)
    padded = network.add("PADV2" if fill else "PAD", inputs, f"{tensor.name}/pad", shape)
    return padded, {"padding": VALID, **strides}


def _as_2d(weights: Array) -> Array:
    return weights if weights.ndim == 4 else weights[..., None]


@translates("Conv")
def _convolution(builder: Builder, node: Node) -> Value:
    tensor, layout = _feature_map(builder, node)
    shape = builder.output_shape(node, layout)
    filters, depth, *kernel = builder.constant(node, 1).shape
    groups = node.attributes.get("group", 1)
    if depth * groups != tensor.shape[3] or filters % groups:
        raise UnsupportedError(f"its weights do not fit {tensor.shape[3]} input channels")
    axes = _axes(node, tensor.shape[1:], shape[1:], tuple(kernel))
    tensor, options = _pad(builder.network, tensor, axes)
    options |= {"dilation_h_factor": axes[0].dilation, "dilation_w_factor": axes[1].dilation}
    if groups > 1 and depth == 1:
        kind = "DEPTHWISE_CONV_2D"
        weights = builder.weights(node, lambda w: _as_2d(w).transpose(1, 2, 3, 0), axis=3)
        options["depth_multiplier"] = filters // groups
    else:
        kind = "CONV_2D"
        weights = builder.weights(node, lambda w: _as_2d(w).transpose(0, 2, 3, 1), axis=0)
    inputs = [tensor, weights, floats(builder.constant(node, 2, np.zeros(filters)))]
    return Value.of(builder.network.add(kind, inputs, node.outputs[0], shape, **options), layout)


@translates("ConvTranspose")
def _transposed_convolution(builder: Builder, node: Node) -> Value:
    tensor, layout = _feature_map(builder, node)
    shape = builder.output_shape(node, layout)
    groups = node.attributes.get("group", 1)
    # As the convolution whose gradient it is: from the output to the input.
    axes = _axes(node, shape[1:], tensor.shape[1:], builder.constant(node, 1).shape[2:])
    same = all(axis.is_same for axis in axes)
    # TFLite has neither groups nor dilation nor output padding here: zero taps stand in.
    spans = [
        a.span if same else max(a.span, a.before + a.size - (a.outputs - 1) * a.stride)
        for a in axes
    ]

    def to_tflite(weights: Array) -> Array:
        dense = np.zeros((shape[3], *spans, tensor.shape[3]), np.float32)
        rows, columns = (slice(0, axis.span, axis.dilation) for axis in axes)
        blocks = np.split(_as_2d(weights).transpose(1, 2, 3, 0), groups, axis=3)
        for group, block in enumerate(blocks):
            outputs, inputs = (slice(group * n, (group + 1) * n) for n in block.shape[::3])
            dense[outputs, rows, columns, inputs] = block
        return dense

    uncropped = [(a.outputs - 1) * a.stride + span for a, span in zip(axes, spans, strict=True)]
    full = shape if same else (shape[0], *uncropped, shape[3])
    bias = floats(builder.constant(node, 2, np.zeros(shape[3])))
    output = builder.network.add(
        "TRANSPOSE_CONV",
        [tensor, builder.weights(node, to_tflite, axis=0), bias],
        node.outputs[0],
        full,
        padding=SAME if same else VALID,
        stride_h=axes[0].stride,
        stride_w=axes[1].stride,
    )
    if full != shape:
        begin = integers([0, axes[0].before, axes[1].before, 0])
        name = f"{output.name}/crop"
        output = builder.network.add("SLICE", [output, begin, integers(shape)], name, shape)
    return Value.of(output, layout)


@translates("MaxPool", "AveragePool")
def _pool(builder: Builder, node: Node) -> Value:
    tensor, layout = _feature_map(builder, node)
    network, name, shape = builder.network, node.outputs[0], builder.output_shape(node, layout)
    axes = _axes(node, tensor.shape[1:], shape[1:], tuple(node.attributes["kernel_shape"]))
    if any(axis.span != axis.kernel for axis in axes):
        raise UnsupportedError("TFLite has no dilated pooling; give MaxPool dilation=1")
    window: dict[str, Any] = {"filter_height": axes[0].kernel, "filter_width": axes[1].kernel}
    if node.operator == "MaxPool":
        tensor, options = _pad(network, tensor, axes, fill=LOWEST)
        pooled = network.add("MAX_POOL_2D", [tensor], name, shape, **options, **window)
        return Value.of(pooled, layout)

    # TFLite's SAME leaves padding out of the divisor, and a PAD counts all of it.
    with_pads = node.attributes.get("count_include_pad", 0) and any(
        axis.before or axis.after for axis in axes
    )
    tensor, options = _pad(network, tensor, axes, same=not with_pads)
    pooled = network.add("AVERAGE_POOL_2D", [tensor], name, shape, **options, **window)
    if options["padding"] == VALID:
        rows, columns = (
            a.kernel / a.taps_within(*((-a.before, a.size + a.after) if with_pads else (0, a.size)))
            for a in axes
        )
        if (correction := np.outer(rows, columns)).max() > 1:
            pooled = network.affine(pooled, f"{name}/edges", correction[None, :, :, None], 0)
    return Value.of(pooled, layout)


@translates("Resize")
def _resize(builder: Builder, node: Node) -> Value:
    value, shape = builder.value(node), builder.shape(node)
    rank, mode = len(shape), node.attributes.get("mode", "nearest")
    if shape == value.shape and np.all(builder.constant(node, 2, []) == 1):
        return value
    if mode == "cubic":
        raise UnsupportedError("TFLite has no cubic resizing; give Upsample mode='bilinear'")
    if node.attributes.get("antialias") and any(np.less(shape, value.shape)):
        raise UnsupportedError("TFLite has no antialiased resizing; leave out antialias=True")
    if rank in CHANNELS_LAST and shape[:2] == value.shape[:2]:
        layout = CHANNELS_LAST[rank]
    elif rank == 4 and shape[::3] == value.shape[::3]:
        layout = plain(4)
    else:
        raise UnsupportedError("only height and width can be resized")

    scales = np.divide(shape, value.shape)
    if (given := builder.constant(node, 2, [])).size:
        scales[list(node.attributes.get("axes", range(rank)))] = given
    elif node.attributes.get("keep_aspect_ratio_policy", "stretch") != "stretch":
        raise UnsupportedError("keep_aspect_ratio_policy must be stretch")
    sides = [(value.shape[a], shape[a], scales[a]) for a in layout[1:3] if a is not None]
    for corners, centres in ((False, False), (False, True), (True, False)):
        if all(
            np.allclose(
                _onnx_sources(node, size, outputs, scale),
                _tflite_sources(size, outputs, mode == "nearest", corners, centres),
                atol=1e-4,
            )
            for size, outputs, scale in sides
        ):
            resized = builder.output_shape(node, layout)
            output = builder.network.add(
                "RESIZE_NEAREST_NEIGHBOR" if mode == "nearest" else "RESIZE_BILINEAR",
                [builder.place(value, layout), integers(resized[1:3])],
                node.outputs[0],
                resized,
                align_corners=corners,
                half_pixel_centers=centres,
            )
            return Value.of(output, layout)
    if mode != "nearest":
        raise UnsupportedError("no TFLite resize samples the same pixels; use a whole factor")
    tensor = builder.place(value, layout)
    for axis, side in enumerate(sides, 1):
        picks = integers(_onnx_sources(node, *side))
        tensor = operations.gather(builder.network, tensor, picks, axis, node.outputs[0])
    return Value.of(tensor, layout)


def _onnx_sources(node: Node, size: int, outputs: int, scale: float) -> Array:
    """The input coordinate that each output reads."""
    # In float32, as in ONNX Runtime: which pixel is the nearest can hang on the last bit.
    index, scale = np.arange(outputs, dtype=np.float32), float(scale)
    centred = (index + 0.5) / scale - 0.5
    transform = node.attributes.get("coordinate_transformation_mode", "half_pixel")
    sources = {
        "half_pixel": centred,
        "half_pixel_symmetric": centred + (size - outputs / scale) / 2,
        "pytorch_half_pixel": centred * (outputs > 1),
        "align_corners": index * (size - 1) / max(outputs - 1, 1),
        "asymmetric": index / scale,
        "tf_half_pixel_for_nn": (index + 0.5) / scale,
    }.get(transform)
    if sources is None:
        raise UnsupportedError(f"TFLite has no {transform} resizing")
    if node.attributes.get("mode", "nearest") == "nearest":
        sources = {
            "round_prefer_floor": np.ceil(sources - 0.5),
            "round_prefer_ceil": np.floor(sources + 0.5),
            "floor": np.floor(sources),
            "ceil": np.ceil(sources),
        }[node.attributes.get("nearest_mode", "round_prefer_floor")]
    return np.asarray(np.clip(sources, 0, size - 1))


def _tflite_sources(size: int, outputs: int, nearest: bool, corners: bool, centres: bool) -> Array:
    step = np.float32((size - 1) / (outputs - 1) if corners and outputs > 1 else size / outputs)
    sources = (np.arange(outputs, dtype=np.float32) + np.float32(0.5 * centres)) * step
    sources = np.floor(sources + 0.5 * corners) if nearest else sources - 0.5 * centres
    return np.asarray(np.clip(sources, 0, size - 1))
