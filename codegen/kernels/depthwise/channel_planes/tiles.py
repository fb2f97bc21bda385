"""Multiplies a list of tiles, each some neighbouring pixels of one row, in four planes."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache

from codegen.asm import REGISTERS, Block, Builder, Memory, Operand, Routine, assemble
from codegen.cost import core_of
from codegen.kernels.depthwise.channel_planes.pairing import COLUMN_BYTES
from codegen.kernels.requantize.compact import Compact
from codegen.kernels.requantize.rounding import Rounding
from dse_base.target import Target

LANES = 4
_PLANE, _WEIGHTS, _THIRD = REGISTERS[:3]
"""The third holds the lane's constants, or in a loop over pairs of rows its count."""
# The members of the job, in their order. A layer's own routine needs only the first ones.
_JOB = _TILES, _TILES_END, _CONSTANTS, _CONSTANTS_END, _OUT_BASE, _SCRATCH = (
    "next tile", "tiles' end", "constants", "constants' end", "output's base", "scratch",
)  # fmt: skip
_SIZES = _CHANNELS, _PAIRS, _PITCH, _ZERO_TERM = "channels", "pairs", "pitch", "zero term"
_OUT, _LANE_CONSTANTS = "output", "channel's constants"


@dataclass(frozen=True)
class Fixed:
    """What a layer's own routine knows beforehand."""

    channels: int
    pairs: int
    pitch_bytes: int
    rounding: Rounding
    unrolled: bool


@dataclass(frozen=True)
class PlaneTile:
    pixels: int
    kernel_columns: int
    stride: int
    form: Fixed | Compact
    nibble_bits: int
    """What int4 weights are scaled by, beyond the others' 256."""
    target: Target

    @property
    def name(self) -> str:
        """Names a routine that serves any layer."""
        assert isinstance(self.form, Compact)
        window = f"{self.pixels}_wide_{self.kernel_columns}_taps_by_{self.stride}"
        return f"tiles_{window}_{'int4_' * bool(self.nibble_bits)}to_{self.form.name}"

    @property
    def rounding(self) -> Rounding:
        return self.form.rounding

    @property
    def is_compact(self) -> bool:
        return isinstance(self.form, Compact)

    @property
    def lane_words(self) -> int:
        return 2 if self.is_compact else 1 + self.rounding.words

    @property
    def routine(self) -> Routine:
        return _routine(self)


