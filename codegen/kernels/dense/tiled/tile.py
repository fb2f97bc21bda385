"""The routine of a convolution's tiles: the loops around the multiplies, and the results."""

from codegen.asm import REGISTERS, Block, Builder, Routine, assemble
from codegen.cost import core_of
from codegen.kernels.dense.loop import Depth, Products, Unrolling, last_registers
from codegen.kernels.dense.operands import Weights, Windows, parted
from codegen.kernels.dense.tiled.shape import Tile

_STRIP, _WEIGHTS = REGISTERS[:2]
_OUT, _GROUP_OUT = "output", "group's output"


def written(tile: Tile, unrolling: Unrolling) -> Routine:
    writer = _Writer(tile, unrolling)
    if tile.held:
        writer.tiles_inside_groups()
    else:
        writer.groups_inside_tiles()
    return assemble(writer.asm.finish(), core_of(tile.target))


class _Writer:
    def __init__(self, tile: Tile, unrolling: Unrolling) -> None:
        self.tile, self.asm = tile, Builder()
        inner, outer = ("tiles", "groups") if tile.held else ("groups", "tiles")
        self.start, self.end, self.left = f"{inner}' start", f"{inner}' end", f"{outer} left"
        sums = last_registers(tile.sums, tile.pixels)
        self.spare = REGISTERS[2 : -tile.pixels * tile.sums]
        windows = Windows(_STRIP, 2 * tile.pitch, tile.strip_step, tile.unpack)
        self.weights = Weights(_WEIGHTS, tile.packing, tile.memory)
        self.products = Products(sums, self.spare, windows, self.weights, "bias")
        watched = _WEIGHTS if tile.held else _STRIP
        self.depth = Depth(tile.steps, unrolling, windows, watched, sampled=True)
        self.asm.note(
            f"{_STRIP}: the windows. {_WEIGHTS}: the constants. "
            f"{self.spare[0]} to {self.spare[-1]}: operands. {sums[0][0]} to {sums[-1][-1]}: sums."
        )

    def groups_inside_tiles(self) -> None:
        asm, tile = self.asm, self.tile
        asm.save(_OUT, "r1")
        asm.save(self.start, "r2")
        asm.add("r2", "r2", 4 * tile.words)
        asm.save(self.end, "r2")
        with asm.loop("tiles"):
            asm.save(self.left, "r3")
            self.depth.mark_end(asm, "r2")
            asm.restore(self.start, into=_WEIGHTS)
            with asm.loop("groups"):
                asm.place(self.one_tile(strip_bytes=0), self.spare)
            asm.note("next tile")
            asm.restore(_OUT, into="r2")
            asm.restore(self.left, into="r3")
            asm.add(_STRIP, _STRIP, 2 * tile.pixels * tile.pitch)
            skipped = tile.pixels * tile.out_pitch - max(tile.channels, tile.filters)
            asm.add("r2", "r2", skipped * tile.result_bytes)
            asm.save(_OUT, "r2")
            asm.update("subs", "r3", 1)

    def tiles_inside_groups(self) -> None:
        asm, tile, looped = self.asm, self.tile, self.depth.unrolling.passes
        tile_bytes, group_bytes = 2 * tile.pixels * tile.pitch, 4 * tile.group_words
        asm.save(self.start, _STRIP)
        asm.constant(tile_bytes, into="r4")
        asm.update("mla", "r3", "r4", _STRIP)
        asm.save(self.end, "r3")
        asm.move("r4", "r1")
        asm.move(_WEIGHTS, "r2")
        asm.constant(tile.groups, into="r3")
        with asm.loop("groups"):
            asm.save(self.left, "r3")
            asm.save(_GROUP_OUT, "r4")
            asm.save(_OUT, "r4")
            self.depth.mark_end(asm, "r2", 4 * tile.sums + tile.steps * tile.step_bytes)
            with asm.loop("tiles"):
                self.weights.offset = None if looped else 0
                block = self.one_tile(strip_bytes=tile_bytes)
                if looped:
                    block.add(_WEIGHTS, _WEIGHTS, 4 * tile.overlapping - group_bytes)
                asm.place(block, self.spare)
            asm.note("next group")
            asm.restore(_GROUP_OUT, into="r4")
            asm.restore(self.left, into="r3")
            asm.restore(self.start, into=_STRIP)
            if tile.overlapping:
                asm.load("ldr", _WEIGHTS, group_bytes - 4, memory=tile.memory, into="r2")
            asm.add(_WEIGHTS, _WEIGHTS, group_bytes)
            asm.update("add", "r4", "r2" if tile.overlapping else tile.filters * tile.result_bytes)
            asm.update("subs", "r3", 1)

    def one_tile(self, strip_bytes: int) -> Block:
        """Returns its last block, which leaves the flags saying whether the inner loop goes on."""
        asm, tile = self.asm, self.tile
        asm.note("biases and products")
        asm.place(self.products.write(asm, self.depth), self.spare)
        asm.note("requantise and store")
        block = Block()
        if gap := -tile.steps * tile.step_bytes % 4:
            block.add(_WEIGHTS, _WEIGHTS, self.weights.advance(gap)[1])
        block.add(_STRIP, _STRIP, strip_bytes - self.depth.moved_bytes)
        results = parted(block, tile.packing, self.products.sums)
        for turn, rounding in enumerate(tile.roundings):
            constants = [block.constant(number) for number in rounding.constants or ()]
            for totals in results[turn :: len(tile.roundings)]:
                rounding.emit(block, totals, lambda: self.weights.word(block), constants)
        size, out = tile.result_bytes, block.restore(_OUT)
        stored = self.weights.word(block) if tile.overlapping and not tile.held else None
        end = block.restore(self.end)
        for filter_ in range(min(tile.filters, tile.channels)):
            for pixel, result in enumerate(results[filter_]):
                offset = size * (pixel * tile.out_pitch + filter_)
                block.store("strb" if size == 1 else "strh", result, out, offset)
        if stored is None:
            block.add(
                out, out, size * (tile.pixels * tile.out_pitch if tile.held else tile.filters)
            )
        else:
            block.update("add", out, stored)
        block.save(_OUT, out)
        block.compare(_STRIP if tile.held else _WEIGHTS, end)
        return block
