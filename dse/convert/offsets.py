"""Carries scales and offsets through a network's linear layers, so that no int8 tensor holds them.

A reading of 101,325 ± 500 leaves its 256 steps two to move in. Held as inner × 500 + 101,325, it
has them all. The two terms travel on as constants until a layer with weights takes them in, an
output hands them to the float boundary, or another layer needs the values themselves.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np

from dse.convert.calibration import Channels
from dse.convert.kinds import WEIGHT_AXIS
from dse.convert.moving import moved, only_moves
from dse.convert.network import (
    REAL,
    UNBOUNDED,
    VALID,
    Array,
    Layer,
    Network,
    Range,
    Shape,
    Tensor,
    along,
    floats,
)
from dse.convert.operations import compact

HEADROOM = 1.5
"""Each feature has its own range, of which calibration saw less than it would of a shared one."""

_POOLS = ("AVERAGE_POOL_2D", "MAX_POOL_2D", "RESIZE_BILINEAR")
_REDUCTIONS = ("MEAN", "REDUCE_MAX", "REDUCE_MIN")
# Joined tensors whose reach is within this factor of 1 share a scale well enough.
_ALIKE = 2.0


@dataclass(frozen=True)
class Scaled:
    """Values that are inner × scale + offset, within `clip`. Both terms have the whole shape."""

    inner: Tensor
    scale: Array
    offset: Array
    reach: float = 1.0
    """About the greatest size of an inner value."""
    clip: Range = UNBOUNDED


def centring(inner: Tensor, low: Array, high: Array) -> Scaled:
    """Makes the values from `low` to `high` those from −1 to 1."""
    low, high = low.astype(np.float64), high.astype(np.float64)
    offset = ((low + high) / 2).astype(np.float32).astype(np.float64)
    # Nothing tells how far a constant may move. It must not outweigh the others in any case.
    idle = np.where(offset == 0, 1, np.minimum(np.abs(offset) / 100, 1))
    scale = np.where(high > low, np.maximum((high - low) / 2, np.abs(offset) * 1e-6), idle)
    return Scaled(inner, np.broadcast_to(scale, inner.shape), np.broadcast_to(offset, inner.shape))


def carry(
    network: Network,
    seen: Mapping[Tensor, Channels],
    inputs: Mapping[Tensor, Scaled],
    outputs: Collection[Tensor],
) -> dict[Tensor, Scaled]:
    """Rewrites the layers to read the inner tensors of `inputs`, and may leave AFFINEs among them.

    Returns those of `outputs` that are now computed only as an inner tensor.
    """
    carrier = _Carrier(network, seen, inputs, outputs)
    layers, network.layers = network.layers, []
    for layer in layers:
        carrier.add(layer)
    for tensor in network.outputs:
        if tensor not in outputs:
            carrier.settle(tensor)
    return {tensor: carrier.held[tensor] for tensor in outputs if tensor in carrier.held}


class _Carrier:
    def __init__(
        self,
        network: Network,
        seen: Mapping[Tensor, Channels],
        inputs: Mapping[Tensor, Scaled],
        outputs: Collection[Tensor],
    ) -> None:
        self._network, self._seen = network, seen
        self.held = dict(inputs)
        self._settled: set[Tensor] = set()
        # What reaches the outputs through linear layers, and through moves of one tensor alone.
        self._leading, self._final = set(outputs), set(outputs)
        for layer in reversed(network.layers):
            if layer.output in self._leading and layer.clip == UNBOUNDED and self._rule(layer):
                is_weighted = layer.kind in WEIGHT_AXIS and not _terms(layer)
                self._leading.update(() if is_weighted else layer.activations)
            if layer.output in self._final and only_moves(layer) and len(layer.activations) == 1:
                self._final.update(layer.activations)

    def add(self, layer: Layer) -> None:
        is_reached = any(tensor in self.held for tensor in layer.activations)
        rule = self._rule(layer)
        if rule and (is_reached or layer.output in self._leading) and rule(layer):
            return
        for tensor in layer.activations:
            self.settle(tensor)
        self._network.layers.append(layer)

    def settle(self, tensor: Tensor) -> None:
        """Computes its real values, for a reader that needs them."""
        if tensor not in self.held or tensor in self._settled:
            return
        self._settled.add(tensor)
        held = self.held[tensor]
        result = tensor if held.clip == UNBOUNDED else tensor.helper("unclipped")
        self._affine(held.inner, held.scale, held.offset, result)
        if result is not tensor:
            self._network.layers.append(Layer("CLIP", [result], tensor, clip=held.clip))

    def _rule(self, layer: Layer) -> Callable[[Layer], bool] | None:
        """What carries terms through the layer, and says whether it could."""
        if layer.output.dtype != REAL or not layer.activations:
            return None
        if _terms(layer):
            return self._through_constants
        if layer.kind in WEIGHT_AXIS:
            return self._into_weights
        if only_moves(layer):
            return self._through_join if layer.kind == "CONCATENATION" else self._through_move
        if layer.kind in ("ADD", "SUB") and layer.activations == layer.inputs:
            return self._through_sum
        return self._through_pool if layer.kind in (*_POOLS, *_REDUCTIONS) else None

    def _linear(self, tensor: Tensor) -> Scaled:
        """The tensor as terms with no clip, whether or not it was held."""
        if (held := self.held.get(tensor)) and held.clip == UNBOUNDED:
            return held
        self.settle(tensor)
        values = tensor.data
        if values is None:
            values = np.stack([self._seen[tensor].low, self._seen[tensor].high])
        reach = float(np.abs(values).max()) or 1.0
        return Scaled(tensor, np.ones(tensor.shape), np.zeros(tensor.shape), reach)

    def _affine(self, tensor: Tensor, scale: Array, offset: Array, result: Tensor) -> Tensor:
        terms = (floats(shortest(each)) for each in (scale, offset))
        self._network.layers.append(Layer("AFFINE", [tensor, *terms], result))
        return result

    def _rescaled(self, held: Scaled, factor: Array, result: Tensor) -> Tensor:
        if held.inner.data is not None:
            return floats(held.inner.data * factor)
        if np.all(factor == 1):
            return held.inner
        return self._affine(held.inner, factor, np.zeros(()), result)

    def _without_offset(self, held: Scaled, reader: Layer) -> Scaled:
        """Padding holds real zeros, so the inner values take the offset in first."""
        if not held.offset.any():
            return held
        shift = held.offset / np.where(held.scale, held.scale, 1)
        result = reader.output.helper("shifted", held.inner.shape)
        inner = self._affine(held.inner, np.where(held.scale, 1, 0), shift, result)
        scale, reach = np.where(held.scale, held.scale, 1), held.reach + np.abs(shift).max()
        return Scaled(inner, scale, np.zeros(inner.shape), float(reach))

    def _on_inner(self, layer: Layer, *operands: Tensor) -> Tensor:
        """Adds the layer, with these as its first operands and without its clip."""
        result = layer.output.helper("inner")
        inputs = [*operands, *layer.inputs[len(operands) :]]
        self._network.layers.append(Layer(layer.kind, inputs, result, layer.options))
        return result

    def _through_constants(self, layer: Layer) -> bool:
        terms, held = _terms(layer), self._linear(layer.activations[0])
        assert terms
        scale, offset = held.scale * terms[0], held.offset * terms[0] + terms[1]
        self.held[layer.output] = replace(held, scale=scale, offset=offset, clip=layer.clip)
        return True

    def _through_move(self, layer: Layer) -> bool:
        if not (held := self.held.get(layer.inputs[0])):
            return False
        places = moved(layer, [1 + np.arange(held.scale.size).reshape(held.scale.shape)]) - 1
        if (is_padding := places < 0).any():
            held = self._without_offset(self._linear(layer.inputs[0]), layer)
        scale, offset = held.scale.ravel()[places], held.offset.ravel()[places]
        if is_padding.any():
            # Any scale suits a zero. That of its channel lets a convolution take them in.
            known = np.where(is_padding, -np.inf, scale).reshape(-1, scale.shape[-1]).max(axis=0)
            scale = np.where(is_padding, np.where(np.isfinite(known), known, 1), scale)
        inner = self._on_inner(layer, held.inner)
        self.held[layer.output] = replace(held, inner=inner, scale=scale, offset=offset)
        return True

    def _through_join(self, layer: Layer) -> bool:
        operands, scales, offsets = [], [], []
        for slot, held in enumerate(map(self._linear, layer.inputs)):
            reach = 1.0 if 1 / _ALIKE <= held.reach <= _ALIKE else held.reach
            result = layer.output.helper(f"part{slot}", held.inner.shape)
            operands.append(self._rescaled(held, np.array(1 / reach), result))
            scales.append(held.scale * reach)
            offsets.append(held.offset)
        scale, offset = (np.concatenate(each, layer.options["axis"]) for each in (scales, offsets))
        self.held[layer.output] = Scaled(self._on_inner(layer, *operands), scale, offset)
        return True

    def _through_sum(self, layer: Layer) -> bool:
        if not any(tensor in self.held for tensor in layer.inputs):
            return False
        first, second = map(self._linear, layer.inputs)
        scale = np.maximum(*(np.abs(each.scale) * each.reach for each in (first, second)))
        scale = np.where(scale, scale, 1)
        # An operand that is broadcast can have only one scale along those axes.
        for held in (first, second):
            shape = (1,) * (scale.ndim - held.scale.ndim) + held.scale.shape
            scale = scale.max(tuple(np.flatnonzero(np.array(shape) == 1)), keepdims=True)
        operands = []
        for slot, held in enumerate((first, second)):
            factor = (held.scale / scale).reshape(held.inner.shape)
            result = layer.output.helper(f"term{slot}", held.inner.shape)
            operands.append(self._rescaled(held, factor, result))
        offset = first.offset + second.offset * (-1 if layer.kind == "SUB" else 1)
        inner = self._on_inner(layer, *operands)
        scale = np.broadcast_to(scale, inner.shape)
        self.held[layer.output] = Scaled(inner, scale, offset, clip=layer.clip)
        return True

    def _through_pool(self, layer: Layer) -> bool:
        held = self.held.get(layer.inputs[0])
        if not held or held.clip != UNBOUNDED or (held.scale < 0).any():
            return False
        axes = (1, 2) if layer.kind in _POOLS else tuple(layer.inputs[1].values.ravel().tolist())
        terms = []
        for term in (held.scale, held.offset):
            if np.ptp(term, axes).any():
                return False
            kept = term.max(axes, keepdims=True)
            shape = layer.output.shape
            terms.append(
                np.broadcast_to(kept, shape) if layer.kind in _POOLS else kept.reshape(shape)
            )
        inner = self._on_inner(layer, held.inner)
        self.held[layer.output] = Scaled(inner, terms[0], terms[1], held.reach, layer.clip)
        return True

    def _into_weights(self, layer: Layer) -> bool:
        tensor, weights, bias = self._taken_in(layer)
        result, clip = layer.output, layer.clip
        if result in self._final or (result in self._leading and clip == UNBOUNDED):
            low, high = self._seen[result].low, self._seen[result].high
            held = centring(result.helper("inner"), low, high)
            if clip != UNBOUNDED:
                # What the clip cuts off must not widen the range.
                held, clip = replace(held, scale=held.scale * HEADROOM, clip=clip), (-1, 1)
            scale, offset = (each.reshape(-1, len(low))[0] for each in (held.scale, held.offset))
            weights = weights / along(scale, WEIGHT_AXIS[layer.kind], weights.ndim)
            bias, self.held[result], result = (bias - offset) / scale, held, held.inner
        inputs = [tensor, floats(weights), floats(bias)]
        self._network.layers.append(Layer(layer.kind, inputs, result, layer.options, clip))
        return True

    def _taken_in(self, layer: Layer) -> tuple[Tensor, Array, Array]:
        """What the layer reads, and its weights and bias, with the terms of its input in them."""
        tensor = layer.inputs[0]
        weights, bias = (each.values.astype(np.float64) for each in layer.inputs[1:])
        depth = weights.shape[-1] if layer.kind == "FULLY_CONNECTED" else tensor.shape[-1]
        held = self.held.get(tensor)
        if not held or held.clip != UNBOUNDED or _by_channel(held.scale, depth) is None:
            self.settle(tensor)
            return tensor, weights, bias
        pads = layer.options.get("padding", VALID) != VALID and weights.shape[1:3] != (1, 1)
        if pads or layer.kind == "TRANSPOSE_CONV" or _by_channel(held.offset, depth) is None:
            held = self._without_offset(held, layer)
        scale, offset = (
            _for_each_weight(layer.kind, each.reshape(-1, depth)[0], weights.shape)
            for each in (held.scale, held.offset)
        )
        others = tuple(axis for axis in range(weights.ndim) if axis != WEIGHT_AXIS[layer.kind])
        return held.inner, weights * scale, bias + (weights * offset).sum(axis=others)


def _terms(layer: Layer) -> tuple[Array, Array] | None:
    """Its scale and offset, if it computes nothing else."""
    if len(layer.activations) != 1 or layer.activations[0].shape != layer.output.shape:
        return None
    constants = [each.data.astype(np.float64) for each in layer.inputs if each.data is not None]
    one, zero = np.ones(()), np.zeros(())
    if layer.kind == "DEPTHWISE_CONV_2D" and constants[0].shape[1:3] == (1, 1):
        return constants[0].ravel(), constants[1]
    if layer.kind not in ("ADD", "SUB", "MUL") or len(constants) != 1:
        return None
    if layer.kind == "SUB":
        return (one, -constants[0]) if layer.inputs[0].data is None else (-one, constants[0])
    return (one, constants[0]) if layer.kind == "ADD" else (constants[0], zero)


def _by_channel(term: Array, depth: int) -> Array | None:
    rows = term.reshape(-1, depth)
    return rows[0] if (rows == rows[0]).all() else None


def _for_each_weight(kind: str, by_channel: Array, shape: Shape) -> Array:
    """The term of the input channel that each weight meets, in a shape that broadcasts."""
    if kind == "DEPTHWISE_CONV_2D":
        return np.repeat(by_channel, shape[-1] // len(by_channel))
    groups = by_channel.reshape(-1, shape[-1])
    by_filter = np.repeat(groups, shape[0] // len(groups), axis=0)
    return by_filter.reshape(shape[0], *[1] * (len(shape) - 2), shape[-1])


def shortest(term: Array) -> Array:
    """The smallest constant that broadcasts to the same values."""
    term = compact(np.asarray(term, np.float32))
    first = next((axis for axis, size in enumerate(term.shape) if size > 1), term.ndim)
    return term.reshape(term.shape[first:])
