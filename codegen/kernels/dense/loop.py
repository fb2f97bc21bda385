"""The multiply loop of every dense kernel: a tile of pixels against a group of filters.

A step multiplies two values of each pixel's window by two weights of each filter, and adds the
products to a register for each pixel and filter. A kernel says how its windows and weights lie. It
writes its own outer loops, and what becomes of the sums.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from codegen.asm import REGISTERS, Block, Builder, Operand
from codegen.kernels.dense.operands import Cursors, Weights, Windows

Sums = Sequence[Sequence[str]]
"""The accumulators, as [filter][pixel]."""
Start = Literal["zero", "bias", "running"]
"""What the sums hold at first. A bias is in the last pixel's accumulator only."""
_END = "steps' end"


class Unrolling(NamedTuple):
    """The loop over the steps. Those that it leaves over come before it."""

    steps: int = 0
    passes: int = 0

    @classmethod
    def within(cls, steps: int, most: int, leading: int = 0, multiple: int = 1) -> "Unrolling":
        """Returns the fewest passes with no more than `most` steps written out.

        At least `leading` steps come before the loop, and a pass takes a `multiple` of steps.
        """
        if steps <= most:
            return cls()
        looped, sizes = steps - leading, range(multiple, most + 1, multiple)
        size = max((n for n in sizes if leading + looped % n + n <= most), default=multiple)
        return cls(size, looped // size)

    @property
    def looped(self) -> int:
        return self.steps * self.passes


def last_registers(filters: int, pixels: int) -> list[Sequence[str]]:
    """Returns Sums that leave the first registers to the arguments."""
    registers = REGISTERS[-filters * pixels :]
    return [registers[first : first + pixels] for first in range(0, len(registers), pixels)]


@dataclass(frozen=True)
class Depth:
    """Goes through the steps of a window, whatever a step does."""

    steps: int
    unrolling: Unrolling
    windows: Windows
    watched: str
    """It tells when the loop ends: a pointer that is compared with the frame, or a counter."""
    counts: bool = False
    sampled: bool = False
    """The routine is priced for any number of passes, which the caller then gives."""

    @property
    def leading(self) -> int:
        return self.steps - self.unrolling.looped

    @property
    def moved_bytes(self) -> int:
        """How far the loop moves the windows' pointer. The kernel moves it back, or on."""
        return self.unrolling.looped * self.windows.step_bytes

    def mark_end(self, asm: Builder, spare: str, nbytes: int | None = None) -> None:
        """Notes where the watched pointer will end: `nbytes` on, if it is not the windows'."""
        if self.unrolling.passes:
            asm.add(spare, self.watched, self.moved_bytes if nbytes is None else nbytes)
            asm.save(_END, spare)

    def write(
        self,
        asm: Builder,
        block: Block,
        spare: Sequence[str],
        steps: Callable[[Block, range], None],
    ) -> Block:
        """Adds the leading steps to `block`, and then the loop. Returns the block that is open."""
        size, passes = self.unrolling
        steps(block, range(self.leading))
        if not passes:
            return block
        if self.counts:
            block.constant(passes, into=self.watched)
        asm.place(block, spare)
        with asm.loop("passes" if self.sampled else passes):
            block = Block()
            steps(block, range(self.leading, self.leading + size))
            end = None if self.counts else block.restore(_END)
            block.add(self.windows.pointer, self.windows.pointer, size * self.windows.step_bytes)
            if end:
                block.compare(self.watched, end)
            else:
                block.update("subs", self.watched, 1)
            asm.place(block, spare)
        return Block()


@dataclass(frozen=True)
class Products:
    """Writes the steps themselves."""

    sums: Sums
    spare: Sequence[str]
    windows: Windows | Cursors
    weights: Weights
    start: Start
    holds_weights: bool = False
    """A pair of filters stays in registers while the pixels pass by, and not the other way."""

    def write(self, asm: Builder, depth: Depth) -> Block:
        """Writes a whole window's products. Returns the block that is open at their end."""
        block = Block()
        if not depth.leading:
            self.begin(block)
            return depth.write(asm, block, self.spare, replace(self, start="running").steps)
        for sums in self.sums if self.start == "bias" else ():
            self.weights.word(block, into=sums[-1])
        return depth.write(asm, block, self.spare, self.steps)

    def begin(self, block: Block) -> None:
        """Gives every sum its first value, where no first step does that on its way."""
        for *_, last in self.sums:
            if self.start == "bias":
                self.weights.word(block, into=last)
            else:
                block.constant(0, into=last)
        for *others, last in self.sums:
            for total in others:
                block.move(total, last)

    def steps(self, block: Block, steps: range) -> None:
        pixels, filters = range(len(self.sums[0])), len(self.sums)
        values_of = self.windows.reader(block, steps)
        crowded = len(pixels) + 2 > len(self.spare)
        holds_weights = filters == 2 and (crowded or self.holds_weights)
        for step in steps:
            start: Start = "running" if step else self.start
            if holds_weights:
                held = list(self.weights.step(block, filters, low_first=True))
                for pixel in pixels:
                    values = values_of(step, pixel)
                    for filter_, weights in held:
                        _add(block, values, weights, self.sums[filter_], pixel, start)
            else:
                every = [values_of(step, pixel) for pixel in pixels]
                for filter_, weights in self.weights.step(block, filters):
                    for pixel, values in enumerate(every):
                        _add(block, values, weights, self.sums[filter_], pixel, start)


def _add(
    block: Block, values: Operand, weights: Operand, sums: Sequence[str], pixel: int, start: Start
) -> None:
    if start == "zero":
        block.op("smuad", values, weights, into=sums[pixel])
    else:
        block.op("smlad", values, weights, sums[-1 if start == "bias" else pixel], into=sums[pixel])
