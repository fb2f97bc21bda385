"""The kernels of RESIZE_BILINEAR and TRANSPOSE_CONV."""

from functools import cached_property
from math import prod

import numpy as np

from codegen.graph import Array
from codegen.kernels.kernel import FLASH_DATA_CACHE_BYTES, PORTABLE, Cost, Kernel, register
from codegen.kernels.moving import CALL_CYCLES
from codegen.operators.resize import Bilinear
from codegen.operators.transpose_conv import TransposeConv


class BilinearKernel(Kernel[Bilinear]):
    template = "bilinear.c.j2"

    @cached_property
    def fraction_bits(self) -> tuple[int, ...]:
        """How many of their ten the places of the rows, and of the columns, really use."""
        places = self.op.rows_in_steps, self.op.columns_in_steps
        return tuple(11 - int(np.gcd.reduce(each, initial=1024)).bit_length() for each in places)

    @property
    def by_words(self) -> bool:
        """Whether a blend fits 16 bits, as it does when the size doubles or quadruples."""
        return 0 < sum(self.fraction_bits) <= 8 and self.layer.output.channels % 4 == 0

    @property
    def cost(self) -> Cost:
        output = self.layer.output
        pixel = 13 * output.channels + 55 if self.by_words else 19.5 * output.channels + 48
        cycles = self.work.pixels * pixel + CALL_CYCLES * self.work.calls
        return Cost(cycles, 260 + 4 * (output.rows + output.columns))


class TransposeConvKernel(Kernel[TransposeConv]):
    template = "transpose_conv.c.j2"

    @property
    def family(self) -> str:
        return "transposed"

    @property
    def cost(self) -> Cost:
        weights, output = self.op.filters.weights, self.layer.output
        taps = self.op.macs(self.layer) / weights.shape[3] / output.size
        cycles = self.work.pixels * (len(weights) * (taps * (9 * weights.shape[3] + 18) + 35) + 25)
        constants = weights.size + 9 * len(weights)
        missed = (
            self.work.pixels
            * len(weights)
            * taps
            * weights.shape[3]
            * (constants > FLASH_DATA_CACHE_BYTES)
        )
        return Cost(cycles + CALL_CYCLES * self.work.calls, constants + 400, missed)


class TiledTransposeConv(TransposeConvKernel):
    """Two pixels by two filters with SMLAD. A phase is a pixel's place within the stride."""

    template = "transpose_conv_tiled.c.j2"

    def applies(self) -> bool:
        conv = self.op.filters
        shifts_right = ((conv.exponents < 0) | (conv.multipliers == 0)).all()
        return bool(shifts_right) and all(s.stride <= s.kernel for s in self.op.slides)

    @property
    def depth_words(self) -> int:
        return -(-self.layer.input.channels // 4)

    @property
    def scratch_bytes(self) -> int:
        return 16 * self.depth_words * prod(-(-s.kernel // s.stride) for s in self.op.slides)

    def constants(self) -> tuple[Array, Array]:
        """The words that the template describes, and where each phase starts among them."""
        conv, (down, across) = self.op.filters, self.op.slides
        filters, depth = len(conv.weights), conv.weights.shape[3]
        pairs = np.minimum(np.arange(filters + filters % 2), filters - 1).reshape(-1, 2)
        weights = np.pad(conv.weights, [(0, 0)] * 3 + [(0, -depth % 4)])
        scalings = np.stack([conv.multipliers, np.maximum(-conv.exponents - 1, 0)], axis=1)
        phases = []
        for row, column in np.ndindex(down.stride, across.stride):
            taps = weights[:, row :: down.stride, column :: across.stride].reshape(filters, -1)
            # Padding holds the zero point, whose share of every sum goes into the bias.
            biases = conv.bias - conv.input_zero_point * taps.sum(axis=1, dtype=np.int64)
            steps = np.ascontiguousarray(taps).view("<u4")[pairs].swapaxes(1, 2)
            parts = biases[pairs], steps, scalings[pairs]
            phases.append(np.hstack([part.reshape(len(pairs), -1) for part in parts]).ravel())
        return np.concatenate(phases), np.cumsum([0, *map(len, phases[:-1])])

    @cached_property
    def cost(self) -> Cost:
        (down, across), pairs = self.op.slides, -(-self.layer.output.channels // 2)
        phases = down.stride * across.stride
        taps = down.kernel * across.kernel / phases
        tiles = self.work.rows * sum(
            -(-len(range(start, end, across.stride)) // 2)
            for first, end in self.work.strips
            for start in range(first, min(first + across.stride, end))
        )
        widening = self.depth_words * (36 if self.layer.input.channels % 4 else 20) + 30
        tile = pairs * (taps * self.depth_words * 29 + 90) + taps * widening + 90
        phase_bytes = pairs * (8 * taps * self.depth_words + 24)
        constants = round(phases * (phase_bytes + 4))
        cached = phase_bytes <= FLASH_DATA_CACHE_BYTES
        missed = phase_bytes * (self.work.rows * across.stride if cached else tiles)
        return Cost(tiles * tile + CALL_CYCLES * self.work.calls, constants + 850, missed)


register(Bilinear, PORTABLE, BilinearKernel)
register(TransposeConv, PORTABLE, TransposeConvKernel)
register(TransposeConv, "2x2", TiledTransposeConv)
