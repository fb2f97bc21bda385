"""The straight-line parts of a tile: its multiplies, and what turns its sums into bytes."""

from collections.abc import Iterator, Sequence

from codegen.asm import REGISTERS, Block, Operand, Shifted
from codegen.kernels.dense.tiled.shape import Tile

STRIP, WEIGHTS = REGISTERS[:2]
_HIGH_NIBBLES = 0xF0F0F0F0


class Steps:
    """Writes them into blocks, reading the group's constants in order."""

    def __init__(self, tile: Tile) -> None:
        self.tile = tile
        accumulators = iter(REGISTERS[-tile.pixels * tile.sums :])
        self.sums = [[next(accumulators) for _ in range(tile.pixels)] for _ in range(tile.sums)]
        self.spare = REGISTERS[2 : -tile.pixels * tile.sums]
        self.offset: int | None = None
        """Of the next constant, if the pointer stays at its group's start."""
        self._loaded: dict[int, Operand] = {}

    def constant(self, block: Block, size: int = 4, into: Operand | None = None) -> Operand:
        opcode = "ldr" if size == 4 else "ldrh"
        return block.load(opcode, WEIGHTS, *self.advance(size), memory=self.tile.memory, into=into)

    def advance(self, size: int) -> tuple[int, int]:
        """The offset and the step of a load of the next constant."""
        if self.offset is None:
            return 0, size
        self.offset += size
        return self.offset - size, 0

    def biases(self, block: Block) -> None:
        """Each waits in the last pixel's accumulator, for the first step."""
        for sums in self.sums:
            self.constant(block, into=sums[-1])

    def multiply(self, block: Block, steps: range) -> None:
        crowded = self.tile.pixels + 2 > len(self.spare) and self.tile.filters == 2
        self._loaded.clear()
        for step in steps:
            if self.tile.unpack and (step - steps.start) % 4 == 0:
                # Two loads in a row take less than two apart.
                for early in range(step, min(step + 4, steps.stop)):
                    self._word(block, early, 0)
            (self._passing_pixels if crowded else self._passing_weights)(block, step)

    def _passing_pixels(self, block: Block, step: int) -> None:
        """With no room for all the pixels, the weights are held."""
        (word,) = self._pairs(block)
        pair = self._unpacked(block, word, 0), self._unpacked(block, word, 1)
        for pixel in range(self.tile.pixels):
            values = self._activations(block, step, pixel)
            for lane, weights in enumerate(pair):
                self._accumulate(block, step, lane, pixel, weights, values)

    def _passing_weights(self, block: Block, step: int) -> None:
        pixels = [self._activations(block, step, pixel) for pixel in range(self.tile.pixels)]

        def meet(lane: int, weights: Operand) -> None:
            for pixel, values in enumerate(pixels):
                self._accumulate(block, step, lane, pixel, weights, values)

        if self.tile.packing == "chained":
            for lane in range(self.tile.sums):
                meet(lane, self.constant(block))
            return
        for pair, word in enumerate(self._pairs(block)):
            for lane in (2 * pair + 1, 2 * pair):
                meet(lane, self._unpacked(block, word, lane))

    def _activations(self, block: Block, step: int, pixel: int) -> Operand:
        word, unpack = self._word(block, step, pixel), self.tile.unpack
        return block.op(unpack, Shifted(word, "ror", 8 * (step % 2))) if unpack else word

    def _word(self, block: Block, step: int, pixel: int) -> Operand:
        """The input's own bytes serve two steps."""
        offset = 2 * pixel * self.tile.pitch + self.tile.strip_step * step & ~3
        if offset not in self._loaded or not self.tile.unpack:
            self._loaded[offset] = block.load("ldr", STRIP, offset)
        return self._loaded[offset]

    def _accumulate(
        self, block: Block, step: int, lane: int, pixel: int, weights: Operand, values: Operand
    ) -> None:
        sums = self.sums[lane]
        block.op("smlad", values, weights, sums[pixel if step else -1], into=sums[pixel])

    def _pairs(self, block: Block) -> Iterator[Operand]:
        """A step's word for each pair of filters. Each takes its register only when asked for."""
        if self.tile.nibbles_in_words:
            for _ in range(self.tile.filters // 4):
                word = self.constant(block)
                yield block.op("and", word, _HIGH_NIBBLES)
                yield block.op("and", block.op("lsl", word, 4), _HIGH_NIBBLES)
            return
        for _ in range(self.tile.filters // 2):
            if self.tile.packing == "nibbles":
                half = self.constant(block, size=2)
                spread = block.op("orr", half, Shifted(half, "lsl", 20))
                yield block.op("and", spread, _HIGH_NIBBLES)
            else:
                yield self.constant(block)

    def _unpacked(self, block: Block, word: Operand, lane: int) -> Operand:
        if lane % 2 and self.tile.packing == "stacked":
            return word
        return block.op("sxtb16", Shifted(word, "ror", 8 * (lane % 2)))

    def requantize(self, block: Block) -> Sequence[Sequence[Operand]]:
        """Gives the bytes of each filter, for each pixel."""
        filters, roundings = self._parted(block), self.tile.roundings
        for turn, rounding in enumerate(roundings):
            constants = [block.constant(number) for number in rounding.constants or ()]
            for totals in filters[turn :: len(roundings)]:
                rounding.emit(block, totals, lambda: self.constant(block), constants)
        return filters

    def _parted(self, block: Block) -> Sequence[Sequence[Operand]]:
        """Each filter's own sums. One that shared a word comes out times 256."""
        if self.tile.packing == "stacked":
            for even, odd in zip(self.sums[::2], self.sums[1::2], strict=True):
                for low, both in zip(even, odd, strict=True):
                    block.update("sub", both, low)
        return part_chain(block, self.sums) if self.tile.packing == "chained" else self.sums


def part_chain(block: Block, sums: Sequence[Sequence[Operand]]) -> Sequence[Sequence[Operand]]:
    """From the sums of a chain's three words to those of its four filters, each times 256."""
    firsts = []
    for a, b, c in zip(*sums, strict=True):
        ends = block.op("add", block.op("sub", a, Shifted(b, "lsl", 8)), Shifted(c, "lsl", 16))
        firsts.append(before := block.op("lsl", ends, 8))
        for both in (a, b, c):
            block.update("sub", both, Shifted(before, "asr", 8))
            before = both
    return [firsts, *sums]
