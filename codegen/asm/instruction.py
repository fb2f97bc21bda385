"""An instruction: its opcode, what it reads and writes, its unit and its memory access."""

from collections.abc import Mapping
from enum import IntEnum, auto
from typing import Literal, NamedTuple

from dse_base.errors import DseError
from dse_base.instruction_sets import InstructionSet, Unit

_WIDEST = InstructionSet.DSP.facts
REGISTERS = _WIDEST.registers


class OutOfRegistersError(DseError):
    """A block needs more registers than it was given."""


class Value:
    """A result that holds a register from its first instruction to its last."""


Operand = Value | str
"""A value, or a register that the kernel keeps for itself."""


class Shifted(NamedTuple):
    register: Operand
    kind: Literal["lsl", "lsr", "asr", "ror"]
    bits: int


Source = Operand | Shifted | int


class Memory(IntEnum):
    SRAM = auto()
    FLASH = auto()


class Address(NamedTuple):
    base: Operand
    offset: int = 0
    step: int = 0
    """Moves the base: up after the access, or down before it."""
    index_register: Operand | None = None
    memory: Memory = Memory.SRAM


_KEEP_PART_OF_RESULT = frozenset(("bfi", "movt", "smlal", "smlald"))


class Instruction(NamedTuple):
    opcode: str
    results: tuple[Operand, ...]
    sources: tuple[Source, ...] = ()
    """For a store, these are the data."""
    address: Address | None = None
    condition: str = ""
    short: bool = False
    """Whether it takes its 16-bit form, which is chosen when the routine is assembled."""

    @property
    def unit(self) -> Unit:
        return _WIDEST.units[self.opcode]

    @property
    def address_registers(self) -> tuple[Operand, ...]:
        if self.address is None:
            return ()
        base, index = self.address.base, self.address.index_register
        return (base,) if index is None else (base, index)

    @property
    def kept(self) -> tuple[Operand, ...]:
        """Results whose old values matter too."""
        return self.results if self.condition or self.opcode in _KEEP_PART_OF_RESULT else ()

    @property
    def nbytes(self) -> int:
        return 2 if self.short else 4

    @property
    def access_bytes(self) -> int:
        if self.unit in (Unit.LOAD_MANY, Unit.STORE_MANY):
            return 4 * len(self.results or self.sources)
        return {"b": 1, "h": 2}.get(self.opcode[-1], 4) if self.address else 0

    def renamed(self, names: Mapping[Operand, str]) -> "Instruction":
        def source(old: Source) -> Source:
            if isinstance(old, Shifted):
                return Shifted(names.get(old.register, old.register), old.kind, old.bits)
            return names[old] if isinstance(old, Value) else old

        opcode, results, sources, address, condition, short = self
        if address and (isinstance(address.base, Value) or address.index_register):
            base, offset, step, index, memory = address
            index = index and names.get(index, index)
            address = Address(names.get(base, base), offset, step, index, memory)
        results = tuple([names.get(result, result) for result in results])
        return Instruction(opcode, results, tuple(map(source, sources)), address, condition, short)
