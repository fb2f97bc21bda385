"""The transforms of F(4×4, 3×3). Its 36 points pass through memory between the two axes.

The inputs are transformed two channels to a word, by plain arithmetic, whose shifts are free. A
negative low half then borrows from the high one. So the last pass adds 2^15 to the low half, which
ends the borrow, and flips that bit back.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import count

from codegen.asm import REGISTERS, Block, Builder, Memory, Operand, Routine, Shifted, assemble
from codegen.cost import core_of
from codegen.kernels.dense.winograd.form import FILTERS, Form
from codegen.kernels.requantize.rounding import Rounding

SIDE = 6
_BETWEEN_BYTES = 8 * SIDE * SIDE
_LOW_SIGN = 0x8000
_COLUMNS_AT_ONCE = 2

_Values = Callable[[int], Operand]


@lru_cache(maxsize=256)
def inputs_routine(form: Form) -> Routine:
    """`void (model_word *to, const int32_t *offsets, const void *base, int groups)`.

    The words just before `to` hold a tile between its two passes, as [row][column][parity].
    """
    between, offsets, base = REGISTERS[:3]
    asm = Builder()
    asm.note("r0: a tile between its passes. r1: the offsets of a piece's pixels. r2: their base.")
    asm.save("groups left", "r3")
    asm.save("to", "r0")
    asm.save("rows' end", "r0")
    asm.add(between, between, -_BETWEEN_BYTES)
    asm.add("r3", between, 8 * SIDE)
    asm.save("columns' end", "r3")

    def move_on(nbytes: int) -> None:
        asm.add("r3", asm.restore("to", into="r3"), nbytes)
        asm.save("to", "r3")

    with asm.counted("groups", "groups left", "r3"):
        with asm.counted(form.tiles, "tiles left", "r3"):
            with asm.counted(form.pieces, "pieces left", "r3"):
                with asm.counted(form.channels // 4, "words left", "r3"):
                    asm.note("down the columns")
                    with asm.loop(SIDE):
                        asm.place(_column_of_inputs(form), REGISTERS[3:])
                    asm.add(between, between, -8 * SIDE)
                    asm.add(offsets, offsets, -4 * SIDE)
                    asm.note("along the rows, to where r3 points")
                    asm.restore("to", into="r3")
                    with asm.loop(SIDE):
                        asm.place(_row_of_inputs(form), REGISTERS[4:])
                    asm.add(between, between, -_BETWEEN_BYTES)
                    asm.update("add", base, 4)
                    move_on(2 * form.step_bytes)
                asm.add(base, base, -form.channels)
                asm.add(offsets, offsets, 4 * form.points)
            move_on(4 - form.point_bytes)
        move_on(form.group_bytes - form.step_bytes)
    return assemble(asm.finish(), core_of(form.target))


def _column_of_inputs(form: Form) -> Block:
    block = Block()

    def lanes(rows: Sequence[int]) -> list[_Values]:
        offsets = [block.load("ldr", "r1", 4 * SIDE * y) for y in rows]
        words = [block.load("ldr", "r2", index=offset) for offset in offsets]
        for word in words if form.input_offset else ():
            block.update("eor", word, 0x80808080)
        by_row = dict(zip(rows, words, strict=True))
        return [_widening(block, by_row, odd) for odd in range(2)]

    def keep(value: Operand, y: int, odd: int) -> None:
        block.store("str", value, "r0", 8 * SIDE * y + 4 * odd)

    shares = []
    for odd, values in enumerate(lanes((1, 3, 5))):
        *share, last = _of_odd_inputs(block, values)
        keep(last, SIDE - 1, odd)
        shares.append(share)
    for odd, values in enumerate(lanes((0, 2, 4))):
        for y, value in enumerate(_first_points(block, values, *shares[odd])):
            keep(value, y, odd)
    block.update("add", "r1", 4)
    block.update("add", "r0", 8)
    block.compare("r0", block.restore("columns' end"))
    return block


def _widening(block: Block, words: dict[int, Operand], odd: int) -> _Values:
    return cache(lambda y: block.op("uxtb16", Shifted(words[y], "ror", 8 * odd)))


def _row_of_inputs(form: Form) -> Block:
    """Each point adds one of the last two inputs, so those bring in the 2^15."""
    block = Block()
    for odd in range(2):
        inputs = [block.load("ldr", "r0", 8 * x + 4 * odd) for x in range(SIDE)]
        for each in inputs[-2:]:
            block.update("add", each, _LOW_SIGN)
        *shares, last = _of_odd_inputs(block, inputs.__getitem__)
        for x, value in enumerate((*_first_points(block, inputs.__getitem__, *shares), last)):
            block.update("eor", value, _LOW_SIGN)
            block.store("str", value, "r3", x * form.point_bytes + odd * form.step_bytes)
    block.add("r3", "r3", SIDE * form.point_bytes)
    block.update("add", "r0", 8 * SIDE)
    block.compare("r0", block.restore("rows' end"))
    return block


def _of_odd_inputs(block: Block, d: _Values) -> tuple[Operand, Operand, Operand]:
    """Returns d3 − 4 d1, d3 − d1, and the last point."""
    steep, level = block.op("sub", d(3), Shifted(d(1), "lsl", 2)), block.op("sub", d(3), d(1))
    return steep, level, block.op("sub", block.op("sub", d(5), d(3)), Shifted(level, "lsl", 2))


def _first_points(block: Block, d: _Values, steep: Operand, level: Operand) -> Iterator[Operand]:
    even_steep, even_level = (block.op("sub", d(4), Shifted(d(2), "lsl", bits)) for bits in (2, 0))
    yield block.op("add", even_level, Shifted(block.op("sub", d(0), d(2)), "lsl", 2))
    yield from (block.op(opcode, even_steep, steep) for opcode in ("add", "sub"))
    yield from (block.op(opcode, even_level, Shifted(level, "lsl", 1)) for opcode in ("add", "sub"))


@lru_cache(maxsize=256)
def outputs_routine(form: Form, rounding: Rounding) -> Routine:
    """`void (model_word *sums, const uint32_t *words, void *out, const int32_t *offsets)`.

    The word before the offsets of the tiles' outputs is the number of groups.
    """
    sums, offsets = "r0", "r3"
    point_bytes = 4 * FILTERS * form.tiles
    row_bytes = SIDE * point_bytes
    asm = Builder()
    asm.note("r0: the sums. r1: two filters' constants. r2: the output. r3: its pixels' offsets.")
    asm.load("ldr", asm.op("sub", offsets, 4, into="r4"), into="r4")
    asm.save("groups left", "r4")
    with asm.counted("groups", "groups left", "r4"):
        asm.note("down the columns of every tile and filter, in place")
        asm.add("r4", sums, row_bytes)
        with asm.loop(row_bytes // (4 * _COLUMNS_AT_ONCE)):
            block = Block()
            for at in range(0, 4 * _COLUMNS_AT_ONCE, 4):
                for y, value in enumerate(_outputs(block, at, row_bytes)):
                    block.store("str", value, sums, at + y * row_bytes)
            block.update("add", sums, 4 * _COLUMNS_AT_ONCE)
            block.compare(sums, "r4")
            asm.place(block, REGISTERS[5:])
        asm.add(sums, sums, -row_bytes)
        asm.note("along the rows, requantise and store")
        with asm.counted(form.tiles, "tiles left", "r4"):
            asm.add("r4", sums, form.down.outputs * row_bytes)
            asm.save("rows' end", "r4")
            with asm.loop(form.down.outputs):
                asm.place(_row_of_outputs(form, rounding, point_bytes), REGISTERS[4:])
            asm.add(sums, sums, 4 - form.down.outputs * row_bytes)
        asm.add(sums, sums, form.sums_bytes - 4 * form.tiles)
    return assemble(asm.finish(), core_of(form.target))


def _row_of_outputs(form: Form, rounding: Rounding, point_bytes: int) -> Block:
    block, places = Block(), count(0, 4)

    def next_word() -> Operand:
        return block.load("ldr", "r1", next(places), memory=Memory.FLASH)

    def pixels_now() -> list[Operand]:
        offsets = [block.load("ldr", "r3", 4 * x) for x in range(form.across.outputs)]
        return [block.op("add", "r2", offset) for offset in offsets]

    # The longer roundings need the registers that would keep the pixels for both filters.
    pixels = (
        cache(pixels_now) if rounding.sign == "none" and rounding.shift is not None else pixels_now
    )
    for filter_ in range(FILTERS):
        results = _outputs(block, 4 * form.tiles * filter_, point_bytes)
        inverse, bias = next_word(), next_word()
        for result in results:
            block.update("mla", result, inverse, bias)
        rounding.emit(block, results, next_word)
        for result, pixel in zip(results, pixels(), strict=True):
            block.store("strb", result, pixel, filter_)
    block.update("add", "r3", 4 * form.across.outputs)
    block.add("r0", "r0", SIDE * point_bytes)
    block.compare("r0", block.restore("rows' end"))
    return block


def _outputs(block: Block, first: int, step: int) -> list[Operand]:
    """Of six sums that lie `step` bytes apart."""

    def point(number: int) -> Operand:
        return block.load("ldr", "r0", first + number * step)

    m1, m2, m3, m4 = map(point, range(1, 5))
    near_sum, near_rest = block.op("add", m1, m2), block.op("sub", m1, m2)
    far_sum, far_rest = block.op("add", m3, m4), block.op("sub", m3, m4)
    second = block.op("add", near_rest, Shifted(far_rest, "lsl", 1))
    fourth = block.op("add", near_rest, Shifted(far_rest, "lsl", 3))
    third = block.op("add", near_sum, Shifted(far_sum, "lsl", 2))
    both = block.op("add", near_sum, far_sum)
    m0, m5 = point(0), point(5)
    return [
        block.op("add", both, m0),
        second,
        third,
        block.op("add", fourth, Shifted(m5, "lsl", 2)),
    ]