def fits_registers(pixels: int, kernel_columns: int, stride: int) -> bool:
    """Either the inputs under one tap, or the weights that meet one input, must all be held."""
    return pixels + min(pixels, -(-kernel_columns // stride)) + 1 <= len(REGISTERS) - 3


@lru_cache(maxsize=1024)
def _routine(tile: PlaneTile) -> Routine:
    """`void (const struct model_plane_job *)`."""
    return assemble(_Writer(tile).routine(), core_of(tile.target))


class _Writer:
    def __init__(self, tile: PlaneTile) -> None:
        self.tile, self.asm = tile, Builder()
        self.fixed = tile.form if isinstance(tile.form, Fixed) else None
        self.spare, self.sums = REGISTERS[3 : -tile.pixels], REGISTERS[-tile.pixels :]
        self.weights_pitch = 2 * COLUMN_BYTES * tile.kernel_columns

    def routine(self) -> Routine:
        asm, fixed = self.asm, self.fixed
        asm.note(f"r0: the plane. r1: the weights. {self.sums[0]} to lr: sums.")
        asm.copy_to_frame("r0", _JOB if fixed else _JOB + _SIZES, self.spare)
        with asm.loop("tiles"):
            self.take_tile()
            with asm.loop(LANES):
                if fixed and fixed.unrolled:
                    self.unrolled_lane(fixed)
                else:
                    self.looped_lane()
            asm.restore(_TILES, into="r3")
            asm.restore(_TILES_END, into="r4")
            asm.compare("r3", "r4")
        return asm.finish()

    def take_tile(self) -> None:
        block = Block()
        entry, scratch, out = (block.restore(s) for s in (_TILES, _SCRATCH, _OUT_BASE))
        block.restore(_CONSTANTS, into=_THIRD)
        block.op("add", block.load("ldr", entry, 0), scratch, into=_PLANE)
        block.op("add", block.load("ldr", entry, 4), scratch, into=_WEIGHTS)
        block.save(_OUT, block.op("add", block.load("ldr", entry, 8), out))
        block.save(_TILES, block.op("add", entry, 12))
        if not (self.fixed and self.fixed.unrolled):
            block.save(_LANE_CONSTANTS, _THIRD)
        self.asm.place(block, self.spare)

    def unrolled_lane(self, fixed: Fixed) -> None:
        block = Block()
        # The bias waits in the accumulator that starts last.
        holder = self.sums[list(dict.fromkeys(pixel for pixel, _ in self.products()))[-1]]
        self.word(block, into=holder)
        for pair in range(fixed.pairs):
            offsets = pair * fixed.pitch_bytes, pair * self.weights_pitch
            self.multiply(block, *offsets, None if pair else holder)
        block.update("add", _PLANE, 4)
        block.update("add", _WEIGHTS, 4)
        self.finish(block)
        self.asm.place(block, self.spare)

    def looped_lane(self) -> None:
        asm, fixed, block = self.asm, self.fixed, Block()
        constants = block.restore(_LANE_CONSTANTS)
        bias = block.load("ldr", constants, memory=Memory.FLASH)
        if fixed:
            block.constant(fixed.pairs, into=_THIRD)
        else:
            block.restore(_PAIRS, into=_THIRD)
            bias = block.op("bic", bias, 0xFF)
            bias = block.op("lsl", bias, self.tile.nibble_bits) if self.tile.nibble_bits else bias
        for total in self.sums:
            block.move(total, bias)
        asm.place(block, self.spare)
        with asm.loop("pairs"):
            block = Block()
            self.multiply(block, 0, 0, None)
            if fixed:
                block.add(_PLANE, _PLANE, fixed.pitch_bytes)
            else:
                block.update("add", _PLANE, block.restore(_PITCH))
            block.add(_WEIGHTS, _WEIGHTS, self.weights_pitch)
            block.update("subs", _THIRD, 1)
            asm.place(block, self.spare)
        asm.place(self.after_loop(), self.spare)

    def after_loop(self) -> Block:
        """Back to the first pair of rows, in the next plane."""
        block, fixed = Block(), self.fixed
        if fixed:
            block.add(_PLANE, _PLANE, 4 - fixed.pairs * fixed.pitch_bytes)
            block.add(_WEIGHTS, _WEIGHTS, 4 - fixed.pairs * self.weights_pitch)
        else:
            pairs, pitch = block.restore(_PAIRS), block.restore(_PITCH)
            for pointer, step in ((_PLANE, pitch), (_WEIGHTS, block.constant(self.weights_pitch))):
                block.op("add", block.op("mls", pairs, step, pointer), 4, into=pointer)
        block.restore(_LANE_CONSTANTS, into=_THIRD)
        if fixed:
            block.update("add", _THIRD, 4)
        self.finish(block)
        block.save(_LANE_CONSTANTS, _THIRD)
        return block

    def products(self) -> list[tuple[int, int]]:
        """Each pixel and tap, in the order that holds the fewest values at once."""
        tile, stride = self.tile, self.tile.stride
        every = [(pixel, tap) for pixel in range(tile.pixels) for tap in range(tile.kernel_columns)]
        if tile.pixels < -(-tile.kernel_columns // stride):
            return sorted(every, key=lambda each: (each[1] % stride, each[1]))
        return sorted(every, key=lambda each: (each[1] % stride, each[0] * stride + each[1]))

    def multiply(self, block: Block, plane_at: int, weights_at: int, bias: str | None) -> None:
        @cache
        def loaded(pointer: str, offset: int) -> Operand:
            return block.load("ldr", pointer, offset)

        started = set[int]()
        for pixel, tap in self.products():
            weights = loaded(_WEIGHTS, weights_at + COLUMN_BYTES * tap)
            values = loaded(_PLANE, plane_at + COLUMN_BYTES * (pixel * self.tile.stride + tap))
            total = self.sums[pixel]
            addend = total if bias is None or pixel in started else bias
            block.op("smlad", values, weights, addend, into=total)
            started.add(pixel)

    def word(self, block: Block, into: Operand | None = None) -> Operand:
        return block.load("ldr", _THIRD, step=4, memory=Memory.FLASH, into=into)

    def rounding_words(self, block: Block) -> Iterator[Operand]:
        form = self.tile.form
        while isinstance(form, Fixed):
            yield self.word(block)
        first = self.word(block)
        yield self.word(block)
        yield form.offset(block, first, block.restore(_ZERO_TERM))
        yield first

    def finish(self, block: Block) -> None:
        """Leaves the flags saying whether there is another plane."""
        self.tile.rounding.emit(block, self.sums, self.rounding_words(block).__next__)
        out, end = block.restore(_OUT), block.restore(_CONSTANTS_END)
        step = None if self.fixed else block.restore(_CHANNELS)
        block.save(_OUT, block.op("add", out, 1))
        for pixel, total in enumerate(self.sums):
            if step and pixel:
                block.update("add", out, step)
            block.store("strb", total, out, pixel * self.fixed.channels if self.fixed else 0)
        block.compare(_THIRD, end)
