"""The description of an instruction set."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum, auto


class Unit(IntEnum):
    """The part of a core that executes an instruction."""

    ALU = auto()
    DSP = auto()
    """Packs, extends, saturates, or works on the lanes of a word."""
    MULTIPLY = auto()
    LOAD = auto()
    STORE = auto()
    LOAD_MANY = auto()
    STORE_MANY = auto()
    BRANCH = auto()
    IF_THEN = auto()


@dataclass(frozen=True)
class Instructions:
    registers: tuple[str, ...]
    """The registers that any instruction may name."""
    units: Mapping[str, Unit]
    """The opcodes that routines may use."""
    may_have_fpu: bool
    compiled_size: float
    """How long GCC's code for a kernel in plain C is, with Thumb-2's as 1."""
    guard: str
    """The C preprocessor's test for the widest assembly that the generator writes for it."""
    switch: str
    """The macro, after the prefix, that is 1 where that assembly is built."""
    is_narrow: bool = False
    """Every instruction that a routine may use has 16 bits."""


def by_unit(**opcodes: str) -> dict[str, Unit]:
    return {each: Unit[unit] for unit, listed in opcodes.items() for each in listed.split()}
