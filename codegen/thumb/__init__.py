"""Writes Cortex-M4 assembly, and counts its cycles and bytes while doing so."""

from codegen.thumb.block import Block, Operand, OutOfRegistersError, Value
from codegen.thumb.routine import MAX_OFFSET, REGISTERS, Routine

__all__ = [
    "MAX_OFFSET",
    "REGISTERS",
    "Block",
    "Operand",
    "OutOfRegistersError",
    "Routine",
    "Value",
]
