"""Made-up inputs, which the host computes for the oracle and a chip computes for itself.

seeded_inputs.inc is the twin in C, for an export's self-test and for the test firmware.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.resources import files
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from dse_base.tensors import TensorSpec

C_TWIN = files("dse_base").joinpath("seeded_inputs.inc").read_text("utf-8")

SEEDS_PER_INPUT = 256
SEEDS_PER_STEP = 1 << 20
_UNSIGNED, _SIGNED, _TRUTHS, _FLOATS = 0, 0x80, 1, 2


@dataclass(frozen=True)
class Seeded:
    """Noisy blocks. The seed's lowest two bits give their size, and the next two calm them.

    Each byte is made alone, so int16 values cover their whole range too. Plain integers are
    indices up to 255, and floats lie between 0.5 and 128, of either sign.
    """

    seed: int
    extremes: bool = False
    """Every value is moved to the nearer end of its type's range, if that is quantised."""

    def at_step(self, step: int) -> Self:
        """Returns other values for a later step, in blocks of the same size and contrast."""
        return replace(self, seed=(self.seed + step * SEEDS_PER_STEP) % 2**32)

    def arrays(self, inputs: Sequence[TensorSpec]) -> list[NDArray[Any]]:
        """An int8 input gets the values of a uint8 one, less 128."""
        return [
            self._array(spec, self.seed + SEEDS_PER_INPUT * index)
            for index, spec in enumerate(inputs)
        ]

    def _array(self, spec: TensorSpec, seed: int) -> NDArray[Any]:
        y, x, byte = np.indices((spec.rows, spec.columns, spec.pixel_bytes), np.uint32)
        block, calm = 1 + seed % 4, seed // 4 % 4
        coarse, fine = _noise(seed, y >> block, x >> block, byte), _noise(~seed, y, x, byte)
        middle = _noise(seed, *np.full((3, 1), 2**32 - 1, np.uint32))
        level = ((3 * coarse + fine) // 4 + middle * (2**calm - 1)) >> calm
        form = form_of(spec)
        octets = _byte(level, byte, form).astype(np.uint8)
        values: NDArray[Any] = octets.reshape(-1).view(spec.dtype).reshape(spec.shape)
        if not self.extremes or form not in (_UNSIGNED, _SIGNED):
            return values
        limits = np.iinfo(spec.dtype)
        is_high = values > (limits.min + limits.max) // 2
        return np.where(is_high, limits.max, limits.min).astype(spec.dtype)


def form_of(spec: TensorSpec) -> int:
    """The `form` that the twin's `fill_row` takes. That of a plain integer is its size."""
    if spec.dtype.kind in "bf":
        return _TRUTHS if spec.dtype.kind == "b" else _FLOATS
    if spec.dtype.itemsize > 2:
        return spec.dtype.itemsize
    return _UNSIGNED if spec.dtype.kind == "u" else _SIGNED


def _byte(level: NDArray[Any], byte: NDArray[Any], form: int) -> NDArray[Any]:
    if form in (_UNSIGNED, _SIGNED):
        return np.asarray(level ^ form)
    if form == _FLOATS:
        return np.where(byte % 4 == 3, (level & 0x80) + 0x3F + level % 4, level)
    return level >> 7 if form == _TRUTHS else np.where(byte % form, 0, level)


def _noise(seed: int, y: NDArray[Any], x: NDArray[Any], byte: NDArray[Any]) -> NDArray[Any]:
    mixed: NDArray[Any] = np.full(1, seed % 2**32, np.uint32)
    for part in (y, x, byte):
        mixed = (mixed + part + 1) * 0x9E3779B1
        mixed = (mixed ^ mixed >> 15) * 0x85EBCA6B
    return np.asarray(mixed >> 24)
