"""Sliding windows in numpy, from which the builder learns shapes and value ranges."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from dse.models.make.sketch import Reals

Pair = int | tuple[int, int]
"""Height and width, or one number for both."""


def pair(value: Pair) -> tuple[int, int]:
    return (value, value) if isinstance(value, int) else value


@dataclass(frozen=True)
class Window:
    """A kernel's placement on NHWC tensors."""

    kernel: tuple[int, int]
    stride: tuple[int, int] = (1, 1)
    dilation: tuple[int, int] = (1, 1)
    padding: str = "same"

    def output_size(self, axis: int, size: int) -> int:
        reach = 1 if self.padding == "same" else self._extent(axis)
        if size < reach:
            raise ValueError(f"a kernel that spans {reach} does not fit in {size} without padding")
        return (size - reach) // self.stride[axis] + 1

    def pads(self, axis: int, size: int) -> tuple[int, int]:
        """Padding before and after; TFLite puts the odd one after."""
        covered = (self.output_size(axis, size) - 1) * self.stride[axis] + self._extent(axis)
        total = max(covered - size, 0)
        return total // 2, total - total // 2

    def taps(self, samples: Reals, fill: float = 0.0) -> Iterator[tuple[int, int, Reals]]:
        """Yields, for each kernel row and column, the value that every output pixel sees there."""
        sizes = samples.shape[2:4]
        pads = [self.pads(axis, size) for axis, size in enumerate(sizes)]
        height, width = (self.output_size(axis, size) for axis, size in enumerate(sizes))
        padded = np.pad(samples, [(0, 0), (0, 0), *pads, (0, 0)], constant_values=fill)
        for row, column in np.ndindex(self.kernel):
            top, left = row * self.dilation[0], column * self.dilation[1]
            seen = padded[:, :, top :: self.stride[0], left :: self.stride[1]]
            yield row, column, seen[:, :, :height, :width]

    def options(self) -> dict[str, int | str]:
        return {"padding": self.padding, "stride_h": self.stride[0], "stride_w": self.stride[1]}

    def _extent(self, axis: int) -> int:
        return (self.kernel[axis] - 1) * self.dilation[axis] + 1


def convolve(samples: Reals, filters: Reals, window: Window) -> Reals:
    """CONV_2D with filters of shape (outputs, height, width, channels in a group)."""
    groups = samples.shape[-1] // filters.shape[-1]
    grouped = filters.reshape(groups, -1, *filters.shape[1:])
    total = np.zeros(())
    for row, column, seen in window.taps(samples):
        pixels = seen.reshape(-1, groups, filters.shape[-1])
        products = np.einsum("pgc,goc->pgo", pixels, grouped[:, :, row, column])
        total = total + products.reshape(*seen.shape[:-1], -1)
    return total


def convolve_transposed(samples: Reals, filters: Reals, window: Window) -> Reals:
    """TRANSPOSE_CONV, to the size that Keras gives it."""
    stride, sizes = window.stride, samples.shape[2:4]
    grown = [max(k - s, 0) for k, s in zip(window.kernel, stride, strict=True)]
    full = [n * s + extra for n, s, extra in zip(sizes, stride, grown, strict=True)]
    total = np.zeros((*samples.shape[:2], *full, len(filters)))
    for row, column in np.ndindex(window.kernel):
        reached = total[:, :, row :: stride[0], column :: stride[1]]
        reached[:, :, : sizes[0], : sizes[1]] += samples @ filters[:, row, column].T
    if window.padding == "valid":
        return total
    cropped = total[:, :, grown[0] // 2 :, grown[1] // 2 :]
    return cropped[:, :, : sizes[0] * stride[0], : sizes[1] * stride[1]]
