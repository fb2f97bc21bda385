"""A routine: instructions in a tree of loops."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from codegen.asm.instruction import Instruction
from dse_base.instruction_sets import InstructionSet

Count = float | str
"""How often something runs: a number, or the name of one that only the caller knows."""
Branch = Literal["wide", "near", "far"]
"""A conditional branch of 32 bits, one of 16, or one of 16 around an unconditional one."""


class Unscheduled(NamedTuple):
    """Straight-line code whose order is open, and the registers that its values may take."""

    instructions: Sequence[Instruction]
    registers: Sequence[str]


class Loop(NamedTuple):
    """Runs at least once, and again while its body leaves `condition` true."""

    body: Sequence["Node"]
    times: Count
    condition: str
    branch: Branch = "wide"


class Skip(NamedTuple):
    """Is jumped over when `condition` holds."""

    body: Sequence["Node"]
    times: Count
    """The share of the arrivals at which the body runs."""
    condition: str
    branch: Branch = "wide"


class Note(NamedTuple):
    text: str


Node = Instruction | Unscheduled | Loop | Skip | Note


@dataclass(frozen=True, eq=False)
class Routine:
    body: Sequence[Node]
    instruction_set: InstructionSet = InstructionSet.DSP

    @cached_property
    def code_bytes(self) -> int:
        """Once assembled."""
        return code_bytes_of(self.body)


def code_bytes_of(nodes: Sequence[Node]) -> int:
    total = 0
    for node in nodes:
        if isinstance(node, Instruction):
            total += node.nbytes
        elif isinstance(node, Loop | Skip):
            total += code_bytes_of(node.body) + (2 if node.branch == "near" else 4)
    return total
