"""The plain C convolution, exact for any layer."""

from functools import lru_cache

import numpy as np

from codegen.graph import Array
from codegen.kernels.filters import LAYERS_CACHED, family_of
from codegen.kernels.kernel import FLASH_DATA_CACHE_BYTES, PORTABLE, Cost, Kernel, register
from codegen.operators.convolution import Conv
from codegen.operators.window import Slide

# At -O2, as are the costs of the loops around a tap and a kernel row below.
_CALL_CYCLES, _OUTPUT_CYCLES, _MAC_CYCLES, _INT4_MAC_CYCLES = 30, 47, 9, 16


class PortableConv(Kernel[Conv]):
    template = "convolution.c.j2"

    @property
    def family(self) -> str:
        return family_of(self.layer)

    @property
    def per_channel(self) -> bool:
        return len(set(zip(self.op.multipliers, self.op.exponents, strict=True))) > 1

    @property
    def stored_weights(self) -> Array:
        """int4 weights stay two to a byte, the low nibble first."""
        weights = self.op.weights.ravel()
        if not self.op.int4:
            return weights
        nibbles = np.pad(weights, (0, weights.size % 2)).view(np.uint8) & 15
        return np.asarray(nibbles[::2] | nibbles[1::2] << 4).view(np.int8)

    @property
    def cost(self) -> Cost:
        op, source, output = self.op, self.layer.input, self.layer.output
        filters, height, width, depth = op.weights.shape
        rows = _mean_taps(op.rows, source.rows // op.batches, output.rows // op.batches)
        columns = _mean_taps(op.columns, source.columns, output.columns)
        tap = depth * (_INT4_MAC_CYCLES if op.int4 else _MAC_CYCLES)
        tap += 0 if height * width == 1 else 6 if depth == 1 else 18
        row = columns * tap + (0 if height * width == 1 else 18 if depth == 1 else 10)
        cycles = self.work.pixels * filters * (rows * row + _OUTPUT_CYCLES)
        constants = self.op.weights.size // (1 + self.op.int4) + filters * (
            4 + 5 * self.per_channel
        )
        missed = constants * (self.work.pixels if constants > FLASH_DATA_CACHE_BYTES else 1)
        return Cost(cycles + self.work.calls * _CALL_CYCLES, constants + 380, missed)


@lru_cache(maxsize=LAYERS_CACHED)
def _mean_taps(slide: Slide, size: int, outputs: int) -> float:
    """Those in the padding are skipped."""
    starts = slide.source(0, 0) + slide.stride * np.arange(outputs)
    first, end = (
        np.clip(-((starts - edge) // slide.dilation), 0, slide.kernel) for edge in (0, size)
    )
    return float((end - first).mean())


register(Conv, PORTABLE, PortableConv)
