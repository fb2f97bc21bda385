"""A convolution in little flash: a byte a weight, eight a filter, and routines that are shared."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from codegen.asm import unrolled_counts
from codegen.cost import Calls, Effort, Traffic
from codegen.cost.operations import ALU, BRANCH, CALL, LOAD, LOOP, MULTIPLY, STORE
from codegen.dtype import BYTES
from codegen.graph import Array, Layer
from codegen.kernels.convolution.filters import LAYERS_CACHED, filters_of
from codegen.kernels.dense.tiled.any_shape import CLOSING_WORDS, UNROLL, AnyShape
from codegen.kernels.dense.tiled.packing import filters_in_groups, stackable
from codegen.kernels.dense.tiled.shape import CHAIN_FILTERS, CHAIN_WORDS
from codegen.kernels.dense.tiled.staging import stored_steps
from codegen.kernels.dense.tiled.widened import WidenedConv
from codegen.kernels.dense.tiled.widening import Widening, widen_calls, widen_routine
from codegen.kernels.kernel import DSP_CORES
from codegen.kernels.registry import register
from codegen.kernels.requantize.compact import Compact, compact
from codegen.kernels.shared import Shared
from codegen.kernels.signature import takes
from codegen.operators.convolution import Conv

_MULTIPLY = CALL + 5 * STORE + 12 * ALU
_BLOCK = LOOP + 3 * BRANCH + 8 * LOAD + 6 * STORE + 3 * MULTIPLY + 14 * ALU
_MULTIPLY_BYTES, _DESCRIPTION_BYTES, _AMPLE_BLOCK_BYTES = 260, 28, 2048


@lru_cache(maxsize=LAYERS_CACHED)
def _compact(layer: Layer[Conv]) -> tuple[Compact, Array] | None:
    """Returns the compact rounding and each filter's two words, if the layer suits it."""
    op, scalings = filters_of(layer)
    filters = filters_in_groups(layer, CHAIN_FILTERS)
    biases = op.bias - op.input_zero_point * op.weights.sum(axis=(1, 2, 3), dtype=np.int64)
    found = compact(scalings, 8, biases)
    if found is None or not stackable(op, filters[:, :-1], filters[:, 1:]):
        return None
    return found, found.words(scalings, biases)


