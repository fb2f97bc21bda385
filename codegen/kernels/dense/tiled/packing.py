"""Puts a convolution's filters into the groups, and the words, that a tile reads."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np

from codegen.graph import Array, Layer
from codegen.kernels.convolution.filters import (
    LAYERS_CACHED,
    bytes_to_halves,
    filters_of,
    halves_to_words,
)
from codegen.kernels.dense.operands import Packing
from codegen.kernels.dense.tiled.shape import CHAIN_FILTERS, Tile
from codegen.kernels.dense.tiled.strip import Strip
from codegen.kernels.dense.tiled.widening import widened
from codegen.kernels.requantize.fitting import Proof, cheapest_rounding
from codegen.kernels.requantize.rounding import Rounding
from codegen.operators.convolution import Conv

Form = Literal["bytes", "chained", "direct"]
"""What a variant asks for. `bytes` are stacked where that is exact and pays; `direct` ones too."""

_NIBBLE_BITS, _STACKED_BITS = 4, 8


@dataclass(frozen=True, eq=False)
class Grouping:
    """A layer's filters in groups, with their requantisation proved."""

    layer: Layer[Conv]
    filters: Array
    """The filter in each lane of each group."""
    packing: Packing
    proofs: tuple[Proof, ...]
    """The lanes take them in turn."""
    doubled: bool
    """The strip holds twice its values, which is what the plainest rounding wants."""
    weight_bits: int
    """The weights are stored times two to this power."""

    @property
    def roundings(self) -> tuple[Rounding, ...]:
        return tuple(proof.rounding for proof in self.proofs)

    @property
    def weights(self) -> Array:
        """The weights as [group, place in a window, lane]."""
        weights = Strip(self.layer).arranged(filters_of(self.layer)[0].weights) << self.weight_bits
        return weights[self.filters].swapaxes(1, 2)

    def words(self, tile: Tile, steps: Array | None = None) -> Array:
        """A row for each group. `steps` are its weights, if they are not packed as `tile` says."""
        lanes, groups = self.weights, len(self.filters)
        parts = [self._biases(lanes), self._steps(lanes, tile) if steps is None else steps]
        parts += [proof.words for proof in self.proofs]
        if tile.overlapping:
            moves = np.diff(self.filters[:, 0], append=self.layer.output.channels)
            parts.append(moves * tile.result_bytes)
        return np.hstack([part.reshape(groups, part.size // groups) for part in parts])

    def _biases(self, lanes: Array) -> Array:
        op, turns = filters_of(self.layer)[0], len(self.proofs)
        biases = op.bias[self.filters]
        for turn, proof in enumerate(self.proofs):
            biases[:, turn::turns] += proof.bias_changes.reshape(len(biases), -1)
        # The zero point's share of every sum goes into the bias; padding holds the zero point.
        padding = widened(op.input_zero_point, self.layer.input.dtype, self.doubled)
        biases = (biases << self.weight_bits + self.doubled) - padding * lanes.sum(axis=1)
        if self.packing == "chained":
            return stacked(biases[:, :-1], biases[:, 1:])
        if self.packing == "stacked":
            biases[:, 1::2] = stacked(biases[:, ::2], biases[:, 1::2])
        return np.asarray(biases)

    def _steps(self, lanes: Array, tile: Tile) -> Array:
        if self.packing == "chained":
            lanes = stacked(lanes[..., :-1], lanes[..., 1:])
        elif self.packing == "stacked":
            lanes = stacked(lanes[..., ::2], lanes[..., 1::2])
        else:
            lanes = bytes_to_halves(lanes[..., ::2], lanes[..., 1::2])
        steps = halves_to_words(lanes[:, ::2], lanes[:, 1::2]).reshape(len(lanes), -1)
        if tile.nibbles_in_words:
            steps = steps[:, ::2] | steps[:, 1::2] >> 4
        elif self.packing == "nibbles":
            halves = np.pad(steps | steps >> 20, ((0, 0), (0, steps.shape[1] % 2)))
            steps = halves_to_words(halves[:, ::2], halves[:, 1::2])
        return steps


def stacked(lower: Array, upper: Array) -> Array:
    return np.asarray((upper << _STACKED_BITS) + lower)


@lru_cache(maxsize=LAYERS_CACHED)
def grouping_of(layer: Layer[Conv], lanes: int, form: Form) -> Grouping | None:
    """The cheapest. None if the fast requantisation could overflow."""
    return min(_groupings(layer, lanes, form), key=_instructions, default=None)


def _groupings(layer: Layer[Conv], lanes: int, form: Form) -> Iterator[Grouping]:
    op = filters_of(layer)[0]
    filters = filters_in_groups(layer, lanes)

    def grouping(
        packing: Packing, doubled: bool, weight_bits: int, *lane_bits: int
    ) -> Iterator[Grouping]:
        turns = range(len(lane_bits))
        bits = (doubled + weight_bits + extra for extra in lane_bits)
        proofs = [_proof(layer, lanes, t, len(turns), b) for t, b in zip(turns, bits, strict=True)]
        if len(proved := tuple(filter(None, proofs))) == len(proofs):
            yield Grouping(layer, filters, packing, proved, doubled, weight_bits)

    doubled = Strip(layer).by_words and form != "direct"
    if form == "chained":
        if stackable(op, filters[:, :-1], filters[:, 1:]):
            yield from grouping("chained", False, 0, *[_STACKED_BITS] * CHAIN_FILTERS)
    elif op.int4:
        yield from grouping("nibbles", doubled, _NIBBLE_BITS, 0, 0)
    else:
        yield from grouping("bytes", doubled, 0, 0, 0)
        if stackable(op, filters[:, ::2], filters[:, 1::2]):
            # Plain values leave the sums a bit more room.
            roomy = list(grouping("stacked", doubled, 0, 0, _STACKED_BITS))
            yield from roomy or grouping("stacked", False, 0, 0, _STACKED_BITS)


def stackable(op: Conv, lower: Array, upper: Array) -> bool:
    """Tells whether these pairs of filters can share words.

    256 × −128 leaves a half no room for less.
    """
    return not ((op.weights[upper] == -128) & (op.weights[lower] < 0)).any()


def _instructions(grouping: Grouping) -> float:
    """Counts the instructions that depend on the packing, for a pair of filters in a tile of eight
    sums.
    """
    pixels, is_stacked = 8 // grouping.filters.shape[1], grouping.packing == "stacked"
    shifts = sum(bool(r.pre_shift) + (r.shift is None) for r in grouping.roundings)
    return float(pixels * (shifts + is_stacked) - is_stacked * Strip(grouping.layer).steps)


def filters_in_groups(layer: Layer[Conv], lanes: int) -> Array:
    """The last group of a slice ends at its last channel, and so may overlap the one before."""
    total = layer.output.channels
    channels = total // layer.op.groups
    starts = np.minimum(np.arange(0, channels, lanes), max(channels - lanes, 0))
    filters = np.minimum(starts[:, None] + np.arange(lanes), channels - 1)
    return np.concatenate([filters + first for first in range(0, total, channels)])


@lru_cache(maxsize=4 * LAYERS_CACHED)
def _proof(layer: Layer[Conv], lanes: int, turn: int, turns: int, spare_bits: int) -> Proof | None:
    channels = filters_in_groups(layer, lanes)[:, turn::turns].ravel()
    return cheapest_rounding(filters_of(layer)[1].select(channels), spare_bits)
