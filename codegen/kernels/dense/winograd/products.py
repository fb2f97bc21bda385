"""The products at each point of a transform, and the copy of the weights that they may read."""

from functools import lru_cache
from itertools import chain

from codegen.asm import REGISTERS, Block, Builder, Memory, Routine, assemble
from codegen.cost import core_of, loop_code_bytes
from codegen.kernels.dense.loop import Depth, Products, Unrolling, last_registers
from codegen.kernels.dense.operands import Weights, Windows
from codegen.kernels.dense.winograd.form import FILTERS, Form
from dse_base.target import Target

COPIED_WORDS = 16
_MOST_UNROLLED_STEPS, _BESIDE_STEPS_BYTES = 18, 232
_LEAST_SPARE = 4


@lru_cache(maxsize=256)
def products_routine(form: Form, memory: Memory) -> Routine:
    """`void (const model_word *tiles, const model_word *weights, model_word *sums, int groups)`."""
    tiles, weights, out = REGISTERS[:3]
    sums, unsummed = last_registers(FILTERS, form.tiles), REGISTERS[: -FILTERS * form.tiles]
    out_waits = len(unsummed[3:]) < _LEAST_SPARE
    spare = unsummed[3 - out_waits :]
    step_code_bytes = 4 * (FILTERS * form.tiles + FILTERS + form.tiles)
    room = loop_code_bytes(form.target, _BESIDE_STEPS_BYTES) // step_code_bytes
    unrolling = Unrolling.within(form.steps, min(max(room, 3), _MOST_UNROLLED_STEPS), leading=1)
    windows = Windows(tiles, pixel_bytes=4, step_bytes=form.step_bytes)
    depth = Depth(form.steps, unrolling, windows, weights)
    halves = Weights(weights, "halves", memory)
    products = Products(sums, spare, windows, halves, "zero", holds_weights=True)
    asm = Builder()
    asm.note(f"r0: the tiles. r1: the weights. r2: where the sums go. {sums[0][0]} to lr: sums.")
    asm.save("groups left", "r3")
    asm.save("weights' start", weights)
    asm.add("r3", weights, form.pair_bytes)
    asm.save("weights' end", "r3")
    if out_waits:
        asm.save("sums", out)
    with asm.counted("groups", "groups left", "r3"):
        asm.restore("weights' start", into=weights)
        with asm.loop(form.points):
            depth.mark_end(asm, "r3", form.pair_bytes // form.points)
            block = products.write(asm, depth)
            block.compare(weights, block.restore("weights' end"))
            block.add(tiles, tiles, form.point_bytes - depth.moved_bytes)
            to = block.restore("sums") if out_waits else out
            for total in chain(*sums):
                block.store("str", total, to, step=4)
            if out_waits:
                block.save("sums", to)
            asm.place(block, spare)
        asm.add(tiles, tiles, form.group_bytes - form.points * form.point_bytes)
    return assemble(asm.finish(), core_of(form.target))


@lru_cache(maxsize=16)
def copy_routine(target: Target) -> Routine:
    """`void (model_word *to, const uint32_t *from, int passes)`, of `COPIED_WORDS` each."""
    asm, block = Builder(REGISTERS[:11]), Block()
    for _ in range(2):
        for word in [block.load("ldr", "r1", step=4, memory=Memory.FLASH) for _ in range(8)]:
            block.store("str", word, "r0", step=4)
    block.update("subs", "r2", 1)
    with asm.loop("passes"):
        asm.place(block, REGISTERS[3:11])
    return assemble(asm.finish(), core_of(target))
