"""The multiply loop of every dense convolution: a tile of pixels against a group of filters.

A group's constants lie in reading order: its biases, a step of weights for each two depths, each
filter's requantisation words and, if the last group overlaps the one before, how far to move on.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from codegen.kernels.rounding import Rounding
from codegen.thumb import REGISTERS, Block, Operand, Routine

Packing = Literal["bytes", "stacked", "wide"]
"""How a step holds the weights of two filters at two depths.

bytes    One word. SXTB16 unpacks each filter.
stacked  One word, each half 256 × odd weight + even weight. SXTB16 unpacks the even filter. The
         word as it is yields 256 × odd sum + even sum, and one subtraction at the end parts them.
wide     Two words of int16, with nothing to unpack and twice as much to fetch.
"""

_STRIP, _WEIGHTS = REGISTERS[:2]
_OUT, _FIRST_WEIGHTS, _WEIGHTS_END, _TILES, _DEPTH_END = range(0, 20, 4)


@dataclass(frozen=True)
class Tile:
    pixels: int
    filters: int
    """In a group; even."""
    steps: int
    pitch: int
    """16-bit values from one pixel's window to the next."""
    channels: int
    packing: Packing
    roundings: tuple[Rounding, Rounding]
    """Of the even and the odd filters."""
    code_budget: int

    @property
    def groups(self) -> int:
        return -(-self.channels // self.filters)

    @property
    def overlapping(self) -> bool:
        return self.channels > self.filters and self.channels % self.filters > 0

    @property
    def step_words(self) -> int:
        return self.filters if self.packing == "wide" else self.filters // 2

    @property
    def group_words(self) -> int:
        finishing = self.filters // 2 * sum(rounding.words for rounding in self.roundings)
        return self.filters + self.steps * self.step_words + finishing + self.overlapping

    @property
    def sums(self) -> list[list[str]]:
        """The accumulator of each filter and pixel."""
        registers = iter(REGISTERS[-self.pixels * self.filters :])
        return [[next(registers) for _ in range(self.pixels)] for _ in range(self.filters)]

    @property
    def spare(self) -> tuple[str, ...]:
        return REGISTERS[2 : -self.pixels * self.filters]


@lru_cache(maxsize=4096)
def tile_routine(tile: Tile) -> Routine:
    """`void (const model_half *strip, void *out, const uint32_t *constants, int tiles)`."""
    unroll, passes = _unrolling(tile)
    routine = Routine(frame_words=5)
    routine.store("str", "r1", "sp", _OUT)
    routine.store("str", "r2", "sp", _FIRST_WEIGHTS)
    routine.add("r2", "r2", 4 * tile.groups * tile.group_words)
    routine.store("str", "r2", "sp", _WEIGHTS_END)
    with routine.loop("tiles"):
        routine.store("str", "r3", "sp", _TILES)
        if passes:
            routine.add("r2", _STRIP, 4 * unroll * passes)
            routine.store("str", "r2", "sp", _DEPTH_END)
        routine.load("ldr", _WEIGHTS, "sp", _FIRST_WEIGHTS)
        with routine.loop(tile.groups):
            _group(routine, tile, unroll, passes)
        routine.note("next tile")
        routine.load("ldr", "r2", "sp", _OUT)
        routine.load("ldr", "r3", "sp", _TILES)
        routine.add("r2", "r2", tile.pixels * tile.channels - max(tile.channels, tile.filters))
        routine.store("str", "r2", "sp", _OUT)
        routine.add(_STRIP, _STRIP, 2 * tile.pixels * tile.pitch)
        routine.op("subs r3, #1", size=2)
    routine.leave()
    return routine


def _unrolling(tile: Tile) -> tuple[int, int]:
    """Steps in the depth loop, and its passes: the fewest that fit the instruction cache."""
    steps, finish = Routine(()), Routine(())
    _steps(tile, 1, 2, starting=False).emit(steps, tile.spare)
    _finish(tile).emit(finish, tile.spare)
    room = max((tile.code_budget - finish.code_bytes - 40) // (steps.code_bytes // 2), 3)
    if tile.steps <= room:
        return 0, 0
    looped = tile.steps - 1
    fitting = [unroll for unroll in range(1, room) if 1 + looped % unroll + unroll <= room]
    unroll = min(fitting, key=lambda unroll: (looped // unroll, unroll + looped % unroll))
    return unroll, looped // unroll


def _group(routine: Routine, tile: Tile, unroll: int, passes: int) -> None:
    routine.note("biases, and the first steps")
    for sums in tile.sums:
        routine.load("ldr", sums[-1], _WEIGHTS, step=4)
    leading = tile.steps - unroll * passes
    _steps(tile, 0, leading, starting=True).emit(routine, tile.spare)
    if passes:
        with routine.loop(passes):
            block = _steps(tile, leading, unroll, starting=False)
            end = block.load("ldr", "sp", _DEPTH_END)
            block.op(f"add {_STRIP}, {_STRIP}, #{4 * unroll}")
            block.op(f"cmp {_STRIP}, {{}}", end)
            block.emit(routine, tile.spare)
        routine.add(_STRIP, _STRIP, -4 * unroll * passes)
    routine.note("requantise and store")
    _finish(tile).emit(routine, tile.spare)


def _steps(tile: Tile, first: int, count: int, starting: bool) -> Block:
    block = Block()
    for step in range(first, first + count):
        _step(block, tile, step, starting and step == first)
    return block


def _step(block: Block, tile: Tile, step: int, starting: bool) -> None:
    sums = tile.sums

    def activations(pixel: int) -> Operand:
        return block.load("ldr", _STRIP, 2 * pixel * tile.pitch + 4 * step)

    def multiply(filter_: int, pixel: int, weights: Operand, values: Operand) -> None:
        # The bias waits in the last pixel's accumulator.
        total, addend = sums[filter_][pixel], sums[filter_][-1 if starting else pixel]
        block.op(f"smlad {total}, {{}}, {{}}, {addend}", values, weights)

    def word() -> Operand:
        return block.load("ldr", _WEIGHTS, step=4)

    def odd_weights(word: Operand) -> Operand:
        return word if tile.packing == "stacked" else block.compute("sxtb16 {}, {}, ror #8", word)

    def even_weights(word: Operand) -> Operand:
        return block.compute("sxtb16 {}, {}", word)

    if tile.pixels + 2 > len(tile.spare) and tile.filters == 2:
        # No room for all the pixels: hold the weights, and pass the pixels by.
        if tile.packing == "wide":
            pair = word(), word()
        else:
            both = word()
            pair = even_weights(both), odd_weights(both)
        for pixel in range(tile.pixels):
            values = activations(pixel)
            multiply(0, pixel, pair[0], values)
            multiply(1, pixel, pair[1], values)
        return
    held = [activations(pixel) for pixel in range(tile.pixels)]
    for even in range(0, tile.filters, 2):
        both = word()
        for filter_ in (even, even + 1) if tile.packing == "wide" else (even + 1, even):
            if tile.packing == "wide":
                weights = both if filter_ == even else word()
            else:
                weights = even_weights(both) if filter_ == even else odd_weights(both)
            for pixel, values in enumerate(held):
                multiply(filter_, pixel, weights, values)


def _finish(tile: Tile) -> Block:
    block, sums = Block(), tile.sums
    if tile.packing == "stacked":
        for even, odd in zip(sums[::2], sums[1::2], strict=True):
            for low, both in zip(even, odd, strict=True):
                block.op(f"sub {both}, {both}, {low}")
    for parity, rounding in enumerate(tile.roundings):
        constants = [block.constant(number) for number in rounding.constants or ()]
        for totals in sums[parity::2]:
            rounding.emit(block, totals, lambda: block.load("ldr", _WEIGHTS, step=4), constants)
    out = block.load("ldr", "sp", _OUT)
    end = block.load("ldr", "sp", _WEIGHTS_END)
    advance = block.load("ldr", _WEIGHTS, step=4) if tile.overlapping else None
    for filter_ in reversed(range(min(tile.filters, tile.channels))):
        for pixel in reversed(range(tile.pixels)):
            offset = pixel * tile.channels + filter_
            step = 0 if offset or tile.overlapping else tile.filters
            block.store("strb", sums[filter_][pixel], out, offset, step)
    if advance is not None:
        block.op("add {0}, {0}, {1}", out, advance)
    block.store("str", out, "sp", _OUT)
    block.op(f"cmp {_WEIGHTS}, {{}}", end)
    return block
