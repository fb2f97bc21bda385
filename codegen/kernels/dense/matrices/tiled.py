"""BATCH_MATMUL with SMLAD, two rows by two columns.

Both matrices are widened into scratch, less their zero points: the right one whole, and the left
one two rows at a time. There the words of two lines alternate, and a word holds two values.
"""

from functools import lru_cache
from itertools import chain
from math import prod

from codegen.asm import REGISTERS, Builder, Memory, Routine, assemble
from codegen.cost import Calls, Effort, core_of
from codegen.cost.operations import ALU, CALL, CLAMP, LOAD, LOOP, RESCALE, STORE
from codegen.dtype import DType
from codegen.kernels.dense.loop import Depth, Products, Unrolling
from codegen.kernels.dense.matrices.portable import PortableMatMul
from codegen.kernels.dense.operands import Weights, Windows
from codegen.kernels.kernel import DSP_CORES
from codegen.kernels.registry import register
from codegen.kernels.signature import keeps
from codegen.operators.matmul import MatMul
from dse_base.target import Target

_MOST_UNROLLED = 8


class TiledMatMul(PortableMatMul):
    template = "dense/matrices/tiled.c.j2"
    types = keeps(DType.INT8)
    instruction_sets = DSP_CORES

    @property
    def turns(self) -> tuple[int, int]:
        """The turns of the loop along a line, and the words of one turn."""
        words = -(-self.depth // 2)
        # Turns of equal length pad a line by less than one of them.
        unrolled = -(-words // -(-words // _MOST_UNROLLED))
        return -(-words // unrolled), unrolled

    @property
    def words(self) -> int:
        """The words of a line, which ends in zeros."""
        return prod(self.turns)

    @property
    def column_pairs(self) -> int:
        return -(-self.layer.output.channels // 2)

    @property
    def scratch_bytes(self) -> int:
        return 8 * self.words * (self.column_pairs + 1) + 16 * self.column_pairs

    @property
    def routine(self) -> Routine:
        return _routine(*self.turns, self.target)

    @property
    def effort(self) -> Effort:
        output = self.layer.output
        row_pairs = output.rows * -(-output.columns // 2)
        widened = 4 * self.words * (row_pairs + output.rows * self.column_pairs)
        compiled = widened * (LOAD + STORE + 0.5 * LOOP + 2 * ALU) + CALL
        compiled += output.size * (LOAD + RESCALE + CLAMP + STORE + LOOP + 7 * ALU)
        calls = [Calls(self.routine, row_pairs, {"pairs": self.column_pairs})]
        return Effort(compiled, 500 + self.routine.code_bytes + self.bias_bytes, calls)


@lru_cache
def _routine(turns: int, words: int, target: Target) -> Routine:
    """`void (const int16_t *left, const int16_t *right, uint32_t *sums, int pairs)`."""
    left, right, out, pairs, counter, *rest = REGISTERS
    sums, spare = (rest[:2], rest[2:4]), rest[4:]
    windows = Windows(left, pixel_bytes=4, step_bytes=8)
    products = Products(sums, spare, windows, Weights(right, "halves", Memory.SRAM), "zero")
    unrolling = Unrolling(words, turns) if turns > 1 else Unrolling()
    depth, routine = Depth(turns * words, unrolling, windows, counter, counts=True), Builder()
    routine.note(f"{left}: two rows. {right}: pairs of columns. {out}: sums. {pairs}: pairs left.")
    with routine.loop("pairs"):
        routine.place(products.write(routine, depth), spare)
        routine.add(left, left, -depth.moved_bytes)
        for total in chain(*sums):
            routine.store("str", total, out, step=4)
        routine.update("subs", pairs, 1)
    return assemble(routine.finish(), core_of(target))


register(MatMul, "2x2", TiledMatMul)
