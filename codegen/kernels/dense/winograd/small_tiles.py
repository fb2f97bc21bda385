"""The transforms of F(2, 3), of the inputs and of the sums. Each fits the registers."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import count

from codegen.asm import REGISTERS, Block, Builder, Memory, Operand, Routine, Shifted, assemble
from codegen.cost import core_of
from codegen.dtype import DType
from codegen.kernels.dense.winograd.form import FILTERS, Form
from codegen.kernels.requantize.rounding import Rounding

_POINTS = ("ssub16", 0, 2), ("sadd16", 1, 2), ("ssub16", 2, 1), ("ssub16", 1, 3)
"""How each point comes of four values along an axis."""


@lru_cache(maxsize=256)
def inputs_routine(form: Form) -> Routine:
    """`void (model_word *to, const int32_t *offsets, const void *base, int groups)`."""
    to, offsets, base = REGISTERS[:3]
    asm = Builder()
    asm.note("r0: to. r1: the offsets of a piece's pixels. r2: their base.")
    asm.save("groups left", "r3")
    with asm.counted("groups", "groups left", "r3"):
        with asm.counted(form.tiles, "tiles left", "r3"):
            with asm.counted(form.pieces, "pieces left", "r3"):
                with asm.counted(form.channels // 4, "words left", "r3"):
                    block = Block()
                    for odd in range(2):
                        _transform_inputs(block, form, odd)
                    block.add(to, to, 2 * form.step_bytes)
                    block.update("add", base, 4)
                    asm.place(block, REGISTERS[3:])
                asm.add(base, base, -form.channels)
                asm.add(offsets, offsets, 4 * form.points)
            asm.add(to, to, 4 - form.group_bytes)
        asm.add(to, to, form.group_bytes - 4 * form.tiles)
    return assemble(asm.finish(), core_of(form.target))


def _transform_inputs(block: Block, form: Form, odd: int) -> None:
    """Transforms the even or the odd two of four channels."""
    widen, width = "uxtb16" if form.dtype is DType.UINT8 else "sxtb16", form.across.points

    @cache
    def column(x: int) -> Sequence[Operand]:
        offsets = [block.load("ldr", "r1", 4 * (y * width + x)) for y in range(form.down.points)]
        words = [block.load("ldr", "r2", index=offset) for offset in offsets]
        pixels = [block.op(widen, Shifted(word, "ror", 8 * odd)) for word in words]
        if len(pixels) == 1:
            return pixels
        return [block.op(opcode, pixels[a], pixels[b]) for opcode, a, b in _POINTS]

    for x, (opcode, a, b) in enumerate(_POINTS[:width]):
        for y in range(form.down.points):
            value = block.op(opcode, column(a)[y], column(b)[y]) if width > 1 else column(0)[y]
            block.store(
                "str", value, "r0", odd * form.step_bytes + 4 * form.tiles * (y * width + x)
            )


@lru_cache(maxsize=256)
def outputs_routine(form: Form, rounding: Rounding) -> Routine:
    """`void (const model_word *sums, const uint32_t *words, void *out, const int32_t *offsets)`.

    The word before the offsets of the tiles' outputs is the number of groups.
    """
    sums, words, out, offsets = REGISTERS[:4]
    asm = Builder()
    asm.note("r0: the sums. r1: two filters' constants. r2: the output. r3: its pixels' offsets.")
    asm.load("ldr", asm.op("sub", offsets, 4, into="r4"), into="r4")
    asm.save("groups left", "r4")
    with asm.counted("groups", "groups left", "r4"):
        with asm.counted(form.tiles, "tiles left", "r4"):
            block, places = Block(), count(0, 4)

            def next_word() -> Operand:
                return block.load("ldr", words, next(places), memory=Memory.FLASH)

            for filter_ in range(FILTERS):
                results = _transform_sums(block, form, filter_, next_word())
                rounding.emit(block, results, next_word)
                for place, result in enumerate(results):
                    pixel = block.op("add", out, block.load("ldr", offsets, 4 * place))
                    block.store("strb", result, pixel, filter_)
            block.update("add", sums, 4)
            block.update("add", offsets, 4 * form.outputs)
            asm.place(block, REGISTERS[4:])
        asm.add(sums, sums, form.sums_bytes - 4 * form.tiles)
    return assemble(asm.finish(), core_of(form.target))


def _transform_sums(block: Block, form: Form, filter_: int, bias: Operand) -> list[Operand]:
    """The bias joins the one point that every output adds."""
    width = form.across.points
    centre = min(form.down.points - 1, 1), min(width - 1, 1)

    def point(y: int, x: int) -> list[Operand]:
        total = block.load("ldr", "r0", 4 * form.tiles * (FILTERS * (y * width + x) + filter_))
        return [block.op("add", total, bias) if (y, x) == centre else total]

    def row(y: int) -> list[Operand]:
        return list(_outputs(block, width, lambda x: point(y, x)))

    return list(_outputs(block, form.down.points, row))


def _outputs(
    block: Block, points: int, values: Callable[[int], list[Operand]]
) -> Iterator[Operand]:
    """m0 + m1 + m2 and m1 − m2 − m3, of each of the values at a point."""
    if points == 1:
        yield from values(0)
        return
    middle = list(zip(values(1), values(2), strict=True))
    both = [(block.op("add", m1, m2), block.op("sub", m1, m2)) for m1, m2 in middle]
    yield from [block.op("add", total, m0) for (total, _), m0 in zip(both, values(0), strict=True)]
    yield from [block.op("sub", rest, m3) for (_, rest), m3 in zip(both, values(3), strict=True)]
