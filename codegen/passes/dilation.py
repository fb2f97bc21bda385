"""Turns SPACE_TO_BATCH_ND, a convolution and BATCH_TO_SPACE_ND into one dilated convolution."""

from dataclasses import replace
from typing import Any

from codegen.graph import Graph, Layer, Span, Tensor
from codegen.operators.convolution import Conv
from codegen.operators.space_to_batch import BlockMove
from codegen.passes.fusion import drop_unused_layers


def fold_dilation(graph: Graph) -> Graph:
    """The convolution keeps its operator index, and writes the tensor of BATCH_TO_SPACE_ND."""
    layers = tuple(_dilated(graph, layer) or layer for layer in graph.layers)
    return drop_unused_layers(replace(graph, layers=layers))


def _dilated(graph: Graph, gather: Layer[Any]) -> Layer[Conv] | None:
    if not isinstance(gather.op, BlockMove) or gather.op.to_batch:
        return None
    conv = _writer(graph, gather.input)
    if conv is None or not isinstance(conv.op, Conv) or conv.op.is_padded(conv):
        return None
    if graph.reading(conv.output) != [gather] or conv.output.index in graph.output_indices:
        return None
    deal = _writer(graph, conv.input)
    if deal is None or not isinstance(deal.op, BlockMove) or not deal.op.to_batch:
        return None
    if deal.op.block != gather.op.block or deal.output.zero_point != conv.op.input_zero_point:
        return None

    # A one-dimensional signal is dealt as a row, and may be convolved as a column.
    turned = conv.input.shape != deal.output.shape
    seen = (conv.input.shape, conv.output.shape)
    if seen != (_turn(deal.output, turned).shape, _turn(gather.input, turned).shape):
        return None
    if turned and (deal.output.shape[1], gather.input.shape[1], deal.op.block[0]) != (1, 1, 1):
        return None
    if turned and (deal.input.shape[1], gather.output.shape[1]) != (1, 1):
        return None
    pads = deal.op.margin[0] - gather.op.margin[0], deal.op.margin[1] - gather.op.margin[1]
    slides = conv.op.rows, conv.op.columns
    if min(pads) < 0 or any(slide.stride > 1 for slide in slides):
        return None
    rows, columns = (
        replace(slide, dilation=slide.dilation * block if slide.kernel > 1 else 1, pad=pad)
        for slide, block, pad in zip(
            slides, _order(deal.op.block, turned), _order(pads, turned), strict=True
        )
    )
    op = replace(conv.op, rows=rows, columns=columns, batches=deal.input.shape[0])
    return replace(
        conv, op=op, inputs=(_turn(deal.input, turned),), output=_turn(gather.output, turned)
    )


def _writer(graph: Graph, tensor: Tensor) -> Layer[Any] | None:
    position = graph.producers.get(tensor.index)
    return None if position is None else graph.layers[position]


def _order(pair: Span, turned: bool) -> Span:
    return (pair[1], pair[0]) if turned else pair


def _turn(tensor: Tensor, turned: bool) -> Tensor:
    batch, height, width, channels = tensor.shape
    return tensor.view(batch, *_order((height, width), turned), channels)
