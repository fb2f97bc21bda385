"""GATHER, GATHER_ND and EMBEDDING_LOOKUP."""

from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
import tflite

from codegen.dtype import INDICES
from codegen.graph import Array, Layer, Operator, Tensor
from codegen.operators.checks import UnsupportedError, axis_of, movable, of_one_type
from codegen.operators.node import Node
from codegen.operators.rearrange import emit_rearranged
from codegen.operators.registry import imports

_NOTE = "constant or computed indices; one that is out of range takes the nearer end"


@dataclass(frozen=True, eq=False)
class Take(Operator):
    """Picks from entries as [batch, outer, entry, inner], by indices as [batch, index, coordinate].

    TFLite stops at a coordinate that is out of range. Here it is clamped.
    """

    computes = False

    extents: tuple[int, ...]
    """The extents of the coordinates, which together count through the entries."""

    def output_values(self, layer: Layer[Any]) -> Array:
        entries, indices = layer.inputs
        coordinates = tuple(np.moveaxis(indices.values, -1, 0))
        places = np.ravel_multi_index(coordinates, self.extents, mode="clip")
        return np.take_along_axis(np.asarray(entries.data), places[:, None, :, None], axis=2)


@imports("GATHER", note=f"any axis, `batch_dims`; {_NOTE}")
def _import_gather(node: Node) -> None:
    source, indices, options = node.input(0), node.input(1), node.options(tflite.GatherOptions)
    axis, batch_axes = axis_of(source, options.Axis()), options.BatchDims()
    batch_axes += len(indices.shape) * (batch_axes < 0)
    batches = indices.shape[:batch_axes]
    if not 0 <= batch_axes <= axis or batches != source.shape[:batch_axes]:
        raise UnsupportedError("its batch_dims do not suit its inputs; export the model again")
    node.shaped((*source.shape[:axis], *indices.shape[batch_axes:], *source.shape[axis + 1 :]))
    _emit(node, source, indices.view(prod(batches), indices.size // prod(batches), 1), axis)


@imports("EMBEDDING_LOOKUP", note=_NOTE)
def _import_embedding_lookup(node: Node) -> None:
    indices, source = node.input(0), node.input(1)
    node.shaped((indices.size, *source.shape[1:]))
    _emit(node, source, indices.view(1, indices.size, 1), axis_of(source, 0))


@imports("GATHER_ND", note=_NOTE)
def _import_gather_nd(node: Node) -> None:
    source, indices = node.input(0), node.input(1)
    axis_of(source, indices.channels - 1)
    node.shaped((*indices.shape[:-1], *source.shape[indices.channels :]))
    _emit(node, source, indices.view(1, indices.size // indices.channels, indices.channels), 0)


def _emit(node: Node, source: Tensor, indices: Tensor, axis: int) -> None:
    of_one_type(INDICES, indices)
    batches, count, coordinates = indices.shape
    extents, inner = source.shape[axis : axis + coordinates], source.shape[axis + coordinates :]
    if indices.data is not None and batches == coordinates == 1:
        picks = [np.arange(size) for size in source.shape]
        picks[axis] = np.clip(indices.values.ravel(), 0, extents[0] - 1)
        emit_rearranged(node, source, picks)
        return
    movable(source, node.output)
    outer = prod(source.shape[:axis]) // batches
    entries = source.view(batches, outer, prod(extents), prod(inner))
    node.emit(
        Take(extents), (entries, indices), node.output.view(batches, outer, count, prod(inner))
    )
