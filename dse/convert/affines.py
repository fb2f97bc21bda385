"""Rewrites that fold x × scale + offset into its neighbours, or into known functions."""

import numpy as np

from dse.convert.editing import Editor
from dse.convert.kinds import WEIGHT_AXIS
from dse.convert.network import (
    LOWEST,
    MASKED,
    REAL,
    UNBOUNDED,
    VALID,
    Array,
    Layer,
    Network,
    along,
    floats,
)
from dse.convert.operations import compact


def find_mask(editor: Editor, layer: Layer) -> None:
    """Attention hides scores by adding -1e9, which would leave the others one step."""
    masking = editor.private_producer(layer.inputs[0]) if layer.kind == "SOFTMAX" else None
    if masking and masking.kind == "RESHAPE":
        masking = editor.private_producer(masking.inputs[0])
    if not masking or masking.kind != "AFFINE" or _terms(masking)[1].min() > MASKED:
        return
    scale, offset = np.broadcast_arrays(*_terms(masking))
    hidden, scores = offset <= MASKED, masking.output.helper("unmasked")
    terms = (
        compact(np.where(hidden, term.flat[hidden.argmin()], term)) for term in (scale, offset)
    )
    editor.insert(masking, Layer("AFFINE", [masking.inputs[0], *map(floats, terms)], scores))
    masking.kind, masking.inputs = "MINIMUM", [scores, floats(np.where(hidden, LOWEST, -LOWEST))]


def _terms(affine: Layer) -> tuple[Array, Array]:
    return affine.inputs[1].values, affine.inputs[2].values


def merge_affines(editor: Editor, layer: Layer) -> None:
    if layer.kind != "AFFINE":
        return
    scale, offset = _terms(layer)
    first = editor.private_producer(layer.inputs[0])
    if first and first.kind == "AFFINE":
        scale, offset = _terms(first)[0] * scale, _terms(first)[1] * scale + offset
        layer.inputs = [first.inputs[0], floats(scale), floats(offset)]
    if np.allclose(scale, 1, rtol=1e-6, atol=0) and not offset.any():
        producer = editor.private_producer(layer.inputs[0])
        if producer:
            editor.absorb(producer, layer)
        elif layer.output.quantization is None:
            editor.bypass(layer, layer.inputs[0])


def scale_before_clip(editor: Editor, layer: Layer) -> None:
    """relu6(x + 3) / 6 becomes clip(x / 6 + 1/2, 0, 1), which can join the layer before it."""
    if layer.kind != "AFFINE":
        return
    clip = editor.private_producer(layer.inputs[0])
    scale, offset = _terms(layer)
    if not clip or clip.kind != "CLIP" or scale.size != 1 or scale.item() <= 0 or offset.any():
        return
    low, high = (round(limit * scale.item(), 6) if limit else 0 for limit in clip.clip)
    clip.kind, clip.inputs, clip.clip = "AFFINE", [clip.inputs[0], *layer.inputs[1:]], UNBOUNDED
    layer.kind, layer.inputs, layer.clip = "CLIP", [clip.output], (low, high)


def find_hard_swish(editor: Editor, layer: Layer) -> None:
    """x × clip(h x / 6 + h / 2, 0, h) is h × hard_swish(x)."""
    if layer.kind != "MUL":
        return
    for tensor, gate in (layer.inputs, layer.inputs[::-1]):
        clip = editor.producers.get(gate)
        if not clip or clip.kind != "CLIP" or clip.clip[0] != 0:
            continue
        ramp, height = editor.producers.get(clip.inputs[0]), clip.clip[1]
        if not ramp or ramp.kind != "AFFINE" or ramp.inputs[0] is not tensor:
            continue
        terms = zip(_terms(ramp), (height / 6, height / 2), strict=True)
        if all(np.allclose(have, want, rtol=1e-5, atol=0) for have, want in terms):
            swished = layer.output.helper("hard_swish", tensor.shape)
            editor.insert(layer, Layer("HARD_SWISH", [tensor], swished))
            layer.kind, layer.inputs = "AFFINE", [swished, floats(height), floats(0)]
            return


def _per_channel(affine: Layer) -> tuple[Array, Array] | None:
    """Its scale and offset, if they vary along the last axis at most."""
    scale, offset = _terms(affine)
    if any(term.size != (term.shape or (1,))[-1] for term in (scale, offset)):
        return None
    channels = affine.output.shape[-1:] or (1,)
    return np.broadcast_to(scale.ravel(), channels), np.broadcast_to(offset.ravel(), channels)


