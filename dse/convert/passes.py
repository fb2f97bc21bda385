"""Rewrites of the float network that leave fewer layers, and so fewer roundings."""

import numpy as np

from dse.convert import affines, sequences, widths
from dse.convert.editing import Editor, apply, drop_unused
from dse.convert.islands import form_islands
from dse.convert.kinds import KINDS
from dse.convert.network import (
    REAL,
    Layer,
    Network,
    floats,
    integers,
    intersect,
)
from dse.convert.repetition import find_loops


def simplify(network: Network) -> None:
    """Afterwards no AFFINE is left."""
    drop_unused(network)
    sequences.take_parts_directly(network)
    drop_unused(network)
    for rewrite in (
        _adopt_scale,
        _merge_reshapes,
        _find_upsampling,
        affines.merge_affines,
        affines.find_mask,
        affines.scale_before_clip,
        affines.merge_affines,
        affines.find_hard_swish,
        affines.merge_affines,
        affines.move_before_reshape,
        affines.merge_affines,
        affines.fold_into_producer,
        _permute_filters,
        affines.fold_into_addend,
        affines.fold_into_reader,
        _fuse_clip,
    ):
        apply(network, rewrite)
    find_loops(network)
    form_islands(network)
    drop_unused(network)
    affines.spell_out_affines(network)
    for rewrite in (_fuse_clip, _adopt_scale, _pad_with_zeros):
        apply(network, rewrite)
    if network.dtype == "int16":
        widths.widen(network)
    sequences.arrange_loops(network)
    drop_unused(network)


def fold_affines(network: Network) -> None:
    """Takes out the AFFINEs that a later rewrite left in a simplified network."""
    drop_unused(network)
    for rewrite in (affines.merge_affines, affines.fold_into_producer):
        apply(network, rewrite)
    affines.spell_out_affines(network)
    apply(network, _fuse_clip)


def _adopt_scale(editor: Editor, layer: Layer) -> None:
    """A QDQ pair becomes the quantisation of the tensor before it."""
    if layer.kind != "QUANTIZE" or layer.inputs[0].dtype != REAL:
        return
    tensor, wanted, network = layer.inputs[0], layer.output.quantization, editor.network
    readers = [each for each in network.layers if tensor in each.inputs]
    if tensor.quantization != wanted and (
        tensor.quantization
        or tensor in network.outputs
        or any(r.kind != "QUANTIZE" or r.output.quantization != wanted for r in readers)
    ):
        return
    tensor.quantization = wanted
    if editor.uses[tensor] == 1 and tensor in editor.producers and layer.output in network.outputs:
        editor.absorb(editor.producers[tensor], layer)
    else:
        editor.bypass(layer, tensor)


def _merge_reshapes(editor: Editor, layer: Layer) -> None:
    first = editor.private_producer(layer.inputs[0])
    if layer.kind == "RESHAPE" and first and first.kind == "RESHAPE":
        layer.inputs[0] = first.inputs[0]


def _find_upsampling(editor: Editor, layer: Layer) -> None:
    """Keras repeats rows and columns by a TILE of an added axis. A resize can be streamed."""
    if layer.kind != "TILE" or layer.output.dtype != REAL:
        return
    tensor, result = layer.inputs[0], layer.output
    axes = np.flatnonzero(layer.inputs[1].values > 1)
    if len(axes) != 1 or tensor.shape[axes[0]] != 1 or axes[0] == 0:
        return
    axis, (*_, channels) = int(axes[0]), tensor.shape
    rows, rest = (int(np.prod(part)) for part in (tensor.shape[:axis], tensor.shape[axis + 1 :]))
    times = result.shape[axis]
    if axis == 3 and len(tensor.shape) == 5:
        before = (*tensor.shape[:3], channels)
        after = (*before[:2], before[2] * times, channels)
    else:
        before = (1, rows, rest // channels, channels)
        after = (1, rows * times, *before[2:])
    source, resized = result.helper("map", before), result.helper("resized", after)
    options = {"half_pixel_centers": True}
    editor.insert(layer, Layer("RESHAPE", [tensor, integers(before)], source))
    editor.insert(
        layer, Layer("RESIZE_NEAREST_NEIGHBOR", [source, integers(after[1:3])], resized, options)
    )
    layer.kind, layer.inputs = "RESHAPE", [resized, integers(result.shape)]


def _permute_filters(editor: Editor, layer: Layer) -> None:
    """A convolution can make its channels in the order in which they are gathered."""
    producer = editor.private_producer(layer.inputs[0]) if layer.kind == "GATHER" else None
    if not producer or producer.kind != "CONV_2D" or layer.options["axis"] != 3:
        return
    (tensor, weights, bias), picks = producer.inputs, layer.inputs[1].data
    if picks is not None and weights.shape[3] == tensor.shape[3] and weights.weight_scales is None:
        producer.inputs = [tensor, floats(weights.values[picks]), floats(bias.values[picks])]
        editor.absorb(producer, layer)


def _fuse_clip(editor: Editor, layer: Layer) -> None:
    if layer.kind != "CLIP":
        return
    tensor = layer.inputs[0]
    producer = editor.producers.get(tensor)
    if not producer or editor.uses[tensor] != 1:
        return
    if not KINDS[producer.kind].takes_activation and producer.kind != "CLIP":
        return
    if before := tensor.quantization:
        # The scale in between can go only if it saturates nothing that the next one keeps.
        after = layer.output.quantization or before
        low, high = intersect(after.range, layer.clip)
        if low < before.range[0] - after.scale or high > before.range[1] + after.scale:
            return
        layer.output.quantization = after
    producer.clip = intersect(producer.clip, layer.clip)
    editor.absorb(producer, layer)


def _pad_with_zeros(editor: Editor, layer: Layer) -> None:
    """After a ReLU, zero never wins a max pool either."""
    if not layer.pads_with_lowest:
        return
    producer, stated = editor.producers.get(layer.inputs[0]), layer.inputs[0].quantization
    if (producer and producer.clip[0] == 0) or (stated and stated.zero_point == -128):
        readers = [each for each in editor.network.layers if layer.output in each.inputs]
        if all(reader.kind == "MAX_POOL_2D" for reader in readers):
            layer.kind, layer.inputs = "PAD", layer.inputs[:2]
