"""Gives each value of a block a register."""

from collections.abc import Sequence
from heapq import heappop, heappush

from codegen.asm.flow import Flow
from codegen.asm.instruction import Operand, OutOfRegistersError
from codegen.asm.scheduling import values_of


def allocate(flows: Sequence[Flow], registers: int) -> dict[Operand, int]:
    """The lowest that is free, which may be that of a source that is now spent."""
    used = [values_of(flow) for flow in flows]
    last_use = {value: position for position, values in enumerate(used) for value in values}
    free, held = list(range(registers)), dict[Operand, int]()
    for position, values in enumerate(used):
        for value in values:
            if value in held and last_use[value] == position:
                heappush(free, held[value])
        for value in values:
            if value not in held:
                if not free:
                    raise OutOfRegistersError
                held[value] = heappop(free)
                if last_use[value] == position:  # Nothing reads it.
                    heappush(free, held[value])
    return held
