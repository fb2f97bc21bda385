"""Straight-line code on unnamed values, given registers with its loads drawn together.

A run of n loads costs n + 1 cycles, so each run takes in as many later loads as there are
registers to hold them.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from codegen.thumb.routine import Routine


class OutOfRegistersError(Exception):
    """The block needs more registers than it was given."""


class Value:
    """A result that holds a register from its instruction to its last use."""


Operand = Value | str
"""A value, or a register that the caller keeps for itself."""


@dataclass(frozen=True)
class _Instruction:
    text: str
    """A load's or a store's opcode, or a format string whose field 0 is the result."""
    result: Operand | None
    sources: tuple[Operand, ...]
    address: tuple[int, int] | None = None
    """A load's or a store's offset and step. Its base is the last source."""

    @property
    def is_load(self) -> bool:
        return self.address is not None and self.result is not None


class Block:
    """No load may depend on a store of the same block: loads are moved before stores."""

    def __init__(self) -> None:
        self._instructions: list[_Instruction] = []

    def load(self, opcode: str, base: Operand, offset: int = 0, step: int = 0) -> Value:
        value = Value()
        self._instructions.append(_Instruction(opcode, value, (base,), (offset, step)))
        return value

    def store(self, opcode: str, data: Operand, base: Operand, offset: int = 0, step: int = 0) -> None:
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
        last_use = _last_uses(instructions)
        free, held = set(registers), dict[Operand, str]()
        for position, instruction in enumerate(instructions):
            names = [held.get(source, str(source)) for source in instruction.sources]
            free |= {held[s] for s in instruction.sources if last_use.get(s) == position}
            if instruction.result is not None:
                register = held[instruction.result] = min(free, key=registers.index)
                free.remove(register)
                names.insert(0, register)
            if instruction.address is None:
                routine.op(instruction.text.format(*names))
            else:
                access = routine.load if instruction.is_load else routine.store
                access(instruction.text, names[0], names[1], *instruction.address)


def _last_uses(instructions: Sequence[_Instruction]) -> dict[Operand, int]:
    return {
        source: position
        for position, instruction in enumerate(instructions)
        for source in instruction.sources
        if isinstance(source, Value)
    }


def _with_loads_together(instructions: list[_Instruction], registers: int) -> list[_Instruction]:
    last_use = _last_uses(instructions)
    held_after, held = [], 0
    for position, instruction in enumerate(instructions):
        held -= len({s for s in instruction.sources if last_use.get(s) == position})
        held += instruction.result is not None
        held_after.append(held)
    if max(held_after, default=0) > registers:
        raise OutOfRegistersError

    ordered: list[_Instruction] = []
    run_end = 0  # Where in `ordered` the open run of loads ends.
    since_run: list[int] = []  # Registers held at the run's end, and after each later instruction.
    changed: set[Operand | None] = set()
    for instruction, held in zip(instructions, held_after, strict=True):
        base = instruction.sources[-1] if instruction.is_load else None
        if base is not None and since_run and base not in changed and max(since_run) < registers:
            ordered.insert(run_end, instruction)
            run_end += 1
            since_run = [count + 1 for count in since_run]
            continue
        ordered.append(instruction)
        if base is not None:
            run_end, since_run, changed = len(ordered), [held], set()
        elif since_run:
            since_run.append(held)
            changed.add(instruction.result)
            if instruction.result is None:
                changed.update(instruction.sources)
    return ordered
