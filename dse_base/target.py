"""What the compiler is told of a chip, at one clock and with the arena in one of its SRAMs."""

from enum import StrEnum
from math import ceil

from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, NonNegativeInt, PositiveInt

from dse_base.instruction_sets import Instructions, InstructionSet


class Pipeline(StrEnum):
    M0 = "m0"
    M3 = "m3"
    M4 = "m4"
    M33 = "m33"
    M7 = "m7"


class Fpu(StrEnum):
    NONE = "none"
    SINGLE = "single"
    DOUBLE = "double"

    @classmethod
    def named(cls, flag: str | None) -> "Fpu":
        """Returns the unit that GCC's -mfpu calls `flag`."""
        return cls.NONE if not flag else cls.SINGLE if "-sp-" in flag else cls.DOUBLE


class Outside(BaseModel):
    """A memory outside the chip, mapped into its addresses. Times are in the core's cycles."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str = Field(pattern=r"^[a-z][a-z0-9_]*$")
    origin: NonNegativeInt
    size: PositiveInt
    writable: bool
    byte_cycles: NonNegativeFloat
    seek_cycles: NonNegativeInt
    """What a read takes more if it does not go on where the last one ended. In RAM, each does."""

    def __str__(self) -> str:
        return (
            f"{self.name} takes {self.byte_cycles:g} cycles a byte, and {self.seek_cycles} to "
            "start a read"
        )

    def line_cycles(self, nbytes: int) -> int:
        return ceil(nbytes * self.byte_cycles) + self.seek_cycles * self.writable


class Target(BaseModel):
    """The defaults are an STM32L4R5 at 120 MHz, which is what a file with no target means."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    instruction_set: InstructionSet = InstructionSet.DSP
    pipeline: Pipeline = Pipeline.M4
    fpu: Fpu = Fpu.SINGLE
    """It counts only on a core that may have one: see `has_fpu`."""

    flash_line_bytes: PositiveInt = 8
    """What one miss fetches."""
    code_miss_cycles: NonNegativeInt = 5
    constant_miss_cycles: NonNegativeInt = 5
    prefetch: bool = True

    code_cache_bytes: NonNegativeInt = 1024
    data_cache_bytes: NonNegativeInt = 256
    """An M33 has none: its constants share the code's."""

    arena_miss_cycles: NonNegativeInt = 0
    """What each line of the arena costs when it is read through the data cache, or 0 if none is."""
    coupled_bytes: NonNegativeInt = 0
    """How much of the arena's start is tightly coupled, and so passes the cache by."""
    arena_is_outside: bool = False
    outside: tuple[Outside, ...] = ()

    @property
    def outside_flash(self) -> dict[str, Outside]:
        return {memory.name: memory for memory in self.outside if not memory.writable}

    @property
    def instructions(self) -> Instructions:
        return self.instruction_set.facts

    @property
    def has_fpu(self) -> bool:
        return self.instructions.may_have_fpu and self.fpu is not Fpu.NONE