def move_before_reshape(editor: Editor, layer: Layer) -> None:
    """Keras's Dense on a sequence has a RESHAPE between its product and its bias and ReLU."""
    if layer.kind not in ("AFFINE", "CLIP") or layer.output.quantization:
        return
    reshape = editor.private_producer(layer.inputs[0])
    if not reshape or reshape.kind != "RESHAPE":
        return
    tensor, shape = reshape.inputs
    producer = editor.private_producer(tensor)
    if not producer or producer.kind not in (*WEIGHT_AXIS, "AFFINE"):
        return
    keeps_channels = tensor.shape[-1:] == layer.output.shape[-1:]
    if layer.kind == "AFFINE" and not (keeps_channels and _per_channel(layer)):
        return
    moved = layer.output.helper("unshaped", tensor.shape)
    terms = [floats(term.values.ravel()) for term in layer.inputs[1:]]
    reshape.kind, reshape.inputs, reshape.output = layer.kind, [tensor, *terms], moved
    reshape.clip, reshape.options, layer.options = layer.clip, layer.options, reshape.options
    layer.kind, layer.inputs, layer.clip = "RESHAPE", [moved, shape], UNBOUNDED
    editor.producers[moved], editor.uses[moved] = reshape, 1


def fold_into_producer(editor: Editor, layer: Layer) -> None:
    """BatchNorm, or a bias, after a layer with weights."""
    if layer.kind != "AFFINE":
        return
    producer, terms = editor.private_producer(layer.inputs[0]), _per_channel(layer)
    if not producer or producer.kind not in WEIGHT_AXIS or producer.clip != UNBOUNDED or not terms:
        return
    (scale, offset), (tensor, old, bias) = terms, producer.inputs
    weights = floats(old.values * along(scale, WEIGHT_AXIS[producer.kind], len(old.shape)))
    if old.weight_scales is not None:
        weights.weight_scales = old.weight_scales * np.where(scale, np.abs(scale), 1)
    producer.inputs = [tensor, weights, floats(bias.values * scale + offset)]
    editor.absorb(producer, layer)


def fold_into_addend(editor: Editor, layer: Layer) -> None:
    """A bias after the sum of two layers, as in Keras's recurrent cells."""
    total = editor.private_producer(layer.inputs[0]) if layer.kind == "AFFINE" else None
    if not total or total.kind != "ADD" or not (terms := _per_channel(layer)):
        return
    for tensor in total.inputs:
        producer = editor.private_producer(tensor)
        is_whole = tensor.shape == layer.output.shape and np.all(terms[0] == 1)
        if producer and producer.kind in WEIGHT_AXIS and is_whole:
            producer.inputs[2] = floats(producer.inputs[2].values + terms[1])
            editor.absorb(total, layer)
            return


def fold_into_reader(editor: Editor, layer: Layer) -> None:
    """Normalisation before a dense layer or a convolution."""
    if layer.kind not in ("FULLY_CONNECTED", "CONV_2D"):
        return
    affine, (_, old, bias) = editor.private_producer(layer.inputs[0]), layer.inputs
    if not affine or affine.kind != "AFFINE" or old.weight_scales is not None:
        return
    terms = _per_channel(affine)
    if not terms or len(terms[0]) != old.shape[-1]:
        return
    scale, offset = terms
    # Padding holds zeros, which the offset would not have reached.
    pads = layer.options.get("padding", VALID) != VALID and old.shape[1:3] != (1, 1)
    # Channels on very different scales are better evened out before they are rounded.
    if (pads and offset.any()) or np.abs(scale).max() > 4 * np.abs(scale).min():
        return
    shift = (old.values * offset).reshape(len(old.values), -1).sum(axis=1)
    layer.inputs = [affine.inputs[0], floats(old.values * scale), floats(bias.values + shift)]


def spell_out_affines(network: Network) -> None:
    layers, network.layers = network.layers, []
    for layer in layers:
        if layer.kind != "AFFINE":
            network.layers.append(layer)
            continue
        tensor, result = layer.inputs[0], layer.output
        (scale, offset), terms = _terms(layer), _per_channel(layer)
        is_map = len(result.shape) == 4 and result.dtype == REAL
        if terms and is_map and (scale.size > 1 or (offset.any() and scale.item() != 1)):
            # A 1×1 depthwise convolution rounds once, and has a scale for each channel.
            inputs = [tensor, floats(terms[0].reshape(1, 1, 1, -1)), floats(terms[1])]
            options = {"padding": VALID, "stride_h": 1, "stride_w": 1, "depth_multiplier": 1}
            network.layers.append(Layer("DEPTHWISE_CONV_2D", inputs, layer.output, options))
            continue
        if np.all(scale == -1) and offset.any():
            network.layers.append(Layer("SUB", [floats(offset), tensor], result))
            continue
        if np.any(scale != 1) or not offset.any():
            inputs, tensor = [tensor, floats(scale)], result.helper("scaled")
            network.layers.append(Layer("MUL", inputs, tensor))
        if offset.any():
            network.layers.append(Layer("ADD", [tensor, floats(offset)], result))
        network.layers[-1].output = result
