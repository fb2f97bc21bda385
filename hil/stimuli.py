"""Test inputs. boards/firmware/stimulus.c makes the seeded ones on the target, byte for byte."""

import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import DTypeLike, NDArray

from hil.errors import HilError

Pattern = Literal["smooth", "noise", "extremes"]
PATTERNS: tuple[Pattern, ...] = get_args(Pattern)

_CELL, _BLOCK = 8, 3


@dataclass(frozen=True)
class Input:
    """A model input as the arena holds it. Patterns treat it as rows of pixels of channels."""

    shape: tuple[int, ...]
    dtype: DTypeLike = "int8"

    @property
    def unsigned(self) -> bool:
        return bool(np.dtype(self.dtype) == np.uint8)

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * np.dtype(self.dtype).itemsize

    @property
    def channels(self) -> int:
        return int(self.shape[-1]) if len(self.shape) >= 4 else 1

    @property
    def row_bytes(self) -> int:
        return math.prod(self.shape[-2:] if len(self.shape) >= 4 else self.shape[-1:])


@dataclass(frozen=True)
class Seeded:
    """`smooth` is like a blurred photograph; `extremes` is small blocks of the two end values."""

    pattern: Pattern
    seed: int

    def arrays(self, inputs: Sequence[Input]) -> list[NDArray[Any]]:
        return [self._array(item, self.seed + index) for index, item in enumerate(inputs)]

    def _array(self, item: Input, seed: int) -> NDArray[Any]:
        y, within = np.divmod(np.arange(item.nbytes, dtype=np.uint32), np.uint32(item.row_bytes))
        x, channel = np.divmod(within, np.uint32(item.channels))
        if self.pattern == "noise":
            level = _mix(seed, y, x, channel)
        elif self.pattern == "extremes":
            level = np.where(_mix(seed, y // _BLOCK, x // _BLOCK, channel) < 128, 0, 255)
        else:
            (row, down), (column, right) = divmod(y, _CELL), divmod(x, _CELL)
            above, below = (
                _mix(seed, at, column, channel) * (_CELL - right)
                + _mix(seed, at, column + 1, channel) * right
                for at in (row, row + 1)
            )
            level = (above * (_CELL - down) + below * down) // _CELL**2
        data = level.astype(np.uint8) ^ np.uint8(0 if item.unsigned else 0x80)
        return np.asarray(data).view(item.dtype).reshape(item.shape)


@dataclass(frozen=True)
class Explicit:
    """The user's own data, one bytes object for each model input. It travels over the port."""

    data: tuple[bytes, ...]

    def arrays(self, inputs: Sequence[Input]) -> list[NDArray[Any]]:
        given, wanted = [len(data) for data in self.data], [item.nbytes for item in inputs]
        if given != wanted:
            raise HilError(f"The model's inputs take {wanted} bytes, and the data has {given}.")
        return [
            np.frombuffer(data, item.dtype).reshape(item.shape)
            for data, item in zip(self.data, inputs, strict=True)
        ]


Stimulus = Seeded | Explicit


def seeded_stimuli(seed: int = 0, count: int = len(PATTERNS)) -> tuple[Stimulus, ...]:
    """The patterns in turn, the smooth one first."""
    return tuple(
        Seeded(PATTERNS[index % len(PATTERNS)], (seed * 1009 + index * 101) % 2**32)
        for index in range(count)
    )


def checksum(values: NDArray[Any] | bytes) -> int:
    """What the firmware reports for an output with these values."""
    return zlib.crc32(values if isinstance(values, bytes) else values.tobytes())


def _mix(seed: int, a: NDArray[Any], b: NDArray[Any], c: NDArray[Any]) -> NDArray[Any]:
    mixed = seed * 0x9E3779B1 % 2**32 + a * 0x85EBCA77 + b * 0xC2B2AE3D + c * 0x27D4EB2F
    mixed = (mixed ^ mixed >> 15) * 0x2C1B3C6D
    mixed = (mixed ^ mixed >> 12) * 0x297A2D39
    return np.asarray(mixed >> 24)
