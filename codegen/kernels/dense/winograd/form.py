"""The shape of a layer's transform, and where its values lie in scratch."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from codegen.dtype import DType
from codegen.graph import Array
from dse_base.target import Target

TILES, FILTERS = 3, 2
"""So many tiles and filters are multiplied together."""
_DOUBLED_TRANSFORM = np.array([[2, 0, 0], [1, 1, 1], [1, -1, 1], [0, 0, 2]])


class Side(NamedTuple):
    """One axis. With fewer than three taps it is left as it is."""

    kernel: int

    @property
    def taps(self) -> int:
        """The taps in a piece."""
        return 3 if self.kernel >= 3 else 1

    @property
    def pieces(self) -> int:
        return -(-self.kernel // self.taps)

    @property
    def outputs(self) -> int:
        return 2 if self.taps == 3 else 1

    @property
    def points(self) -> int:
        return self.outputs + self.taps - 1

    @property
    def transform(self) -> Array:
        return _DOUBLED_TRANSFORM if self.taps == 3 else np.ones((1, 1), np.int64)


@dataclass(frozen=True)
class Form:
    """A group of tiles lies as [step][point][tile], and its sums as [point][filter][tile]."""

    down: Side
    across: Side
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
    def spare_bits(self) -> int:
        return self.outputs // 2

    @property
    def steps(self) -> int:
        return self.pieces * self.channels // 2

    @property
    def step_bytes(self) -> int:
        return 4 * self.points * TILES

    @property
    def group_bytes(self) -> int:
        return self.steps * self.step_bytes

    @property
    def sums_bytes(self) -> int:
        return 4 * self.points * FILTERS * TILES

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
        points = np.einsum("pi,qj,faibjc->fpqabc", down.transform, across.transform, pieces)
        order = np.arange(self.channels).reshape(-1, 2, 2).swapaxes(1, 2).ravel()
        return np.asarray(points[..., order].reshape(len(weights), self.points, -1))
