"""Copies columns of bytes into a strip of 16-bit values, which is what SMLAD multiplies."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from codegen.asm import (
    REGISTERS,
    Block,
    Builder,
    Operand,
    Routine,
    Shifted,
    assemble,
    unrolled_counts,
)
from codegen.cost import Calls, core_of
from codegen.dtype import DType
from dse_base.target import Target

_TARGET, _SOURCE, _COLUMNS = REGISTERS[:3]
# Loads in one pass of a loop. More would push the multiply loop out of the instruction cache.
_UNROLL = 6


@dataclass(frozen=True)
class Widening:
    channels: int
    source_step: int
    """Bytes from one column to the next."""
    target_step: int
    """16-bit values from one column to the next."""
    dtype: DType
    doubled: bool
    """Each value is made unsigned and doubled. Only by words."""
    target: Target

    @property
    def by_words(self) -> bool:
        """Four channels at once, in the order 0, 2, 1, 3."""
        return self.channels % 4 == 0

    @property
    def loads(self) -> int:
        return self.channels // 4 if self.by_words else self.channels

    @property
    def columns_a_pass(self) -> int:
        near = max(self.source_step, 2 * self.target_step) <= 512
        return max(_UNROLL // self.loads, 1) if near else 1

    @property
    def unsigned(self) -> bool:
        return self.dtype is DType.UINT8


def widened(value: int, dtype: DType, doubled: bool) -> int:
    return 2 * (value - dtype.limits[0]) if doubled else value


@lru_cache(maxsize=1024)
def widen_routine(widening: Widening) -> Routine:
    """`void (model_half *target, const void *source, int columns)`, for one column or more."""
    mask, counter, *spare = REGISTERS[3:10]
    routine = Builder(REGISTERS[:10])
    held = f" {mask}: a mask." * widening.doubled
    routine.note(f"{_TARGET}: to. {_SOURCE}: from. {_COLUMNS}: columns left.{held}")
    if widening.doubled:
        routine.constant(0x01FE01FE, into=mask)

    def copy(columns: int) -> None:
        inner = max((widening.loads - 1) // _UNROLL - 1, 0)
        if inner:
            routine.constant(inner, into=counter)
            with routine.loop(inner):
                _copy(routine, widening, 0, _UNROLL, mask, spare)
                routine.update("subs", counter, 1)
        _copy(routine, widening, columns, widening.loads - inner * _UNROLL, mask, spare)

    if widening.columns_a_pass > 1:
        routine.unrolled(_COLUMNS, widening.columns_a_pass, copy)
    else:
        with routine.loop("left"):
            copy(1)
            routine.update("subs", _COLUMNS, 1)
    return assemble(routine.finish(), core_of(widening.target))


def widen_calls(widening: Widening, columns: int, times: float) -> Calls:
    return Calls(widen_routine(widening), times, unrolled_counts(columns, widening.columns_a_pass))


def _copy(
    routine: Builder, widening: Widening, columns: int, loads: int, mask: str, spare: list[str]
) -> None:
    """The last `loads` loads of each of `columns` columns; with 0 columns, some in the middle."""
    width = 4 if widening.by_words else 1
    block = Block()
    for column in range(max(columns, 1)):
        for load in range(loads):
            source = column * widening.source_step + load * width
            target = 2 * (column * widening.target_step + load * width)
            if not widening.by_words:
                value = block.load("ldrb" if widening.unsigned else "ldrsb", _SOURCE, source)
                block.store("strh", value, _TARGET, target)
                continue
            word = block.load("ldr", _SOURCE, source)
            for offset, pair in zip((0, 4), _pairs(block, widening, word, mask), strict=True):
                block.store("str", pair, _TARGET, target + offset)
    routine.place(block, spare)
    behind = widening.channels - loads * width if columns else -loads * width
    routine.add(_SOURCE, _SOURCE, columns * widening.source_step - behind)
    routine.add(_TARGET, _TARGET, 2 * (columns * widening.target_step - behind))


def _pairs(block: Block, widening: Widening, word: Operand, mask: str) -> Iterator[Operand]:
    """Bytes 0 and 2, and then 1 and 3."""
    if not widening.doubled:
        opcode = "uxtb16" if widening.unsigned else "sxtb16"
        return (block.op(opcode, Shifted(word, "ror", bits)) for bits in (0, 8))
    word = word if widening.unsigned else block.op("eor", word, 0x80808080)
    return (block.op("and", mask, x) for x in (Shifted(word, "lsl", 1), Shifted(word, "lsr", 7)))


@lru_cache(maxsize=1024)
def fill_routine(widening: Widening, value: int) -> Routine:
    """`void (model_half *target, int columns)`: padding, for one column or more."""
    target, columns, filler, counter = REGISTERS[:4]
    opcode, width = ("str", 4) if widening.by_words else ("strh", 2)
    inner, rest = divmod(2 * widening.channels // width, _UNROLL)
    routine = Builder(REGISTERS[:4])
    routine.note(f"{target}: to. {columns}: columns left. {filler}: the padding.")
    routine.constant((value & 0xFFFF) * (0x10001 if widening.by_words else 1), into=filler)
    with routine.loop("columns"):
        if inner:
            routine.constant(inner, into=counter)
            with routine.loop(inner):
                for _ in range(_UNROLL):
                    routine.store(opcode, filler, target, step=width)
                routine.update("subs", counter, 1)
        for _ in range(rest):
            routine.store(opcode, filler, target, step=width)
        routine.add(target, target, 2 * (widening.target_step - widening.channels))
        routine.update("subs", columns, 1)
    return assemble(routine.finish(), core_of(widening.target))
