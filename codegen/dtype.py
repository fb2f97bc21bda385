"""The type of a tensor's elements."""

from enum import StrEnum, auto
from functools import cached_property

import numpy as np


class DType(StrEnum):
    """Each is also its name in TFLite and, if an arena can hold it, in numpy."""

    BOOL = auto()
    INT8 = auto()
    UINT8 = auto()
    INT16 = auto()
    INT32 = auto()
    INT64 = auto()
    FLOAT32 = auto()
    INT4 = auto()
    """Weights only. Once read, each takes a byte."""

    # Files hold these too, and messages name them.
    UINT16 = auto()
    UINT32 = auto()
    UINT64 = auto()
    FLOAT16 = auto()
    BFLOAT16 = auto()
    FLOAT64 = auto()
    COMPLEX64 = auto()
    COMPLEX128 = auto()
    STRING = auto()
    RESOURCE = auto()
    VARIANT = auto()
    UNKNOWN = auto()

    def __repr__(self) -> str:
        return repr(self.value)

    @property
    def c_name(self) -> str:
        """A bool is a byte that holds 0 or 1."""
        return {DType.BOOL: "uint8_t", DType.FLOAT32: "float"}.get(self, f"{self}_t")

    @cached_property
    def size(self) -> int:
        """The bytes of one value."""
        return np.dtype(self).itemsize

    @cached_property
    def limits(self) -> tuple[int, int]:
        """The least and the greatest value of an integer type, or of a bool."""
        if self is DType.BOOL:
            return 0, 1
        info = np.iinfo(self)
        return int(info.min), int(info.max)

    @property
    def accumulator(self) -> "DType":
        """What TFLite sums its products in, which is also the type of a bias."""
        if self is DType.FLOAT32:
            return self
        return DType.INT32 if self.size == 1 else DType.INT64


BYTES = frozenset({DType.INT8, DType.UINT8})
SIGNED = frozenset({DType.INT8, DType.INT16})
"""What TFLite's integer kernels compute on."""
QUANTIZED = BYTES | SIGNED
"""Their values stand for real numbers, through a scale and a zero point."""
INDICES = frozenset({DType.INT32, DType.INT64})
STORABLE = QUANTIZED | INDICES | {DType.BOOL, DType.FLOAT32}
"""What any operator may move."""
CASTABLE = STORABLE | {DType.UINT32}
"""The Signal operators count in uint32."""
