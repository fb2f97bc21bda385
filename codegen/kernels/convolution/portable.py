"""The plain C convolution, exact for any layer."""

from functools import lru_cache

import numpy as np

from codegen.cost import Effort, Traffic
from codegen.cost.operations import (
    ALU,
    BRANCH,
    CALL,
    CLAMP,
    LOAD,
    LOOP,
    MULTIPLY,
    RESCALE,
    STORE,
)
from codegen.dtype import BYTES, DType
from codegen.graph import Array
from codegen.kernels.convolution.filters import LAYERS_CACHED, family_of
from codegen.kernels.kernel import EVERY_CORE, Kernel
from codegen.kernels.registry import PORTABLE, register
from codegen.kernels.signature import takes
from codegen.operators.convolution import Conv, FallingConv
from codegen.operators.window import Slide

_CALL = CALL + 10 * ALU
_OUTPUT = 4 * LOAD + RESCALE + CLAMP + STORE + LOOP + 3 * BRANCH + 11 * ALU
_MAC, _NIBBLE = 2 * LOAD + MULTIPLY + LOOP, 7 * ALU


class PortableConv(Kernel[Conv]):
    template = "convolution/convolution.c.j2"
    types = takes(BYTES, gives=BYTES | {DType.INT16})
    instruction_sets = EVERY_CORE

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
    def effort(self) -> Effort:
        op, source, output = self.op, self.layer.input, self.layer.output
        filters, height, width, depth = op.weights.shape
        rows = _mean_taps(op.rows, source.rows // op.batches, output.rows // op.batches)
        columns = _mean_taps(op.columns, source.columns, output.columns)
        window = rows * columns * depth * (_MAC + op.int4 * _NIBBLE)
        if height * width > 1:
            near, far = (2, 14) if depth == 1 else (14, 6)
            window += rows * (columns * (LOOP + near * ALU) + LOOP + far * ALU)
        constants = op.weights.size // (1 + op.int4) + filters * (4 + 5 * self.per_channel)
        return Effort(
            self.work.pixels * filters * (window + _OUTPUT) + self.work.calls * _CALL,
            constants
            + (220 if height * width == 1 else 340)
            + 40 * (self.work.indirections + op.int4),
            constants=[Traffic(constants, self.work.pixels, 1)],
        )


@lru_cache(maxsize=LAYERS_CACHED)
def _mean_taps(slide: Slide, size: int, outputs: int) -> float:
    """Taps in the padding are skipped, and so do not count."""
    starts = slide.source(0, 0) + slide.stride * np.arange(outputs)
    first, end = (
        np.clip(-((starts - edge) // slide.dilation), 0, slide.kernel) for edge in (0, size)
    )
    return float((end - first).mean())


register(Conv, PORTABLE, PortableConv)
register(FallingConv, PORTABLE, PortableConv)
