"""The multiply loop on int16: a tile of pixels against one group of filters after another.

Groups go from the last filters to the first, so the final one may overlap the one before. A
group's constants lie in reading order: its biases, its steps of weights and its filters' scalings.
Without a Scaling there are only the weights, and a call leaves the sums of one group to C.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from codegen.asm import REGISTERS, Block, Builder, Memory, Routine, Shifted, assemble
from codegen.cost import core_of, loop_code_bytes
from codegen.graph import Array
from codegen.kernels.dense.loop import Depth, Products, Start, Unrolling, last_registers
from codegen.kernels.dense.operands import Weights, Windows
from codegen.kernels.int16.scaling import Scaling
from dse_base.target import Target

MOST_STEPS_IN_CODE, _STEP_CODE_BYTES, _BESIDE_STEPS_BYTES = 9, 60, 484
SAFE_STEPS = 255
"""So many cannot overflow 32 bits, whatever the weights and the input."""

_WINDOWS, _WEIGHTS, _CHANNEL = REGISTERS[:3]
_RESULTS, _OFFSET, _EXCESS = "results", "group's offset", "128 times the window's sum"


@dataclass(frozen=True)
class Tile:
    """A step is two values of each pixel's window, against one word for each pair of filters."""

    pixels: int
    filters: int
    """The filters in a group, which are an even number."""
    channels: int
    """Filters in all the groups."""
    window_steps: int
    segments: int
    """A window is summed in so many calls, whose sums C adds up in 64 bits."""
    window_bytes: int | None
    """The bytes from one pixel's window to the next, unless they are interleaved word by word."""
    scaling: Scaling | None
    target: Target
    depthwise: bool = False
    """A step is then a tap: a pointer to each pixel under it, and half a word of weights."""

    @property
    def steps(self) -> int:
        """The steps in a call."""
        return -(-self.window_steps // self.segments)

    @property
    def step_bytes(self) -> int:
        return 4 if self.window_bytes else 4 * self.pixels

    @property
    def pixel_bytes(self) -> int:
        return self.window_bytes or 4

    @property
    def raised(self) -> bool:
        """Whether the weights are `raised`. A sum that fits 32 bits is found however that wraps."""
        return self.pixels == 1 and not self.depthwise and self.scaling is not None

    @property
    def groups(self) -> int:
        return -(-self.channels // self.filters)

    @property
    def last_group(self) -> int:
        """Its first filter."""
        return max(self.channels - self.filters, 0)

    @property
    def weight_words(self) -> int:
        """The words of a group in a call."""
        return -(-self.steps // 2) if self.depthwise else self.steps * self.filters // 2

    @property
    def words(self) -> int:
        around = self.filters * (1 + self.scaling.words) if self.scaling else 0
        return self.groups * (self.segments * self.weight_words + around)

    def constants(self, weights: Array, biases: Array, scalings: Array) -> Array:
        """Each argument has a row for each filter."""
        firsts = np.maximum(self.last_group - self.filters * np.arange(self.groups), 0)
        chosen = np.minimum(firsts[:, None] + np.arange(self.filters), self.channels - 1)
        steps = self._in_steps(weights)[chosen].reshape(self.groups, self.filters // 2, 2, -1, 2)
        octets = steps.transpose((0, 3, 1, 2, 4) if self.depthwise else (0, 3, 1, 4, 2))
        words = np.ascontiguousarray(octets).reshape(self.groups, -1).view("<u4").astype(np.int64)
        if self.scaling is None:
            return words.ravel()
        biases = biases[chosen]
        if self.raised:
            words ^= 0x00800080
            biases[:, ::2] += 256 * biases[:, 1::2]
        return np.hstack([biases, words, scalings[chosen].reshape(self.groups, -1)]).ravel()

    def _in_steps(self, weights: Array) -> Array:
        """The last segment ends with the window, and has zeros where it overlaps another."""
        weights = np.pad(weights, [(0, 0), (0, weights.shape[1] % 2)])
        overlap = 2 * (self.segments * self.steps - self.window_steps)
        return np.insert(weights, [2 * self.steps * (self.segments - 1)] * overlap, 0, axis=1)


@lru_cache(maxsize=4096)
def tile_routine(tile: Tile) -> Routine:
    """`void (const void *windows, const uint32_t *constants, void *results, int offset)`.

    `results` holds a pointer to each output pixel or, without a Scaling, takes the sums. `offset`
    is the place of the first group within a pixel, in bytes.
    """
    return _Writer(tile).routine()


class _Writer:
    def __init__(self, tile: Tile) -> None:
        self.tile, self.asm = tile, Builder()
        self.sums = last_registers(tile.filters, tile.pixels)
        self.spare = REGISTERS[2 : -tile.pixels * tile.filters]
        self.weights = Weights(_WEIGHTS, "raised" if tile.raised else "bytes")
        self.windows = Windows(_WINDOWS, tile.pixel_bytes, tile.step_bytes)
        room = loop_code_bytes(tile.target, _BESIDE_STEPS_BYTES) // _STEP_CODE_BYTES
        most = min(max(room, 3), MOST_STEPS_IN_CODE)
        unrolling = Unrolling.within(tile.steps, most, multiple=1 + tile.depthwise)
        self.depth = Depth(tile.steps, unrolling, self.windows, _WINDOWS)

    def routine(self) -> Routine:
        asm, tile = self.asm, self.tile
        asm.note(
            f"{_WINDOWS}: the windows. {_WEIGHTS}: the constants. {self.sums[0][0]} to lr: sums."
        )
        asm.save(_RESULTS, "r2")
        asm.save(_OFFSET, "r3")
        self.depth.mark_end(asm, "r2")
        if tile.raised:
            self.sum_window()
        if tile.scaling is None:
            self.multiply()
            asm.restore(_RESULTS, into="r2")
            for total in (total for pixel in zip(*self.sums, strict=True) for total in pixel):
                asm.store("str", total, "r2", step=4)
        else:
            with asm.loop(tile.groups):
                self.multiply()
                asm.note("requantise and store")
                asm.place(self.finish(tile.scaling), self.spare)
        return assemble(asm.finish(), core_of(tile.target))

    def sum_window(self) -> None:
        (total,), (factors,) = self.sums[:2]

        def steps(block: Block, numbers: range) -> None:
            for number in numbers:
                values = block.load("ldr", _WINDOWS, 4 * number)
                block.op("smlad", values, factors, total, into=total)

        self.asm.constant(0x00800080, into=factors)
        self.asm.op("mov", 0, into=total)
        self.rewind(self.depth.write(self.asm, Block(), self.spare, steps), self.spare)
        self.asm.save(_EXCESS, total)

    def multiply(self) -> None:
        asm = self.asm
        start: Start = "bias" if self.tile.scaling else "zero"
        asm.note("a group's sums")
        products = Products(
            self.sums, self.spare, self.windows, self.weights, start, holds_weights=True
        )
        if not self.tile.depthwise:
            return self.rewind(products.write(asm, self.depth), self.spare)
        block = Block()
        products.begin(block)
        block.restore(_OFFSET, into=_CHANNEL)
        block = self.depth.write(asm, block, self.spare[1:], self.taps)
        if self.depth.unrolling.passes and self.tile.steps % 2:
            block.add(_WEIGHTS, _WEIGHTS, 4)  # Past the word of the last tap.
        return self.rewind(block, self.spare[1:])

    def rewind(self, block: Block, spare: Sequence[str]) -> None:
        self.asm.place(block, spare)
        self.asm.add(_WINDOWS, _WINDOWS, -self.depth.moved_bytes)

    def taps(self, block: Block, numbers: range) -> None:
        """Two taps share a word, and each loads it, for want of a register."""
        pointer_of = self.windows.reader(block, numbers)
        for number in numbers:
            spent = number % 2 or (
                number == self.tile.steps - 1 and not self.depth.unrolling.passes
            )
            word = block.load("ldr", _WEIGHTS, step=4 if spent else 0, memory=Memory.FLASH)
            weights = block.op("sxtb16", Shifted(word, "ror", 8 * (number % 2)))
            for first in range(0, self.tile.pixels, 2):
                pixels = range(first, min(first + 2, self.tile.pixels))
                pointers = [pointer_of(number, pixel) for pixel in pixels]
                loaded = [block.load("ldr", pointer, index=_CHANNEL) for pointer in pointers]
                for pixel, values in zip(pixels, loaded, strict=True):
                    for opcode, sums in zip(("smlabb", "smlatt"), self.sums, strict=True):
                        block.op(opcode, values, weights, sums[pixel], into=sums[pixel])

    def finish(self, scaling: Scaling) -> Block:
        """Leaves the flags saying whether another group follows."""
        block, tile = Block(), self.tile
        if tile.raised:
            excess = block.restore(_EXCESS)
            for (even,), (odd,) in zip(self.sums[::2], self.sums[1::2], strict=True):
                block.update("sub", even, Shifted(odd, "lsl", 8))
                block.update("sub", even, excess)
        scaling.emit(block, self.sums, lambda: self.weights.word(block))
        results, offset = block.restore(_RESULTS), block.restore(_OFFSET)
        for pixel in range(tile.pixels):
            out = block.op("add", block.load("ldr", results, 4 * pixel), offset)
            for filter_, sums in enumerate(self.sums[: tile.channels]):
                block.store("strh", sums[pixel], out, 2 * filter_)
        following = block.op("usat", 31, block.op("sub", offset, 2 * tile.filters))
        block.save(_OFFSET, following)
        block.compare(offset, 0)
        return block
