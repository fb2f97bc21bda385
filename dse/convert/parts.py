"""The parts of an output that mean different things, such as a detector's boxes and scores.

They share one scale, so a part with a small spread can be lost while the whole looks exact.
"""

import math
from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np

from dse.convert.moving import moved, only_moves
from dse.convert.network import REAL, UNBOUNDED, Array, Network, Range, Tensor
from dse.convert.scales import fixed_scale

# Probabilities that move less than this, taken together, are settled: they say the same each time.
_SETTLED = 0.05
# In a large map of probabilities, a few that move are what matters.
_MOST_SHARING = 64
_LEAST_STEPS = 4
# After a ReLU, more channels than this are features, of which some are always nearly idle.
_MOST_QUANTITIES = 32


@dataclass(frozen=True)
class Grid:
    """The steps that an operator or the source file prescribes, whatever the data."""

    step: float
    least_spread: float
    limits: Range = UNBOUNDED


@dataclass(frozen=True, eq=False)
class Part:
    name: str
    where: Array
    """A mask over the output."""
    channels: Array | None = None
    """The channel of each of its values, if each channel may be a quantity of its own."""
    grid: Grid | None = None


def find_parts(network: Network) -> list[list[Part]]:
    """Returns, for each output, a part for each tensor that computed some of it."""
    finder = _Finder(network)
    return [finder.parts(tensor) if tensor.dtype == REAL else [] for tensor in network.outputs]


class _Finder:
    """Numbers the channels of each computed tensor, and follows the numbers to the output."""

    def __init__(self, network: Network) -> None:
        self._producers = {layer.output: layer for layer in network.layers}
        self._origins: dict[Hashable, tuple[Tensor, int]] = {}
        self._numbers: dict[Tensor, Array] = {}
        self._next = 1  # Constants and padding are 0.

    def parts(self, output: Tensor) -> list[Part]:
        if stated := output.quantization:
            own = Grid(stated.scale, _LEAST_STEPS * stated.scale)
            return [Part(output.name, np.ones(output.shape, bool), grid=own)]
        numbers = self._numbered(output)
        found = [Part("its constants", numbers == 0)]
        for tensor, first in self._origins.values():
            where = (first <= numbers) & (numbers < first + _channel_count(tensor))
            grid = self._grid(tensor)
            channels = numbers[where] - first if self._has_quantities(tensor) else None
            found.append(Part(tensor.name, where, None if grid else channels, grid))
        found = [part for part in found if part.where.any()]
        return found if len(found) > 1 else [replace(found[0], name=output.name)]

    def _numbered(self, tensor: Tensor) -> Array:
        if tensor.data is not None:
            return np.zeros(tensor.shape, int)
        if tensor not in self._numbers:
            layer = self._producers.get(tensor)
            if layer and only_moves(layer):
                operands = [self._numbered(each) for each in layer.inputs if each.dtype == REAL]
                self._numbers[tensor] = moved(layer, operands)
            else:
                count = _channel_count(tensor)
                _, first = self._origins.setdefault((tensor.role, count), (tensor, self._next))
                self._next = max(self._next, first + count)
                numbers = first + np.arange(math.prod(tensor.shape)) % count
                self._numbers[tensor] = numbers.reshape(tensor.shape)
        return self._numbers[tensor]

    def _has_quantities(self, tensor: Tensor) -> bool:
        """A head may give a price beside a share."""
        layer, count = self._producers.get(tensor), _channel_count(tensor)
        if layer is None or layer.clip == UNBOUNDED:
            return count > 1
        return 1 < count <= _MOST_QUANTITIES and len(tensor.shape) < 4

    def _grid(self, tensor: Tensor) -> Grid | None:
        layer = self._producers.get(tensor)
        if layer is None:
            return None
        if fixed := fixed_scale(layer, "int8"):
            least = {
                "SOFTMAX": _SETTLED / _channel_count(tensor),
                "LOGISTIC": _SETTLED / min(math.prod(tensor.shape), _MOST_SHARING),
            }.get(layer.kind, _LEAST_STEPS * fixed.scale)
            limits = fixed.range if layer.kind == "LOG_SOFTMAX" else UNBOUNDED
            return Grid(fixed.scale, least, limits)
        passes_on = layer.kind in ("ADD", "SUB", "MUL", "MEAN", "AVERAGE_POOL_2D", "QUANTIZE")
        if len(layer.activations) != 1 or not (passes_on or only_moves(layer)):
            return None
        grid = self._grid(layer.activations[0])
        if grid is None or layer.kind == "QUANTIZE" or only_moves(layer):
            return grid
        factors = [t.data for t in layer.inputs if t.data is not None and layer.kind == "MUL"]
        gain = float(np.abs(factors[0]).max()) if factors else 1.0
        return Grid(grid.step * gain, grid.least_spread * gain)


def _channel_count(tensor: Tensor) -> int:
    return math.prod(tensor.shape[-1:])
