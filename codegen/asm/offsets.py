"""Turns accesses that step their base into ones at offsets from it, and one addition.

A Cortex-M4 does not overlap an access with the one before it, if that moved its base.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

from codegen.asm.builder import MAX_OFFSET
from codegen.asm.flow import flow_of
from codegen.asm.instruction import Instruction, Operand
from dse_base.instruction_sets import Unit

# The addition takes one cycle, so that many must be saved.
_LEAST_STALLS = 2


def with_offsets(instructions: Sequence[Instruction]) -> Sequence[Instruction]:
    """Takes straight code whose values have their registers."""
    for base, stalls in _stalls(instructions).items():
        if stalls >= _LEAST_STALLS:
            instructions = list(_without_steps(instructions, base))
    return instructions


def _stalls(instructions: Sequence[Instruction]) -> Counter[Operand]:
    stalls, opened_with_step = Counter[Operand](), True
    for before, after in pairwise(map(flow_of, instructions)):
        base = before.moved_base if before.unit is after.unit else None
        follows = base is not None and after.bank is not None and after.bank[0] == base
        if base and follows and (opened_with_step or after.unit is Unit.STORE):
            stalls[base] += 1
        else:
            opened_with_step = before.unit is not Unit.LOAD
    return stalls


def _without_steps(instructions: Sequence[Instruction], base: Operand) -> Iterator[Instruction]:
    owed = 0
    for each in instructions:
        address, flow = each.address, flow_of(each)
        uses = [operand for operand, _ in flow.reads].count(base) + flow.results.count(base)
        plain = each.unit in (Unit.LOAD, Unit.STORE) and uses == 1 and flow.bank is not None
        reach = MAX_OFFSET - owed - (address.offset if address else 0)
        if address and address.base == base and plain and 0 <= address.step <= reach:
            yield each._replace(address=address._replace(offset=owed + address.offset, step=0))
            owed += address.step
            continue
        if uses and owed:
            yield Instruction("addw", (base,), (base, owed))
            owed = 0
        yield each
    if owed:
        yield Instruction("addw", (base,), (base, owed))
