"""Stores int8 tensors as uint8, with 128 added."""

from dataclasses import replace
from typing import Any

import numpy as np

from codegen.dtype import DType
from codegen.graph import Graph, Layer, Tensor
from codegen.operators.convolution import Conv
from codegen.operators.table import Table


def store_unsigned(graph: Graph) -> Graph:
    """Turns a zero point of −128 into 0, between convolutions.

    Depthwise kernels can then skip the padding, and no kernel has a sign to extend.
    """
    return _shifted(
        graph,
        {
            layer.output.index
            for layer in graph.layers
            if isinstance(layer.op, Conv)
            and layer.op.output_zero_point == -128
            and _only_convolutions_read(graph, layer.output)
        },
    )


def take_unsigned_inputs(graph: Graph) -> Graph:
    """Make int8 inputs uint8, at no cost where convolutions read them."""
    signed = [tensor for tensor in graph.inputs if tensor.dtype == DType.INT8]
    graph = _shifted(graph, {t.index for t in signed if _only_convolutions_read(graph, t)})
    inputs, conversions = [], list[Layer[Any]]()
    unused_index = min(0, *graph.tensors)
    for tensor in graph.inputs:
        if tensor.dtype == DType.INT8:
            unused_index -= 1
            pixels = replace(_unsigned(tensor), index=unused_index)
            op = Table(np.arange(-128, 128))
            conversions.append(Layer(-1, "QUANTIZE", op, (pixels,), tensor, len(conversions)))
            tensor = pixels
        inputs.append(tensor)
    return replace(graph, layers=(*conversions, *graph.layers), inputs=tuple(inputs))


def _only_convolutions_read(graph: Graph, tensor: Tensor) -> bool:
    readers = graph.reading(tensor)
    return tensor.index not in graph.output_indices and all(isinstance(r.op, Conv) for r in readers)


def _unsigned(tensor: Tensor) -> Tensor:
    return replace(tensor, dtype=DType.UINT8, zero_point=tensor.zero_point + 128, shifted=True)


def _shifted(graph: Graph, indices: set[int]) -> Graph:
    def adjusted(layer: Layer[Any]) -> Layer[Any]:
        op = layer.op
        if layer.input.index in indices:
            op = replace(op, input_zero_point=op.input_zero_point + 128)
        if layer.output.index in indices:
            clamp = op.clamp[0] + 128, op.clamp[1] + 128
            op = replace(op, output_zero_point=op.output_zero_point + 128, clamp=clamp)
        return replace(layer, op=op)

    graph = replace(graph, layers=tuple(map(adjusted, graph.layers)))
    return graph.with_tensors(lambda t: _unsigned(t) if t.index in indices else t)
