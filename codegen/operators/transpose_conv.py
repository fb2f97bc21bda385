"""TRANSPOSE_CONV, computed by gathering, so that it needs no buffer of sums."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import tflite

from codegen.dtype import DType
from codegen.graph import Array, Layer
from codegen.operators.checks import UnsupportedError, require_shape, symmetric
from codegen.operators.convolution import Conv, read_filters, read_weights
from codegen.operators.node import Node
from codegen.operators.registry import imports
from codegen.operators.select import FILL, Looking, Lookup, source_rows
from codegen.operators.window import Slide, read_slides, windows


@dataclass(frozen=True, eq=False)
class TransposeConv(Looking):
    filters: Conv
    """Its weights and requantisation."""
    slides: tuple[Slide, Slide]
    """The slides of the convolution that leads from its output back to its input."""

    def macs(self, layer: Layer[Any]) -> int:
        return layer.input.rows * layer.input.columns * self.filters.weights.size

    def output_values(self, layer: Layer[Any]) -> Array:
        places = []
        for slide, outputs in zip(self.slides, layer.output.shape[1:3], strict=True):
            reached = np.arange(outputs)[:, None] + slide.pad - np.arange(slide.kernel)
            places.append(np.where(reached % slide.stride, FILL, reached // slide.stride))
        return self.filters.filtered(windows(layer.input.centred, places, 0))

    def evaluation_steps(self, layer: Layer[Any]) -> int:
        return self.filters.evaluation_steps(layer)


@imports(
    "TRANSPOSE_CONV",
    note="any kernel and stride, SAME and VALID, with or without bias; int8 weights",
)
def _import_transpose_conv(node: Node) -> None:
    source, _ = symmetric(node.input(2), node.output)
    options, weights = node.options(tflite.TransposeConvOptions), read_weights(node, rank=4)
    if node.input(1).dtype is DType.INT4:
        raise UnsupportedError("TFLite has no int4 weights for it; quantise them to int8")
    # TFLite Micro never reads this shape, so it may be an input of the model.
    is_known = node.input(0).data is not None
    output = node.shaped(node.integers(0) if is_known else node.output.shape)
    slides, sizes = read_slides(options, output, weights.shape[1:3])
    require_shape(source, (*sizes, source.channels))
    if (len(weights), weights.shape[3]) != (output.channels, source.channels):
        raise UnsupportedError("the channels of its input, weights and output do not agree")
    rows, columns = (
        _contributors(slide, source.shape[axis], output.shape[axis])
        for axis, slide in enumerate(slides, start=1)
    )
    images = np.arange(source.shape[0])
    rows = Lookup(*(source_rows(source.shape, [images, edge]) for edge in (rows.first, rows.last)))
    filters = read_filters(node, options, weights, source, bias_slot=3)
    node.emit(TransposeConv(rows, columns, filters, slides), (source,), output)


def _contributors(slide: Slide, inputs: int, outputs: int) -> Lookup:
    places = np.arange(outputs) + slide.pad
    first = np.maximum((places - slide.kernel) // slide.stride + 1, 0)
    last = np.minimum(places // slide.stride, inputs - 1)
    return Lookup(np.where(first > last, FILL, first), np.where(first > last, FILL, last))
