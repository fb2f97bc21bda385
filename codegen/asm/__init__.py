"""Assembly as data.

A kernel writes a Routine with a `Builder`, or for Armv6-M with a `NarrowBuilder`. `assemble`
schedules its blocks and gives their values registers, `lines` prints it, and `codegen.cost`
prices it.
"""

from codegen.asm.assembly import assemble, assemble_block
from codegen.asm.builder import MAX_OFFSET, Block, Builder, unrolled_counts
from codegen.asm.instruction import (
    REGISTERS,
    Instruction,
    Memory,
    Operand,
    OutOfRegistersError,
    Shifted,
    Value,
)
from codegen.asm.intrinsics import intrinsic
from codegen.asm.narrow import HIGH_REGISTERS, LOW_REGISTERS, NarrowBuilder
from codegen.asm.printing import lines
from codegen.asm.routine import Routine

__all__ = [
    "HIGH_REGISTERS",
    "LOW_REGISTERS",
    "MAX_OFFSET",
    "REGISTERS",
    "Block",
    "Builder",
    "Instruction",
    "Memory",
    "NarrowBuilder",
    "Operand",
    "OutOfRegistersError",
    "Routine",
    "Shifted",
    "Value",
    "assemble",
    "assemble_block",
    "intrinsic",
    "lines",
    "unrolled_counts",
]
