"""Thumb-2 assembly as data.

A kernel writes a Routine with a `Builder`. `assemble` schedules its blocks and gives their values
registers, `lines` prints it, and `codegen.cost` prices it.
"""

from codegen.asm.assembly import assemble, assemble_block
from codegen.asm.builder import MAX_OFFSET, Block, Builder, unrolled_counts
from codegen.asm.instruction import (
    ASSEMBLY,
    REGISTERS,
    Instruction,
    Memory,
    Operand,
    OutOfRegistersError,
    Shifted,
    Value,
)
from codegen.asm.intrinsics import intrinsic
from codegen.asm.printing import lines
from codegen.asm.routine import Routine

__all__ = [
    "ASSEMBLY",
    "MAX_OFFSET",
    "REGISTERS",
    "Block",
    "Builder",
    "Instruction",
    "Memory",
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