@dataclass(frozen=True, eq=False)
class CompactConv(WidenedConv):
    pixels: int = 2
    budget: int = 0

    template = "dense/tiled/compact.c.j2"
    types = takes(BYTES, gives=BYTES)
    instruction_sets = DSP_CORES

    def applies(self) -> bool:
        op, channels = self.op, self.layer.output.channels
        plain = op.groups == op.batches == 1 and channels >= CHAIN_FILTERS
        small = self.layer.input.channels < 2**16
        fits = self._group_bytes + self.strip.nbytes(self.pixels) <= self.budget
        return plain and small and fits and _compact(self.layer) is not None

    @property
    def groups(self) -> int:
        return -(-self.layer.output.channels // CHAIN_FILTERS)

    @property
    def _group_bytes(self) -> int:
        return 4 * (CHAIN_WORDS * (1 + self.strip.steps) + CLOSING_WORDS)

    @cached_property
    def strip_pixels(self) -> int:
        """Short if all the filters can stay staged, and else three quarters of the budget."""
        if self.layer.output.channels % CHAIN_FILTERS == 0:
            room = min(self.budget - self.groups * self._group_bytes, self.strip_budget)
            if pixels := self.pixels_within(room):
                return pixels
        room = self.budget - max(self.budget // 4, self._group_bytes)
        return self.pixels_within(room) or min(self.pixels, self.longest_run)

    @cached_property
    def block_groups(self) -> int:
        room = self.budget - self.strip.nbytes(self.strip_pixels)
        if self.strip_pixels == self.longest_run and self.repeats == 1:
            room = min(room, _AMPLE_BLOCK_BYTES)
        return min(max(room // self._group_bytes, 1), self.layer.output.channels // CHAIN_FILTERS)

    @property
    def block_words(self) -> int:
        return self.block_groups * self._group_bytes // 4

    @property
    def scratch_bytes(self) -> int:
        return 4 * self.block_words + self.strip.nbytes(self.strip_pixels)

    @property
    def _proved(self) -> tuple[Compact, Array]:
        proved = _compact(self.layer)
        assert proved is not None
        return proved

    @property
    def shape(self) -> AnyShape:
        return AnyShape(self._proved[0], self.op.int4, self.target)

    @cached_property
    def widening(self) -> Widening:
        return self.strip.widening(False, self.target)

    @property
    def words_widening(self) -> Widening | None:
        """Whole pixels that follow each other are just a run of words."""
        own = self.widening
        if own.by_words and own.channels == own.source_step == own.target_step:
            return Widening(4, 4, 4, own.dtype, False, self.target)
        return None

    @property
    def shared(self) -> tuple[Shared, ...]:
        shape, words = self.shape, self.words_widening
        nbytes = shape.tiles.code_bytes + shape.stage.code_bytes + _MULTIPLY_BYTES
        pieces = [Shared(shape.name, "dense/tiled/any_shape.c.j2", shape, nbytes)]
        if words:
            routine = widen_routine(words)
            name, template = f"widen_{words.dtype}", "dense/tiled/widen_words.c.j2"
            pieces.append(Shared(name, template, (words, routine), routine.code_bytes))
        return tuple(pieces)

    @property
    def effort(self) -> Effort:
        shape, steps, channels = self.shape, self.strip.steps, self.layer.output.channels
        blocks = -(-(channels // CHAIN_FILTERS) // self.block_groups) + bool(
            channels % CHAIN_FILTERS
        )
        counts = unrolled_counts(steps, UNROLL) | {"groups": self.groups / blocks}
        stagings = self.work.calls if blocks == 1 else self.strips
        calls = [Calls(shape.stage, stagings * blocks, counts)]
        for width, count in self.widths.items():
            (pairs, odd), times = divmod(width, 2), self.repeats * count * blocks
            calls += [Calls(shape.tiles, times, counts | {"tiles": n}) for n in (pairs, odd) if n]
        own = self.filling_bytes + _DESCRIPTION_BYTES
        if words := self.words_widening:
            own -= self.widen_routine.code_bytes
            runs, each = (
                self.repeats * self.shaped.op.rows.kernel * self.strip.runs,
                self.strip.depth // 4,
            )
            for width, count in self.widths.items():
                calls.append(widen_calls(words, each * self.strip.columns(width), runs * count))
        else:
            calls += self.widening_calls
        stored = 4 * self.groups * ((1 if self.op.int4 else 2) * steps + 2 * CHAIN_FILTERS)
        looping, entries = self.shared[0].flash_bytes, self.work.calls
        looping -= shape.stage.code_bytes * (blocks == 1)
        tiles = self.repeats * sum(count * -(-width // 2) for width, count in self.widths.items())
        return Effort(
            self.driving + self.strips * (_MULTIPLY + blocks * _BLOCK),
            own + stored,
            calls,
            code=[
                Traffic(looping, self.strips * (blocks - 1), warm=True),
                Traffic(looping + self.filling_bytes, self.strips, entries),
            ],
            constants=[Traffic(stored, stagings, entries)],
            arena=[Traffic(4 * self.block_words, blocks * tiles), *self.strip_traffic(blocks)],
        )

    def constants(self) -> Array:
        filters = filters_in_groups(self.layer, CHAIN_FILTERS)
        lanes = self.strip.arranged(filters_of(self.shaped)[0].weights)[filters].swapaxes(1, 2)
        steps, words = stored_steps(lanes, self.op.int4), self._proved[1][filters]
        return np.hstack([words[..., 0], steps.reshape(len(filters), -1), words[..., 1]])


register(Conv, "2x4-shared-2k", CompactConv, budget=2048)
register(Conv, "2x4-shared-16k", CompactConv, budget=16384)
