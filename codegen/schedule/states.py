"""Where each state lies in the caller's state buffer, and what a reset writes there."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from codegen.graph import Array, Graph, Layer, State, Tensor
from codegen.schedule.stage import ALIGNMENT, aligned

# A score hardly moves in a short sequence. A test also goes twice round the longest ring.
_FEWEST_TEST_STEPS, _MOST_TEST_STEPS = 80, 512
# Unless the model is so heavy that this many MACs come first.
_TEST_MACS, _FEWEST_HEAVY_STEPS = 200_000_000, 8


class Place(NamedTuple):
    state: State
    offset: int
    """Where its values lie.

    Just before a ring's values lies a word with the place of its oldest row.
    """
    end: int

    @property
    def pattern(self) -> Array:
        """The fewest bytes that, repeated, are its first value."""
        tensor = self.state.read
        octets = np.ascontiguousarray(self.state.first, tensor.dtype).reshape(-1).view(np.uint8)
        periods = (1, tensor.dtype.size, tensor.pixel_bytes, tensor.row_bytes, tensor.nbytes)
        return next(octets[:n] for n in periods if (octets.reshape(-1, n) == octets[:n]).all())


@dataclass(frozen=True, eq=False)
class States:
    graph: Graph

    @cached_property
    def places(self) -> tuple[Place, ...]:
        places, end = [], 0
        for state in self.graph.states:
            offset = end + ALIGNMENT * (state.kind == "ring")
            end = offset + aligned(state.read.nbytes)
            places.append(Place(state, offset, end))
        return tuple(places)

    @property
    def nbytes(self) -> int:
        """Frames that need no history still come by steps, and C has no empty array."""
        return self.places[-1].end if self.places else ALIGNMENT * bool(self.graph.window)

    @cached_property
    def offsets(self) -> Mapping[int, int]:
        """The offsets, by tensor index."""
        offset_of = {place.state: place.offset for place in self.places}
        return {index: offset_of[state] for index, state in self.graph.kept.items()}

    @cached_property
    def copied(self) -> tuple[State, ...]:
        return tuple(state for state in self.graph.states if state.kind == "copied")

    @cached_property
    def updated(self) -> tuple[tuple[Layer[Any], Tensor], ...]:
        """Each tensor that a layer updates in place, with that layer."""
        return tuple(
            (self.graph.reading(state.read)[0], state.read)
            for state in self.graph.states
            if state.kind == "in place"
        )

    @cached_property
    def test_steps(self) -> int:
        if not self.nbytes:
            return 1
        wanted = min(max(_FEWEST_TEST_STEPS, 2 * max(self._turns(), default=0)), _MOST_TEST_STEPS)
        macs = sum(layer.op.macs(layer) for layer in self.graph.layers)
        return min(wanted, max(_TEST_MACS // max(macs, 1), _FEWEST_HEAVY_STEPS))

    def _turns(self) -> Iterator[int]:
        """The steps in which each ring is filled anew."""
        for layer in self.graph.layers:
            if self.graph.is_ring(layer.output):
                yield -(-layer.output.size // layer.input.size)
