"""The multiply loop of every dense convolution: tiles of pixels against groups of filters."""

from typing import NamedTuple

from codegen.asm import Block, Builder, Routine, assemble
from codegen.cost import core_of
from codegen.kernels.dense.tiled.shape import Tile
from codegen.kernels.dense.tiled.steps import STRIP, WEIGHTS, Steps

# The frame. The inner loop is over groups or over tiles, and the outer one over the other.
_OUT, _INNER_START, _INNER_END, _OUTER_LEFT, _DEPTH_END, _GROUP_OUT = range(0, 24, 4)


class Unrolling(NamedTuple):
    """The depth loop. The steps that it leaves over come before it."""

    steps: int
    passes: int


def written(tile: Tile, unrolling: Unrolling) -> Routine:
    writer = _Writer(tile, unrolling)
    if tile.held:
        writer.tiles_inside_groups()
    else:
        writer.groups_inside_tiles()
    return assemble(writer.asm.finish(), core_of(tile.target))


class _Writer:
    def __init__(self, tile: Tile, unrolling: Unrolling) -> None:
        self.tile, self.steps, self.asm = tile, Steps(tile), Builder(frame_words=6)
        self.unroll, self.passes = unrolling
        self.looped_bytes = tile.strip_step * self.unroll * self.passes
        inner, outer = ("tiles", "groups") if tile.held else ("groups", "tiles")
        sums, spare = self.steps.sums, self.steps.spare
        self.asm.note(
            f"{STRIP}: the windows. {WEIGHTS}: the constants. {spare[0]} to {spare[-1]}: operands. "
            f"{sums[0][0]} to {sums[-1][-1]}: sums."
        )
        self.asm.note(
            f"[sp]: the output. +{_INNER_START}, +{_INNER_END}: where the {inner} start and end. "
            f"+{_OUTER_LEFT}: {outer} left."
            + f" +{_DEPTH_END}: where the steps end." * bool(self.passes)
            + f" +{_GROUP_OUT}: the group's output." * tile.held
        )

    def groups_inside_tiles(self) -> None:
        asm, tile = self.asm, self.tile
        asm.store("str", "r1", "sp", _OUT)
        asm.store("str", "r2", "sp", _INNER_START)
        asm.add("r2", "r2", 4 * tile.words)
        asm.store("str", "r2", "sp", _INNER_END)
        with asm.loop("tiles"):
            asm.store("str", "r3", "sp", _OUTER_LEFT)
            if self.passes:
                asm.add("r2", STRIP, self.looped_bytes)
                asm.store("str", "r2", "sp", _DEPTH_END)
            asm.load("ldr", "sp", _INNER_START, into=WEIGHTS)
            with asm.loop("groups"):
                block = self.multiply(counter=STRIP)
                block.add(STRIP, STRIP, -self.looped_bytes)
                _finish(block, self.steps)
                asm.place(block, self.steps.spare)
            asm.note("next tile")
            asm.load("ldr", "sp", _OUT, into="r2")
            asm.load("ldr", "sp", _OUTER_LEFT, into="r3")
            asm.add(STRIP, STRIP, 2 * tile.pixels * tile.pitch)
            skipped = tile.pixels * tile.out_pitch - max(tile.channels, tile.filters)
            asm.add("r2", "r2", skipped * tile.result_bytes)
            asm.store("str", "r2", "sp", _OUT)
            asm.update("subs", "r3", 1)

    def tiles_inside_groups(self) -> None:
        asm, tile = self.asm, self.tile
        tile_bytes, group_bytes = 2 * tile.pixels * tile.pitch, 4 * tile.group_words
        asm.store("str", STRIP, "sp", _INNER_START)
        asm.constant(tile_bytes, into="r4")
        asm.update("mla", "r3", "r4", STRIP)
        asm.store("str", "r3", "sp", _INNER_END)
        asm.move("r4", "r1")
        asm.move(WEIGHTS, "r2")
        asm.constant(tile.groups, into="r3")
        with asm.loop("groups"):
            asm.store("str", "r3", "sp", _OUTER_LEFT)
            asm.store("str", "r4", "sp", _GROUP_OUT)
            asm.store("str", "r4", "sp", _OUT)
            if self.passes:
                asm.add("r2", WEIGHTS, 4 * tile.sums + tile.steps * tile.step_bytes)
                asm.store("str", "r2", "sp", _DEPTH_END)
            with asm.loop("tiles"):
                self.steps.offset = None if self.passes else 0
                block = self.multiply(counter=WEIGHTS)
                block.add(STRIP, STRIP, tile_bytes - self.looped_bytes)
                _finish(block, self.steps)
                if self.passes:
                    block.add(WEIGHTS, WEIGHTS, 4 * tile.overlapping - group_bytes)
                asm.place(block, self.steps.spare)
            asm.note("next group")
            asm.load("ldr", "sp", _GROUP_OUT, into="r4")
            asm.load("ldr", "sp", _OUTER_LEFT, into="r3")
            asm.load("ldr", "sp", _INNER_START, into=STRIP)
            if tile.overlapping:
                asm.load("ldr", WEIGHTS, group_bytes - 4, memory=tile.memory, into="r2")
            asm.add(WEIGHTS, WEIGHTS, group_bytes)
            asm.update("add", "r4", "r2" if tile.overlapping else tile.filters * tile.result_bytes)
            asm.update("subs", "r3", 1)

    def multiply(self, counter: str) -> Block:
        """Gives the block that is open at its end. The depth loop watches `counter`."""
        asm, tile, steps, block = self.asm, self.tile, self.steps, Block()
        leading = tile.steps - self.unroll * self.passes
        asm.note("biases, and the first steps")
        steps.biases(block)
        steps.multiply(block, range(leading))
        asm.place(block, steps.spare)
        if self.passes:
            with asm.loop("passes"):
                block = Block()
                steps.multiply(block, range(leading, leading + self.unroll))
                end = block.load("ldr", "sp", _DEPTH_END)
                block.update("add", STRIP, tile.strip_step * self.unroll)
                block.compare(counter, end)
                asm.place(block, steps.spare)
        asm.note("requantise and store")
        block = Block()
        if gap := -tile.steps * tile.step_bytes % 4:
            block.add(WEIGHTS, WEIGHTS, steps.advance(gap)[1])
        return block


def _finish(block: Block, steps: Steps) -> None:
    """Leaves the flags saying whether the inner loop goes on."""
    tile, results = steps.tile, steps.requantize(block)
    size, out = tile.result_bytes, block.load("ldr", "sp", _OUT)
    stored = steps.constant(block) if tile.overlapping and not tile.held else None
    end = block.load("ldr", "sp", _INNER_END)
    for filter_ in range(min(tile.filters, tile.channels)):
        for pixel, result in enumerate(results[filter_]):
            offset = size * (pixel * tile.out_pitch + filter_)
            block.store("strb" if size == 1 else "strh", result, out, offset)
    if stored is None:
        block.add(out, out, size * (tile.pixels * tile.out_pitch if tile.held else tile.filters))
    else:
        block.update("add", out, stored)
    block.store("str", out, "sp", _OUT)
    block.compare(STRIP if tile.held else WEIGHTS, end)
