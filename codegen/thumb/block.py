"""Straight-line code on unnamed values, given registers with its loads drawn together.

A run of n loads costs n + 1 cycles, so each run takes in as many later loads as there are
registers to hold them.
"""

from collections.abc import Sequence
from heapq import heappop, heappush
from typing import NamedTuple

from codegen.thumb.routine import Routine


class OutOfRegistersError(Exception):
    """The block needs more registers than it was given."""


class Value:
    """A result that holds a register from its instruction to its last use."""


Operand = Value | str
"""A value, or a register that the caller keeps for itself."""


class _Instruction(NamedTuple):
    text: str
    """A load's or a store's opcode, or a format string whose field 0 is the result."""
    result: Operand | None
    sources: tuple[Operand, ...]
    address: tuple[int, int] | None = None
    """A load's or a store's offset and step. Its base is the last source."""


class Block:
    """No load may depend on a store of the same block: loads are moved before stores."""

    def __init__(self) -> None:
        self._instructions: list[_Instruction] = []

    def load(self, opcode: str, base: Operand, offset: int = 0, step: int = 0) -> Value:
        value = Value()
        self._instructions.append(_Instruction(opcode, value, (base,), (offset, step)))
        return value

    def store(
        self, opcode: str, data: Operand, base: Operand, offset: int = 0, step: int = 0
    ) -> None:
        self._instructions.append(_Instruction(opcode, None, (data, base), (offset, step)))

    def compute(self, text: str, *sources: Operand) -> Value:
        """An instruction with a new result, which may take a spent source's register."""
        value = Value()
        self._instructions.append(_Instruction(text, value, sources))
        return value

    def op(self, text: str, *operands: Operand) -> None:
        """An instruction that makes no new value."""
        self._instructions.append(_Instruction(text, None, operands))

    def constant(self, number: int) -> Value:
        high, low = divmod(number % 2**32, 2**16)
        value = self.compute(f"movw {{}}, #{low:#x}")
        if high:
            self.op(f"movt {{}}, #{high:#x}", value)
        return value

    def emit(self, routine: Routine, registers: Sequence[str]) -> None:
        instructions = _with_loads_together(self._instructions, len(registers))
        free, held = list(range(len(registers))), dict[Operand, int]()
        spent_values = _spent_values(instructions)
        for (text, result, sources, address), spent in zip(instructions, spent_values, strict=True):
            names = [s if isinstance(s, str) else registers[held[s]] for s in sources]
            for value in spent:
                heappush(free, held[value])
            if result is not None:
                held[result] = heappop(free)
                names.insert(0, registers[held[result]])
            if address is None:
                routine.op(text.format(*names))
            else:
                access = routine.store if result is None else routine.load
                access(text, names[0], names[1], *address)


def _spent_values(instructions: Sequence[_Instruction]) -> list[list[Operand]]:
    """For each instruction, the values that it is the last to use."""
    last_use = {s: at for at, instruction in enumerate(instructions) for s in instruction.sources}
    spent: list[list[Operand]] = [[] for _ in instructions]
    for source, position in last_use.items():
        if isinstance(source, Value):
            spent[position].append(source)
    return spent


def _with_loads_together(instructions: list[_Instruction], registers: int) -> list[_Instruction]:
    ordered: list[_Instruction] = []
    held = 0
    run_end = 0  # Where in `ordered` the latest run of loads ends.
    most_held = registers  # The most registers in use since then.
    touched: set[Operand | None] = set()
    for instruction, spent in zip(instructions, _spent_values(instructions), strict=True):
        _, result, sources, address = instruction
        held += (result is not None) - len(spent)
        if held > registers:
            raise OutOfRegistersError
        if address is None or result is None:
            ordered.append(instruction)
            most_held = max(most_held, held)
            touched.update(sources if result is None else (result,))
        elif most_held < registers and sources[0] not in touched:
            ordered.insert(run_end, instruction)
            run_end, most_held = run_end + 1, most_held + 1
            touched.add(result)
        else:
            ordered.append(instruction)
            run_end, most_held, touched = len(ordered), held, {result}
    return ordered
