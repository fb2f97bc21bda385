"""TFLite Micro's microfrontend, in three layers."""

from functools import cached_property

import numpy as np

from codegen.cost import Effort, Traffic
from codegen.cost.operations import (
    ALU,
    BRANCH,
    CALL,
    DIVIDE,
    FLOAT,
    LOAD,
    LONG_MULTIPLY,
    LOOP,
    MULTIPLY,
    STORE,
    Operations,
)
from codegen.dtype import QUANTIZED, DType
from codegen.graph import Array, OperatorT
from codegen.kernels.kernel import EVERY_CORE, Kernel
from codegen.kernels.registry import PORTABLE, register
from codegen.kernels.signal import fixed_tables
from codegen.kernels.signal.history import advancing
from codegen.kernels.signal.transform import Transform
from codegen.kernels.signature import keeps, takes
from codegen.operators.quantize import quantize_floats
from codegen.operators.sound import Codes, FixedBands, Levels

ROOT = 2.3 * DIVIDE + LONG_MULTIPLY + 38 * ALU + 3 * BRANCH + CALL
NOISE = 3 * LONG_MULTIPLY + 14 * ALU + 2 * LOAD + STORE
GAIN = LONG_MULTIPLY + 3 * MULTIPLY + 3 * LOAD + 15 * ALU + BRANCH
LOG = LONG_MULTIPLY + MULTIPLY + 2 * LOAD + 17 * ALU
_PLAIN_BIT_LENGTH = 5 * (4 * ALU + LOOP)


class FrontEndKernel(Kernel[OperatorT]):
    instruction_sets = EVERY_CORE

    @property
    def family(self) -> str:
        return "front end"

    @property
    def bit_length(self) -> Operations:
        return ALU if self.runs_assembly else _PLAIN_BIT_LENGTH


class Bands(FrontEndKernel[FixedBands]):
    template = "signal/fixed_bands.c.j2"
    types = takes(DType.INT16, gives=DType.UINT32)

    @property
    def frames(self) -> int:
        return self.layer.input.size // self.op.front_end.hop

    @cached_property
    def transform(self) -> Transform:
        return Transform(self.op.front_end.least_fft)

    @cached_property
    def bank(self) -> fixed_tables.Bank:
        return fixed_tables.bank_of(self.op.front_end)

    @property
    def window(self) -> Array:
        weights = fixed_tables.window_weights(self.op.front_end.window)
        pairs = np.pad(weights, (0, weights.size % 2)).reshape(-1, 2)
        butterflies = np.arange(len(pairs)) % self.transform.passes[0].groups
        return np.asarray(pairs[:, 0] | pairs[:, 1] << 16)[np.argsort(butterflies, kind="stable")]

    @property
    def window_runs(self) -> list[tuple[int, int]]:
        """Where each run of first butterflies ends, and how many of their pairs are no padding."""
        groups = self.transform.passes[0].groups
        whole, rest = divmod((self.op.front_end.window + 1) // 2, groups)
        return [(rest, whole + 1)] * bool(rest) + [(groups, whole)]

    @property
    def sides(self) -> Array:
        """One word more keeps the table from being empty."""
        return np.append(self.bank.weights | self.bank.others << 16, 0)

    @property
    def scratch_bytes(self) -> int:
        return 4 * (self.transform.points + 1)

    @property
    def effort(self) -> Effort:
        front_end, plan, bins = self.op.front_end, self.transform, self.bank.weights.size
        packed, pairs = self.runs_assembly, front_end.window / 2
        pair = 2 * LOAD + 2 * MULTIPLY + STORE + 0.25 * LOOP + (5 if packed else 18) * ALU
        each_bin = 2 * LOAD + 2 * LONG_MULTIPLY + MULTIPLY + (2 if packed else 10) * ALU + LOOP
        root = (
            24 * ALU + 9 * FLOAT if packed and self.target.has_fpu else ROOT + 2 * self.bit_length
        )
        each_band = root + LOAD + STORE + 8 * ALU + LOOP
        frame = advancing(front_end.window, front_end.hop) + plan.fixed_work(packed)
        frame += pairs * pair + bins * each_bin + front_end.channels * each_band
        tables = 4 * (pairs + bins + plan.twiddles) + plan.points
        code = 900 + 220 * len(plan.passes)
        return Effort(
            self.frames * frame,
            round(tables + code),
            code=[Traffic(code, self.frames, self.frames)],
            constants=[Traffic(tables, self.frames, self.frames)],
        )


class Leveller(FrontEndKernel[Levels]):
    template = "signal/levels.c.j2"
    types = keeps(DType.UINT32)
    log_corrections = fixed_tables.LOG_CORRECTIONS

    @property
    def correction_bits(self) -> int:
        return fixed_tables.correction_bits(self.op.front_end)

    @property
    def noise(self) -> dict[str, int]:
        return fixed_tables.noise_options(self.op.front_end)

    @property
    def gains(self) -> Array:
        return fixed_tables.gain_table(self.op.front_end)

    @property
    def effort(self) -> Effort:
        front_end, work = self.op.front_end, NOISE + STORE + LOOP
        work += front_end.pcan * (GAIN + self.bit_length) + front_end.log * (LOG + self.bit_length)
        tables = 250 * (front_end.pcan + front_end.log)
        constants = [Traffic(tables, 1, 1)]
        return Effort(self.layer.input.size * work + CALL, tables + 340, constants=constants)


class Coder(FrontEndKernel[Codes]):
    template = "signal/codes.c.j2"
    types = takes(DType.UINT32, gives=QUANTIZED)

    @cached_property
    def table(self) -> Array:
        output, reals = self.layer.output, np.arange(1 << 16, dtype=np.float32)
        reals *= np.float32(self.op.unit)
        codes = quantize_floats(reals, output.scale, output.zero_point, output.dtype)
        return codes[: np.argmax(codes == codes[-1]) + 1]

    @property
    def effort(self) -> Effort:
        work = self.layer.output.size * (2 * LOAD + 3 * ALU + STORE + LOOP) + CALL
        read = min(self.table.nbytes, 4 * self.layer.output.size)
        return Effort(work, self.table.nbytes + 48, constants=[Traffic(read, 1, 1)])


register(FixedBands, PORTABLE, Bands)
register(Levels, PORTABLE, Leveller)
register(Codes, PORTABLE, Coder)
