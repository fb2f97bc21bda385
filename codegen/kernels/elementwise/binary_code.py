"""The shortest exact instructions for one result of ADD, SUB or MUL."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from itertools import product

import numpy as np

from codegen.asm import (
    Block,
    Operand,
    Shifted,
)
from codegen.kernels.convolution.filters import LAYERS_CACHED
from codegen.kernels.requantize.rounding import Rounding, Scalings, prove, saturate
from codegen.operators.binary import Add, Binary

_VALUES = np.arange(-128, 128)
_ONE_HALF = 2**30, 0


@dataclass(frozen=True)
class BinaryCode:
    constants: tuple[int, ...]
    element: Callable[[Block, Operand, Operand, tuple[str, ...]], Operand]
    """Writes one result, given both inputs and the registers that hold the constants."""
    affine_shift: int | None = None
    """If the result is (first × constants[0] + second × constants[1] + constants[2]) >> this."""


@lru_cache(maxsize=LAYERS_CACHED)
def code_of(op: Binary) -> BinaryCode | None:
    return (_affine_add(op) or _stepwise_add(op)) if isinstance(op, Add) else _multiply(op)


def _affine_add(op: Add) -> BinaryCode | None:
    """Look for (a·A + b·B + C) >> shift that gives TFLite's result for all 65,536 inputs."""
    a, b = (axis.ravel() for axis in np.meshgrid(_VALUES, _VALUES, indexing="ij"))
    expected = op.evaluate(_VALUES[:, None], _VALUES[None, :]).ravel()
    real = [m * 2.0 ** (e - 31) for m, e in (*op.input_scalings, op.output_scaling)]
    slopes = [2**op.headroom_bits * scale * real[2] for scale in real[:2]]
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
        partial = block.op("mla", a, held[0], held[2])
        total = block.op("mla", b, held[1], partial)
        saturate(block, total, shift, op.clamp, unsigned=False)
        return total

    return BinaryCode((first, second, offset), element, shift)


def _stepwise_add(op: Add) -> BinaryCode | None:
    """TFLite's own steps. The input with the greater scale is halved exactly, by a shift."""
    halved = int(op.input_scalings[0] != _ONE_HALF)
    scaled = 1 - halved
    multiplier, exponent = op.input_scalings[scaled]
    rounding = _output_rounding(op)
    if op.input_scalings[halved] != _ONE_HALF or not -29 <= exponent <= 0 or rounding is None:
        return None
    bits, right = op.headroom_bits, -exponent
    joins = "add", "sub" if op.subtract else "add"
    halved_zero = op.zero_points[halved] << bits
    constants = (
        -op.zero_points[scaled] << bits + 1,
        multiplier,
        1 << right >> 1,
        halved_zero if joins[halved] == "sub" else -halved_zero,
    )

    def rescaled(block: Block, value: Operand, held: tuple[str, ...]) -> Operand:
        """The input with the smaller scale, after both of its roundings."""
        less_zero, factor, half = held[:3]
        doubled = block.op("add", less_zero, Shifted(value, "lsl", bits + 1))
        nudge = block.op("add", half, Shifted(doubled, "asr", 31)) if right else half
        block.update("smmlar", doubled, factor, nudge)
        if right:
            block.update("asr", doubled, right)
        return doubled

    def element(block: Block, a: Operand, b: Operand, held: tuple[str, ...]) -> Operand:
        other = rescaled(block, (a, b)[scaled], held)
        doubled_sum = block.op(joins[halved], held[3], Shifted((a, b)[halved], "lsl", bits))
        block.update(joins[scaled], doubled_sum, Shifted(other, "lsl", 1))
        return _finish(block, rounding, doubled_sum, held)

    return BinaryCode((*constants, *(rounding.constants or ())), element)


def _multiply(op: Binary) -> BinaryCode | None:
    rounding = _output_rounding(op)
    if rounding is None:
        return None

    def element(block: Block, a: Operand, b: Operand, held: tuple[str, ...]) -> Operand:
        a = block.op("add", held[0], Shifted(a, "lsl", 1))
        b = block.op("add", held[1], b)
        return _finish(block, rounding, block.op("mul", a, b), held)

    return BinaryCode(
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
