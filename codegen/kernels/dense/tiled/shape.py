"""A tile of pixels against a group of filters, and how the group's constants lie.

They lie in reading order: the biases, a step of weights for each two depths, each filter's
requantisation words and, if the last group overlaps the one before, how far to move on.
"""

from dataclasses import dataclass

from codegen.asm import Memory
from codegen.kernels.dense.operands import Packing
from codegen.kernels.requantize.rounding import Rounding
from dse_base.target import Target

CHAIN_FILTERS, CHAIN_WORDS = 4, 3
_PAIR_BYTES = {"bytes": 4, "stacked": 4, "chained": 6, "nibbles": 2}


@dataclass(frozen=True)
class Tile:
    pixels: int
    filters: int
    """The filters in a group, which are an even number."""
    steps: int
    pitch: int
    """16-bit values from one pixel's window to the next."""
    channels: int
    """Filters in all the groups."""
    out_pitch: int
    packing: Packing
    roundings: tuple[Rounding, ...]
    """The filters of a group take them in turn."""
    held: bool
    """A group meets all the tiles before the next one does, and so stays in the flash's cache."""
    code_budget: int
    target: Target
    memory: Memory = Memory.FLASH
    """Where the constants are."""
    unpack: str | None = None
    """The instruction that widens two of a word's four bytes, if the strip is the input itself."""

    @property
    def strip_step(self) -> int:
        """Bytes of the strip in a step."""
        return 2 if self.unpack else 4

    @property
    def result_bytes(self) -> int:
        return self.roundings[0].bits // 8

    @property
    def groups(self) -> int:
        return -(-self.channels // self.filters)

    @property
    def overlapping(self) -> bool:
        return self.channels > self.filters and self.channels % self.filters > 0

    @property
    def sums(self) -> int:
        """The accumulators of one pixel, and the biases of a group."""
        return CHAIN_WORDS if self.packing == "chained" else self.filters

    @property
    def nibbles_in_words(self) -> bool:
        return self.packing == "nibbles" and self.filters == 8

    @property
    def step_bytes(self) -> int:
        return self.filters // 2 * _PAIR_BYTES[self.packing]

    @property
    def weight_words(self) -> int:
        return -(-self.steps * self.step_bytes // 4)

    @property
    def closing_words(self) -> int:
        """The words of a group that follow its weights."""
        turns = self.filters // len(self.roundings)
        return turns * sum(rounding.words for rounding in self.roundings) + self.overlapping

    @property
    def group_words(self) -> int:
        return self.sums + self.weight_words + self.closing_words

    @property
    def words(self) -> int:
        return self.groups * self.group_words
