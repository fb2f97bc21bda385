"""Kernels of ADD, SUB and MUL."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import product

import numpy as np

from codegen.graph import Layer
from codegen.kernels.filters import LAYERS_CACHED
from codegen.kernels.kernel import PORTABLE, Cost, Kernel, Order, register
from codegen.kernels.rounding import Rounding, Scalings, prove, saturate
from codegen.operators.binary import ADD_HEADROOM_BITS, Add, Binary, Mul
from codegen.thumb import REGISTERS, Block, Operand, Routine

_VALUES = np.arange(-128, 128)
_UNROLL = 8
_CALL_CYCLES, _RUN_CYCLES = 30, 12


class PortableBinary(Kernel[Binary]):
    template = "binary.c.j2"

    @property
    def family(self) -> str:
        return "add" if isinstance(self.op, Add) else "mul"

    @property
    def order(self) -> Order:
        return "pixels" if self.op.is_rowwise(self.layer) else "any"

    @property
    def cost(self) -> Cost:
        each = 38 if isinstance(self.op, Add) else 25
        cycles = self.work.pixels * (each * self.layer.output.channels + 8)
        return Cost(cycles + self.work.calls * _CALL_CYCLES, 220)


class SimdBinary(PortableBinary):
    """Runs over equal numbers of bytes of both inputs: a row, or a pixel if one is broadcast."""

    def applies(self) -> bool:
        channels = {tensor.channels for tensor in self.layer.inputs}
        return self.op.is_rowwise(self.layer) and len(channels) == 1 and self.routine is not None

    @property
    def routine(self) -> Routine | None:
        return _routine(self.layer)

    @property
    def by_pixel(self) -> bool:
        return any(tensor.columns != self.layer.output.columns for tensor in self.layer.inputs)

    @property
    def flat(self) -> bool:
        """With nothing broadcast, a whole layer is one run."""
        sizes = {tensor.size for tensor in self.layer.inputs}
        return self.work.mode == "whole" and sizes == {self.layer.output.size}

    @cached_property
    def cost(self) -> Cost:
        routine, channels = self.routine, self.layer.output.channels
        assert routine is not None
        runs = [(self.work.pixels, 1)] if self.by_pixel else self.work.runs(self.flat)
        cycles = sum(
            count * (routine.unrolled_cycles(pixels * channels, _UNROLL) + _RUN_CYCLES)
            for count, pixels in runs
        )
        return Cost(cycles + self.work.calls * _CALL_CYCLES, routine.code_bytes + 80)


@dataclass(frozen=True)
class _Recipe:
    constants: tuple[int, ...]
    element: Callable[[Block, Operand, Operand, tuple[str, ...]], Operand]
    """Given both inputs and the registers that hold the constants, writes one result."""


@lru_cache(maxsize=LAYERS_CACHED)
def _routine(layer: Layer[Binary]) -> Routine | None:
    """`void (const int8_t *first, const int8_t *second, int8_t *out, int count)`."""
    op = layer.op
    recipe = (_affine_add(op) or _stepwise_add(op)) if isinstance(op, Add) else _multiply(op)
    if recipe is None:
        return None
    first, second, out, count = REGISTERS[:4]
    held = REGISTERS[-len(recipe.constants) :]
    routine = Routine()
    for register_, constant in zip(held, recipe.constants, strict=True):
        routine.constant(register_, constant)

    def elements(number: int) -> None:
        block = Block()
        for _ in range(number):
            a, b = block.load("ldrsb", first, step=1), block.load("ldrsb", second, step=1)
            block.store("strb", recipe.element(block, a, b, held), out, step=1)
        block.emit(routine, REGISTERS[4 : -len(held)])

    routine.unrolled(count, _UNROLL, elements)
    routine.leave()
    return routine


def _affine_add(op: Add) -> _Recipe | None:
    """Look for (a·A + b·B + C) >> shift that gives TFLite's result for all 65,536 inputs."""
    a, b = (axis.ravel() for axis in np.meshgrid(_VALUES, _VALUES, indexing="ij"))
    expected = op.evaluate(_VALUES[:, None], _VALUES[None, :]).ravel()
    real = [m * 2.0 ** (e - 31) for m, e in (*op.input_scalings, op.output_scaling)]
    slopes = [2**ADD_HEADROOM_BITS * scale * real[2] for scale in real[:2]]
    slopes[1] *= -1 if op.subtract else 1
    unclamped = op.output_zero_point + sum(
        slope * (x - zero) for slope, x, zero in zip(slopes, (a, b), op.zero_points, strict=True)
    )
    shift = 31 - int(np.abs(unclamped).max() + 2).bit_length()
    if shift < 8:
        return None
    floors, ceilings = expected > op.clamp[0], expected < op.clamp[1]
    if not floors.any() or not ceilings.any():
        return None
    for nudge_a, nudge_b in product((0, 1, -1), repeat=2):
        first, second = round(slopes[0] * 2**shift) + nudge_a, round(slopes[1] * 2**shift) + nudge_b
        wanted = (expected << shift) - first * a - second * b
        offset = int(wanted[floors].max())
        if offset >= wanted[ceilings].min() + 2**shift:
            continue
        in_32_bits = (first * a + second * b + offset).astype(np.int32)
        if np.array_equal(np.clip(in_32_bits >> shift, *op.clamp), expected):
            break
    else:
        return None

    def element(block: Block, a: Operand, b: Operand, held: tuple[str, ...]) -> Operand:
        partial = block.compute("mla {}, {}, {}, {}", a, held[0], held[2])
        total = block.compute("mla {}, {}, {}, {}", b, held[1], partial)
        saturate(block, total, shift, op.clamp, unsigned=False)
        return total

    return _Recipe((first, second, offset), element)


