"""The one description of a model's input or output."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike


@dataclass(frozen=True, init=False)
class TensorSpec:
    """A real value is (stored value - zero_point) × scale.

    Like a kernel, it sees its values as rows of pixels of channels. For a model that is called
    step by step, it describes one step.
    """

    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    scale: float
    zero_point: int
    channels_first: bool
    """It is known to be laid out NCHW or NCL, as only a model before conversion can be."""

    def __init__(
        self,
        name: str,
        shape: tuple[int, ...],
        dtype: DTypeLike = "float32",
        scale: float = 1.0,
        zero_point: int = 0,
        channels_first: bool = False,
    ) -> None:
        vars(self).update(
            name=name,
            shape=tuple(map(int, shape)),
            dtype=np.dtype(dtype),
            scale=float(scale),
            zero_point=int(zero_point),
            channels_first=channels_first,
        )

    def __str__(self) -> str:
        return f"{self.name!r} is {self.dtype} {self.shape}"

    @property
    def rows(self) -> int:
        return math.prod(self.shape[:-2])

    @property
    def columns(self) -> int:
        return math.prod(self.shape[-2:-1])

    @property
    def pixel_bytes(self) -> int:
        return math.prod(self.shape[-1:]) * self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        return self.rows * self.columns * self.pixel_bytes

    def to_dict(self) -> dict[str, Any]:
        """Returns it as `config.yaml` stores it. `TensorSpec(**values)` is the way back."""
        return {
            "name": self.name,
            "shape": list(self.shape),
            "dtype": self.dtype.name,
            "scale": self.scale,
            "zero_point": self.zero_point,
        }
