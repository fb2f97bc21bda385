"""What a job's inputs are filled with."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dse_base.seeded_inputs import Seeded
from dse_base.tensors import TensorSpec
from hil.errors import HilError

# A seed's lowest four bits, and whether values go to their extremes: large calm blocks as in a
# photograph, then small ones of full contrast, twice.
_LOOKS = ((0b0110, False), (0b0000, False), (0b0000, True))


@dataclass(frozen=True)
class Explicit:
    """The user's own data, one bytes object for each model input. It travels over the port."""

    data: tuple[bytes, ...]
    steps: int = 1
    """For a model with state, each input's data is that of so many steps, one after another."""

    def first(self, steps: int) -> "Explicit":
        return Explicit(tuple(data[: len(data) // self.steps * steps] for data in self.data), steps)

    def arrays(self, inputs: Sequence[TensorSpec]) -> list[NDArray[Any]]:
        """Returns the inputs of the last step."""
        given = [len(data) for data in self.data]
        wanted = [self.steps * item.nbytes for item in inputs]
        if given != wanted:
            raise HilError(f"The model's inputs take {wanted} bytes, and the data has {given}.")
        return [
            np.frombuffer(data[-item.nbytes :], item.dtype).reshape(item.shape)
            for data, item in zip(self.data, inputs, strict=True)
        ]


Stimulus = Seeded | Explicit


def seeded_stimuli(seed: int = 0, count: int = len(_LOOKS)) -> tuple[Seeded, ...]:
    """Calm, busy and extreme ones in turn."""
    looks = (_LOOKS[index % len(_LOOKS)] for index in range(count))
    return tuple(
        Seeded(((seed * 1009 + index * 101) << 4 | bits) % 2**32, extremes)
        for index, (bits, extremes) in enumerate(looks)
    )


def checksum(values: NDArray[Any] | bytes) -> int:
    """What the firmware reports for an output with these values."""
    return zlib.crc32(values if isinstance(values, bytes) else values.tobytes())
