"""Real values from a file that has no type of its own, such as a table or a recording."""

from pathlib import Path

import numpy as np

from dse.data.arrays import Array, fitted
from dse.data.reading import Reading
from dse_base.tensors import TensorSpec

# Calibration leaves a few values outside on purpose. Many more mean other units.
_SUSPICIOUS_SHARE = 0.05


def from_reals(values: Array, spec: TensorSpec, file: Path, reading: Reading) -> list[Array]:
    if spec.dtype.kind != "f":
        codes, scale = np.iinfo(spec.dtype), spec.scale or 1
        low, high = ((code - spec.zero_point) * scale for code in (codes.min, codes.max))
        outside = np.mean((values < low - scale) | (values > high + scale))
        reading.remark(
            f"Files with many values outside the input's range of {low:.6g} to {high:.6g}, which "
            "are clipped (are they scaled as in training?): #",
            bool(outside > _SUSPICIOUS_SHARE),
        )
        if not spec.scale:
            values = np.clip(np.rint(values), low, high).astype(spec.dtype)
    return fitted(values, spec, str(file))