def _stepwise_add(op: Add) -> _Recipe | None:
    """TFLite's own steps. The input with the greater scale is halved exactly, by a shift."""
    halved = int(op.input_scalings[0] != (2**30, 0))
    multiplier, exponent = op.input_scalings[1 - halved]
    rounding = _output_rounding(op)
    if op.input_scalings[halved] != (2**30, 0) or not -29 <= exponent <= 0 or rounding is None:
        return None
    bits = ADD_HEADROOM_BITS
    signs = ["add", "sub" if op.subtract else "add"]
    base = -op.zero_points[halved] << bits
    constants = (
        -op.zero_points[1 - halved] << bits + 1,
        multiplier,
        1 << -exponent >> 1,
        -base if signs[halved] == "sub" else base,
    )

    def element(block: Block, a: Operand, b: Operand, held: tuple[str, ...]) -> Operand:
        other = block.compute(f"add {{}}, {held[0]}, {{}}, lsl #{bits + 1}", (b, a)[halved])
        half: Operand = held[2]
        if exponent:
            half = block.compute(f"add {{}}, {held[2]}, {{}}, asr #31", other)
        block.op(f"smmlar {{0}}, {{0}}, {held[1]}, {{1}}", other, half)
        if exponent:
            block.op(f"asr {{0}}, {{0}}, #{-exponent}", other)
        total = block.compute(f"{signs[halved]} {{}}, {held[3]}, {{}}, lsl #{bits}", (a, b)[halved])
        block.op(f"{signs[1 - halved]} {{0}}, {{0}}, {{1}}, lsl #1", total, other)
        return _finish(block, rounding, total, held)

    return _Recipe((*constants, *(rounding.constants or ())), element)


def _multiply(op: Binary) -> _Recipe | None:
    rounding = _output_rounding(op)
    if rounding is None:
        return None

    def element(block: Block, a: Operand, b: Operand, held: tuple[str, ...]) -> Operand:
        a = block.compute(f"add {{}}, {held[0]}, {{}}, lsl #1", a)
        b = block.compute(f"add {{}}, {held[1]}, {{}}", b)
        return _finish(block, rounding, block.compute("mul {}, {}, {}", a, b), held)

    return _Recipe(
        (-2 * op.zero_points[0], -op.zero_points[1], *(rounding.constants or ())), element
    )


def _finish(block: Block, rounding: Rounding, doubled: Operand, held: tuple[str, ...]) -> Operand:
    rounding.emit(block, [doubled], iter(()).__next__, held[-2:])
    return doubled


def _output_rounding(op: Binary) -> Rounding | None:
    corners = op.combine(np.array([[-128], [127]]), np.array([[-128, 127]]))
    multiplier, exponent = (np.array([number]) for number in op.output_scaling)
    sums = np.array([corners.min()]), np.array([corners.max()])
    proved = prove(Scalings(multiplier, exponent, sums, op.output_zero_point, op.clamp, False), 1)
    return proved[0] if proved else None


for _operator in (Add, Mul):
    register(_operator, "unrolled", SimdBinary)
    register(_operator, PORTABLE, PortableBinary)
