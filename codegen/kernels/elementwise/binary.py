"""Kernels of ADD, SUB and MUL."""

from functools import lru_cache

from codegen.asm import REGISTERS, Block, Builder, Routine, assemble, unrolled_counts
from codegen.cost import Calls, Effort, core_of
from codegen.cost.operations import ALU, BRANCH, CALL, CLAMP, LOAD, LOOP, MULTIPLY, RESCALE, STORE
from codegen.dtype import DType
from codegen.graph import Layer
from codegen.kernels.convolution.filters import LAYERS_CACHED
from codegen.kernels.elementwise.binary_code import BinaryCode, code_of
from codegen.kernels.kernel import EVERY_CORE, Kernel, Order
from codegen.kernels.registry import PORTABLE, register
from codegen.kernels.signature import keeps
from codegen.operators.binary import Add, Binary, Mul
from dse_base.target import Target

_UNROLL = 8
_CALL, _RUN = CALL + 10 * ALU, LOOP + BRANCH + 5 * ALU
_VALUE = 2 * LOAD + RESCALE + CLAMP + STORE + LOOP
_AFFINE_VALUE = 2 * LOAD + MULTIPLY + CLAMP + STORE + LOOP + BRANCH + 2 * ALU


class PortableBinary(Kernel[Binary]):
    template = "elementwise/binary.c.j2"
    types = keeps(DType.INT8)
    instruction_sets = EVERY_CORE

    @property
    def family(self) -> str:
        return "add" if isinstance(self.op, Add) else "mul"

    @property
    def order(self) -> Order:
        return "pixels" if self.op.is_rowwise(self.layer) else "any"

    @property
    def effort(self) -> Effort:
        each = _VALUE + (RESCALE + 4 * ALU if isinstance(self.op, Add) else MULTIPLY + ALU)
        pixel = self.layer.output.channels * each + LOOP + 4 * ALU
        return Effort(self.work.pixels * pixel + self.work.calls * _CALL, 220)


class SimdBinary(PortableBinary):
    """Runs over equal numbers of bytes of both inputs: a row, or a pixel if one is broadcast."""

    def applies(self) -> bool:
        channels = {tensor.channels for tensor in self.layer.inputs}
        return self.op.is_rowwise(self.layer) and len(channels) == 1 and self.routine is not None

    @property
    def routine(self) -> Routine | None:
        return _routine(self.layer, self.target)

    @property
    def code(self) -> BinaryCode | None:
        return code_of(self.op)

    @property
    def plain_effort(self) -> Effort:
        if not (self.code and self.code.affine_shift):
            return super().effort
        runs = self.work.pixels if self.by_pixel else 1 if self.flat else self.work.rows
        values = self.work.pixels * self.layer.output.channels * _AFFINE_VALUE
        return Effort(values + runs * _RUN + self.work.calls * _CALL, 140)

    @property
    def by_pixel(self) -> bool:
        return any(tensor.columns != self.layer.output.columns for tensor in self.layer.inputs)

    @property
    def flat(self) -> bool:
        """With nothing broadcast, a whole layer is one run."""
        sizes = {tensor.size for tensor in self.layer.inputs}
        return self.work.mode == "whole" and sizes == {self.layer.output.size}

    @property
    def effort(self) -> Effort:
        routine, channels = self.routine, self.layer.output.channels
        assert routine is not None
        runs = [(self.work.pixels, 1)] if self.by_pixel else self.work.runs(self.flat)
        return Effort(
            sum(count for count, _ in runs) * _RUN + self.work.calls * _CALL,
            routine.code_bytes + (16 if self.flat else 80),
            [Calls(routine, n, unrolled_counts(pixels * channels, _UNROLL)) for n, pixels in runs],
        )


@lru_cache(maxsize=LAYERS_CACHED)
def _routine(layer: Layer[Binary], target: Target) -> Routine | None:
    """`void (const int8_t *first, const int8_t *second, int8_t *out, int count)`."""
    code = code_of(layer.op)
    if code is None:
        return None
    first, second, out, count = REGISTERS[:4]
    held = REGISTERS[-len(code.constants) :]
    routine = Builder()
    for register_, constant in zip(held, code.constants, strict=True):
        routine.constant(constant, into=register_)

    def elements(number: int) -> None:
        block = Block()
        for _ in range(number):
            a, b = block.load("ldrsb", first, step=1), block.load("ldrsb", second, step=1)
            block.store("strb", code.element(block, a, b, held), out, step=1)
        routine.place(block, REGISTERS[4 : -len(held)])

    routine.unrolled(count, _UNROLL, elements)
    return assemble(routine.finish(), core_of(target))


for _operator in (Add, Mul):
    register(_operator, "unrolled", SimdBinary)
    register(_operator, PORTABLE, PortableBinary)
