"""What each of Arm's instruction sets offers a kernel. A set is one module and one line here."""

from enum import StrEnum

from dse_base.instruction_sets import dsp, thumb, thumb2
from dse_base.instruction_sets.facts import Instructions, Unit

__all__ = ["InstructionSet", "Instructions", "Unit", "sets_with"]


class InstructionSet(StrEnum):
    """Files store a set by its name."""

    facts: Instructions

    THUMB = "thumb", thumb.FACTS
    THUMB2 = "thumb2", thumb2.FACTS
    DSP = "dsp", dsp.FACTS

    def __new__(cls, name: str, facts: Instructions) -> "InstructionSet":
        member = str.__new__(cls, name)
        member._value_, member.facts = name, facts
        return member

    def includes(self, other: "InstructionSet") -> bool:
        return self.facts.units.keys() >= other.facts.units.keys()


def sets_with(*opcodes: str) -> frozenset[InstructionSet]:
    return frozenset(each for each in InstructionSet if each.facts.units.keys() >= {*opcodes})
