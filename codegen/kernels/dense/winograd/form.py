"""The shape of a layer's transform, and where its values lie in scratch."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from codegen.dtype import DType
from codegen.graph import Array
from dse_base.target import Target

FILTERS = 2
"""So many filters are multiplied together."""


class Transform(NamedTuple):
    """Three matrices along one axis. The outputs come out times `gain`."""

    weights: list[list[int]]
    inputs: list[list[int]]
    outputs: list[list[int]]
    gain: int


_TRANSFORMS = {
    1: Transform([[1]], [[1]], [[1]], 1),
    2: Transform(
        [[2, 0, 0], [1, 1, 1], [1, -1, 1], [0, 0, 2]],
        [[1, 0, -1, 0], [0, 1, 1, 0], [0, -1, 1, 0], [0, 1, 0, -1]],
        [[1, 1, 1, 0], [0, 1, -1, -1]],
        2,
    ),
    # The last point's weights would outgrow 16 bits, so a factor of 4 waits for the outputs.
    4: Transform(
        [[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 6]],
        [
            [4, 0, -5, 0, 1, 0],
            [0, -4, -4, 1, 1, 0],
            [0, 4, -4, -1, 1, 0],
            [0, -2, -1, 2, 1, 0],
            [0, 2, -1, -2, 1, 0],
            [0, 4, 0, -5, 0, 1],
        ],
        [[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 4]],
        24,
    ),
}


class Side(NamedTuple):
    """One axis. With fewer than three taps it is left as it is."""

    kernel: int
    span: int
    """How many outputs a tile would have along it."""

    @property
    def taps(self) -> int:
        """The taps in a piece."""
        return 3 if self.kernel >= 3 else 1

    @property
    def pieces(self) -> int:
        return -(-self.kernel // self.taps)

    @property
    def outputs(self) -> int:
        return self.span if self.taps == 3 else 1

    @property
    def points(self) -> int:
        return self.outputs + self.taps - 1

    @property
    def transform(self) -> Transform:
        return _TRANSFORMS[self.outputs]


@dataclass(frozen=True)
class Form:
    """A group of tiles lies as [step][point][tile], and its sums as [point][filter][tile]."""

    down: Side
    across: Side
    tiles: int
    """So many are multiplied together, as a group."""
    channels: int
    dtype: DType
    target: Target

    @property
    def points(self) -> int:
        return self.down.points * self.across.points

    @property
    def outputs(self) -> int:
        return self.down.outputs * self.across.outputs

    @property
    def pieces(self) -> int:
        return self.down.pieces * self.across.pieces

    @property
    def gain(self) -> int:
        return self.down.transform.gain * self.across.transform.gain

    @property
    def spare_bits(self) -> int:
        """The gain's factors of two."""
        return (self.gain & -self.gain).bit_length() - 1

    @property
    def inverse(self) -> int:
        """A product with it undoes the rest of the gain, modulo 2^32."""
        return pow(self.gain >> self.spare_bits, -1, 2**32)

    @property
    def input_offset(self) -> int:
        """What is added to each input before its transform."""
        return 0

    @property
    def steps(self) -> int:
        return self.pieces * self.channels // 2

    @property
    def step_bytes(self) -> int:
        return self.points * self.point_bytes

    @property
    def point_bytes(self) -> int:
        return 4 * self.tiles

    @property
    def group_bytes(self) -> int:
        return 4 * self.points * self.steps * self.tiles

    @property
    def sums_bytes(self) -> int:
        return 4 * self.points * FILTERS * self.tiles

    @property
    def pair_bytes(self) -> int:
        """The weights of two filters, as [point][step][filter]."""
        return 4 * self.points * self.steps * FILTERS

    def transformed(self, weights: Array) -> Array:
        """Returns the weights as [filter, point, place].

        Each four channels are in the order 0, 2, 1, 3.
        """
        down, across = self.down, self.across
        padding = [(0, side.pieces * side.taps - side.kernel) for side in (down, across)]
        pieces = np.pad(weights.astype(np.int64), [(0, 0), *padding, (0, 0)])
        pieces = pieces.reshape(
            len(weights), down.pieces, down.taps, across.pieces, across.taps, -1
        )
        points = np.einsum(
            "pi,qj,faibjc->fpqabc", down.transform.weights, across.transform.weights, pieces
        )
        order = np.arange(self.channels).reshape(-1, 2, 2).swapaxes(1, 2).ravel()
        return np.asarray(points[..., order].reshape(len(weights), self.points, -1))


@dataclass(frozen=True)
class WideForm(Form):
    """For F(4×4, 3×3). A group lies as [point][step][tile], since its steps would be far apart."""

    @property
    def step_bytes(self) -> int:
        return 4 * self.tiles

    @property
    def point_bytes(self) -> int:
        return self.steps * self.step_bytes

    @property
    def input_offset(self) -> int:
        return 128 * (self.dtype is DType.INT8)
