"""What kernels write their routines with."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from itertools import count
from textwrap import wrap

from codegen.asm.instruction import (
    REGISTERS,
    Address,
    Instruction,
    Memory,
    Operand,
    Source,
    Value,
)
from codegen.asm.routine import Count, Loop, Node, Note, Routine, Skip, Unscheduled
from dse_base.instruction_sets import InstructionSet

MAX_OFFSET = 4095
"""The largest immediate offset of a load or a store."""
_MAX_STEP, _NOTE_WIDTH = 255, 100
_CALLER_SAVED = frozenset((*REGISTERS[:4], "r12"))


class _Slot(str):
    """The name of a word in the stack frame. The Builder gives it a place."""


class _Writer:
    """A result goes `into` the register or the value that is named, or else into a new value."""

    def append(self, instruction: Instruction) -> None:
        raise NotImplementedError

    def value(self) -> Value:
        raise NotImplementedError("only a Block has values: name a register with `into`")

    def op(self, opcode: str, *sources: Source, into: Operand | None = None) -> Operand:
        result = into or self.value()
        self.append(Instruction(opcode, (result,), sources))
        return result

    def update(self, opcode: str, operand: Operand, *sources: Source) -> None:
        """An instruction whose result replaces its first source."""
        self.append(Instruction(opcode, (operand,), (operand, *sources)))

    def compare(self, operand: Operand, other: Operand | int) -> None:
        if isinstance(other, int) and other < 0:
            self.append(Instruction("cmn", (), (operand, -other)))
        else:
            self.append(Instruction("cmp", (), (operand, other)))

    def set_if(self, condition: str, operand: Operand, number: int) -> None:
        opcode, bits = ("mov", number) if number >= 0 else ("mvn", ~number)
        self.append(Instruction("it", (), condition=condition))
        self.append(Instruction(opcode, (operand,), (bits,), condition=condition))

    def load(
        self,
        opcode: str,
        base: Operand,
        offset: int = 0,
        step: int = 0,
        *,
        index: Operand | None = None,
        memory: Memory = Memory.SRAM,
        into: Operand | None = None,
    ) -> Operand:
        result, address = into or self.value(), Address(base, offset, step, index, memory)
        self.append(Instruction(opcode, (result,), (), _checked(opcode, address)))
        return result

    def load_words(self, base: Operand, count: int, memory: Memory) -> list[Operand]:
        """Loads new values from successive words, and moves the base past them."""
        words: list[Operand] = [self.value() for _ in range(count)]
        self.append(Instruction("ldm", tuple(words), (), Address(base, step=4, memory=memory)))
        return words

    def store(
        self, opcode: str, data: Operand, base: Operand, offset: int = 0, step: int = 0
    ) -> None:
        self.append(Instruction(opcode, (), (data,), _checked(opcode, Address(base, offset, step))))

    def save(self, slot: str, data: Operand) -> None:
        """Stores a register in the frame. A slot is named for what it holds."""
        self.store("str", data, _Slot(slot))

    def restore(self, slot: str, into: Operand | None = None) -> Operand:
        return self.load("ldr", _Slot(slot), into=into)

    def constant(self, number: int, into: Operand | None = None) -> Operand:
        high, low = divmod(number % 2**32, 2**16)
        result = self.op("movw", low, into=into)
        return self.op("movt", high, into=result) if high else result

    def add(self, target: Operand, source: Operand, amount: int) -> None:
        """Add any constant, with no spare register and without touching the flags."""
        opcode, rest = ("sub" if amount < 0 else "add"), abs(amount)
        while rest > MAX_OFFSET:
            low_bits = rest.bit_length() - 8
            self.op(opcode, source, rest >> low_bits << low_bits, into=target)
            source, rest = target, rest & ((1 << low_bits) - 1)
        if rest or source != target:
            self.op(f"{opcode}w", source, rest, into=target)

    def move(self, target: Operand, source: Operand) -> None:
        self.append(Instruction("mov", (target,), (source,)))


def _checked(opcode: str, address: Address) -> Address:
    _, offset, step, _, _ = address
    if not 0 <= offset <= MAX_OFFSET or abs(step) > _MAX_STEP or (offset and step):
        raise ValueError(f"no {opcode} has offset {offset} and step {step}")
    return address


@cache
def _numbered_value(number: int) -> Value:
    """Blocks that were written alike are then equal, and are scheduled once."""
    return Value()


class Block(_Writer):
    """Straight-line code on values, which the scheduler may reorder.

    No load may depend on a store of the same block: loads are moved before stores.
    """

    def __init__(self) -> None:
        self.instructions: list[Instruction] = []
        self._values = count()

    def value(self) -> Value:
        return _numbered_value(next(self._values))

    def append(self, instruction: Instruction) -> None:
        self.instructions.append(instruction)


class Builder(_Writer):
    """One function that may change `registers`. What is written straight to it keeps its order."""

    instruction_set = InstructionSet.DSP

    def __init__(self, registers: Sequence[str] = REGISTERS, slots: Sequence[str] = ()) -> None:
        """`slots` lie in this order from the stack pointer up. Others follow as they are named."""
        self._nodes: list[Node] = []
        self._offsets = {slot: 4 * number for number, slot in enumerate(slots)}
        self._saved = tuple(r for r in REGISTERS if r in registers and r not in _CALLER_SAVED)

    def append(self, instruction: Instruction) -> None:
        self._nodes.append(self._in_frame(instruction))

    def place(self, block: Block, registers: Sequence[str]) -> None:
        """Adds a block, whose values may take these registers."""
        self._nodes.append(Unscheduled(list(map(self._in_frame, block.instructions)), registers))

    def _in_frame(self, instruction: Instruction) -> Instruction:
        if instruction.address is None or not isinstance(instruction.address.base, _Slot):
            return instruction
        offset = self._offsets.setdefault(instruction.address.base, 4 * len(self._offsets))
        return instruction._replace(address=Address("sp", offset))

    def copy_to_frame(self, pointer: str, slots: Sequence[str], spare: Sequence[str]) -> None:
        """Copies the first words of a structure, one to each slot."""
        block = Block()
        for number, slot in enumerate(slots):
            block.save(slot, block.load("ldr", pointer, 4 * number))
        self.place(block, spare)

    def note(self, text: str) -> None:
        self._nodes.append(Note(text))

    def loop(self, times: Count, condition: str = "ne") -> AbstractContextManager[None]:
        return self._nested(Loop, times, condition)

    @contextmanager
    def counted(self, times: Count, slot: str, spare: str) -> Iterator[None]:
        """A loop whose count is in the frame. One that is named must be there already."""
        if not isinstance(times, str):
            self.save(slot, self.constant(int(times), into=spare))
        with self.loop(times):
            yield
            self.update("subs", self.restore(slot, into=spare), 1)
            self.save(slot, spare)

    def unless(self, condition: str, share_run: Count) -> AbstractContextManager[None]:
        return self._nested(Skip, share_run, condition)

    @contextmanager
    def _nested(self, kind: type[Loop | Skip], times: Count, condition: str) -> Iterator[None]:
        outer, self._nodes = self._nodes, []
        yield
        outer.append(kind(self._nodes, times, condition))
        self._nodes = outer

    def unrolled(self, items: str, several: int, body: Callable[[int], None]) -> None:
        """Work through `items`, perhaps none: `several` at a time, and then one by one."""
        self.update("subs", items, several)
        with self.unless("lt", "any_passes"), self.loop("passes", "ge"):
            body(several)
            self.update("subs", items, several)
        self.update("adds", items, several)
        with self.unless("eq", "any_left"), self.loop("left"):
            body(1)
            self.update("subs", items, 1)

    def finish(self) -> Routine:
        body, self._nodes, frame_bytes = self._nodes, [], 4 * len(self._offsets)
        while body and isinstance(body[0], Note):
            self._nodes.append(body.pop(0))
        places = (f"{slot} at {offset}" for slot, offset in self._offsets.items())
        for line in wrap(f"The frame: {', '.join(places)}." * bool(frame_bytes), _NOTE_WIDTH):
            self.note(line)
        self._save_registers()
        if frame_bytes:
            self.update("sub", "sp", frame_bytes)
        self._nodes += body
        if frame_bytes:
            self.update("add", "sp", frame_bytes)
        self._restore_and_return()
        return Routine(self._nodes, self.instruction_set)

    def _save_registers(self) -> None:
        if self._saved:
            self.append(Instruction("push", (), self._saved))

    def _restore_and_return(self) -> None:
        restored = tuple("pc" if register == "lr" else register for register in self._saved)
        if restored:
            self.append(Instruction("pop", restored))
        if "pc" not in restored:
            self.append(Instruction("bx", (), ("lr",)))


def unrolled_counts(items: int, several: int) -> dict[str, float]:
    """The counts that `Builder.unrolled` names, for so many items."""
    passes, left = divmod(items, several) if several > 1 else (0, items)
    return {"passes": passes, "any_passes": passes > 0, "left": left, "any_left": left > 0}
