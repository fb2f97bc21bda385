"""Routines for Armv6-M, whose arithmetic reaches only eight registers."""

from codegen.asm.builder import Builder
from codegen.asm.instruction import Instruction
from dse_base.instruction_sets import InstructionSet

LOW_REGISTERS = InstructionSet.THUMB.facts.registers
HIGH_REGISTERS = "r8", "r10", "r11", "r12", "lr"
"""These can hold sums. r9 is left alone: firmware may reserve it, and here no test could tell."""

_SAVED_LOW, _SAVED_HIGH = LOW_REGISTERS[4:], HIGH_REGISTERS[:3]
_GO_BETWEENS = _SAVED_LOW[: len(_SAVED_HIGH)]


class NarrowBuilder(Builder):
    """PUSH and POP cannot name the high registers either, so those pass through low ones."""

    instruction_set = InstructionSet.THUMB

    def _save_registers(self) -> None:
        self.append(Instruction("push", (), (*_SAVED_LOW, "lr")))
        for low, high in zip(_GO_BETWEENS, _SAVED_HIGH, strict=True):
            self.move(low, high)
        self.append(Instruction("push", (), _GO_BETWEENS))

    def _restore_and_return(self) -> None:
        self.append(Instruction("pop", _GO_BETWEENS))
        for low, high in zip(_GO_BETWEENS, _SAVED_HIGH, strict=True):
            self.move(high, low)
        self.append(Instruction("pop", (*_SAVED_LOW, "pc")))
