"""Transforms a strip of tiles into scratch, and multiplies it by each pair of filters in turn."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from codegen.asm import MAX_OFFSET, Memory, Routine
from codegen.cost import Calls, Effort, Traffic, constant_cache_bytes, routine_cycles
from codegen.cost.operations import ALU, BRANCH, CALL, DIVIDE, LOOP, MULTIPLY, STORE
from codegen.dtype import BYTES
from codegen.graph import Array, Layer
from codegen.kernels.convolution.filters import LAYERS_CACHED, filters_of, halves_to_words
from codegen.kernels.dense.winograd import small_tiles, wide_tiles
from codegen.kernels.dense.winograd.form import FILTERS, Form, Side, WideForm
from codegen.kernels.dense.winograd.products import COPIED_WORDS, copy_routine, products_routine
from codegen.kernels.kernel import DSP_CORES, Kernel, Order
from codegen.kernels.registry import register
from codegen.kernels.requantize.fitting import Proof, cheapest_rounding
from codegen.kernels.signature import takes
from codegen.operators.convolution import Conv

# Shallower than this, the transforms take more than the multiplies save.
_LEAST_CHANNELS = 8
# The C around the routines.
_TILE = LOOP + 2 * BRANCH + DIVIDE + 3 * MULTIPLY + 14 * ALU
_OFFSET, _PAIR = LOOP + STORE + 6 * ALU, LOOP + 3 * BRANCH + 16 * ALU
_DRIVER_BYTES = 520


@lru_cache(maxsize=LAYERS_CACHED)
def _proof(layer: Layer[Conv], spare_bits: int) -> Proof | None:
    return cheapest_rounding(filters_of(layer)[1], spare_bits)


@dataclass(frozen=True, eq=False)
class Winograd(Kernel[Conv]):
    budget: int

    template = "dense/winograd/winograd.c.j2"
    types = takes(BYTES, gives=BYTES)
    instruction_sets = DSP_CORES

    @property
    def family(self) -> str:
        return "dense"

    def applies(self) -> bool:
        op, channels = self.op, self.layer.input.channels
        plain = op.groups == op.batches == 1 and not op.int4
        steady = all(slide.stride == slide.dilation == 1 for slide in (op.rows, op.columns))
        deep = channels % 4 == 0 and min(channels, len(op.weights)) >= _LEAST_CHANNELS
        if not (plain and steady and deep and self.form.points > 1):
            return False
        fits = self._most_groups(self.form) > 0
        return fits and _proof(self.layer, self.form.spare_bits) is not None

    @cached_property
    def form(self) -> Form:
        return Form(
            *self._sides(2), 3, self.layer.input.channels, self.layer.input.dtype, self.target
        )

    def _sides(self, span: int) -> tuple[Side, Side]:
        return Side(self.op.rows.kernel, span), Side(self.op.columns.kernel, span)

    @property
    def transforms(self) -> tuple[Routine, Routine]:
        """The routines for the inputs and for the outputs."""
        form, rounding = self.form, self.proof.rounding
        return small_tiles.inputs_routine(form), small_tiles.outputs_routine(form, rounding)

    @property
    def leading_words(self) -> list[int]:
        """What each filter's constants hold before its bias."""
        return []

    @property
    def proof(self) -> Proof:
        proof = _proof(self.layer, self.form.spare_bits)
        assert proof is not None
        return proof

    @property
    def pairs(self) -> int:
        return -(-self.layer.output.channels // FILTERS)

    @cached_property
    def _calls(self) -> list[tuple[int, int]]:
        return self._calls_of(self.form)

    def _calls_of(self, form: Form) -> list[tuple[int, int]]:
        """How many calls there are with each number of tiles."""
        work = self.work
        heights = [(1, end - first) for first, end in work.bands]
        if work.calls > len(work.bands) * len(work.strips):
            heights = [(work.rows, 1)]
        return [
            (calls, -(-rows // form.down.outputs) * -(-(end - first) // form.across.outputs))
            for calls, rows in heights
            for first, end in work.strips
            if rows and end > first
        ]

    def _most_groups(self, form: Form) -> int:
        offsets = 4 * form.tiles * (form.pieces * form.points + form.outputs)
        return (self.budget - form.pair_bytes) // (form.group_bytes + form.sums_bytes + offsets)

    @cached_property
    def groups(self) -> int:
        """The groups of tiles in a strip. Strips are equal, and as few as the budget allows."""
        needed = -(-max(tiles for _, tiles in self._calls) // self.form.tiles)
        most = self._most_groups(self.form)
        return -(-needed // -(-needed // most))

    @property
    def stages(self) -> bool:
        """Whether a pair's weights are copied to scratch, as the flash's cache is too small."""
        return self.groups > 1 and self.form.pair_bytes > constant_cache_bytes(self.target)

    @cached_property
    def layout(self) -> dict[str, int]:
        """Where each part of the scratch starts, in words; and where the last ends."""
        form, tiles = self.form, self.form.tiles * self.groups
        sizes = {
            "count": 1,
            "outputs": tiles * form.outputs,
            "inputs": tiles * form.pieces * form.points,
            "padding": form.channels // 4,
            "unwanted": -(-self.layer.output.channels // 4),
            "weights": form.pair_bytes // 4 * self.stages,
            "sums": self.groups * form.sums_bytes // 4,
            "tiles": self.groups * form.group_bytes // 4,
        }
        starts = np.cumsum([0, *sizes.values()]).tolist()
        return dict(zip([*sizes, "end"], starts, strict=True))

    @property
    def scratch_bytes(self) -> int:
        return 4 * self.layout["end"]

    @property
    def order(self) -> Order:
        return "rows" if self.work.mode == "whole" else "any"

    @property
    def rows_at_once(self) -> int:
        across = -(-self.layer.output.columns // self.form.across.outputs)
        return self.form.down.outputs * (-(-self.form.tiles * self.groups // across) + 1)

    @cached_property
    def routines(self) -> dict[str, Routine]:
        inputs, outputs = self.transforms
        products = products_routine(self.form, Memory.SRAM if self.stages else Memory.FLASH)
        copy = {"copy": copy_routine(self.target)} if self.stages else {}
        return {"inputs": inputs, "products": products, "outputs": outputs} | copy

    @property
    def copy_passes(self) -> int:
        return self.form.pair_bytes // (4 * COPIED_WORDS)

    @property
    def pair_words(self) -> int:
        return self.form.pair_bytes // 4 + FILTERS * self.filter_words

    @property
    def filter_words(self) -> int:
        return len(self.leading_words) + 1 + self.proof.rounding.words

    @property
    def effort(self) -> Effort:
        form, written, pairs = self.form, self.routines, self.pairs
        groups = sum(calls * -(-tiles // self.form.tiles) for calls, tiles in self._calls)
        strips = sum(
            calls * -(-tiles // (self.form.tiles * self.groups)) for calls, tiles in self._calls
        )
        counts = {"groups": groups / strips, "passes": self.copy_passes}
        calls = [
            Calls(r, strips * (1 if n == "inputs" else pairs), counts) for n, r in written.items()
        ]
        code = _DRIVER_BYTES + sum(routine.code_bytes for routine in written.values())
        looping = code - written["inputs"].code_bytes - _DRIVER_BYTES * 3 // 4
        tile = _TILE + (form.pieces * form.points + form.outputs) * _OFFSET
        constants, entries = 4 * pairs * self.pair_words, self.work.calls
        group_bytes = form.group_bytes + form.sums_bytes
        again = Traffic(constants, (groups - strips) * (not self.stages), 0, form.pair_bytes, True)
        return Effort(
            groups * self.form.tiles * tile
            + strips * pairs * _PAIR
            + entries * (CALL + form.channels * STORE),
            code + constants + 120 * self.work.indirections,
            calls,
            code=[Traffic(code, strips, entries), Traffic(looping, strips * pairs, warm=True)],
            constants=[Traffic(constants, strips, entries), again],
            arena=[Traffic(group_bytes, groups * pairs, 0, self.groups * group_bytes)],
        )

    def constants(self) -> Array:
        """A row for each pair of filters. The last may overlap the one before."""
        op, proof, form = filters_of(self.layer)[0], self.proof, self.form
        starts = np.minimum(np.arange(0, len(op.weights), FILTERS), len(op.weights) - FILTERS)
        filters = starts[:, None] + np.arange(FILTERS)
        weights = np.moveaxis(form.transformed(op.weights)[filters], 1, -1)
        steps = halves_to_words(weights[:, :, ::2], weights[:, :, 1::2])
        biases = op.bias - (op.input_zero_point + form.input_offset) * op.weights.sum(
            axis=(1, 2, 3), dtype=np.int64
        )
        leading = np.full((len(biases), len(self.leading_words)), self.leading_words, np.int64)
        words = np.column_stack(
            [leading, biases + proof.bias_changes << form.spare_bits, proof.words]
        )
        return np.hstack([part.reshape(len(starts), -1) for part in (steps, words[filters])])


@dataclass(frozen=True, eq=False)
class WideWinograd(Winograd):
    """F(4×4, 3×3) takes a quarter of the multiplies, and 8 bytes of flash for a weight."""

    def applies(self) -> bool:
        form, output = self._form_of(2), self.layer.output
        both_ways = form.points == wide_tiles.SIDE**2 and min(output.rows, output.columns) > 2
        return both_ways and self._suits(form) and super().applies()

    def _form_of(self, tiles: int) -> Form:
        source = self.layer.input
        return WideForm(*self._sides(4), tiles, source.channels, source.dtype, self.target)

    def _suits(self, form: Form) -> bool:
        reaches = (wide_tiles.SIDE - 1) * form.point_bytes + form.step_bytes <= MAX_OFFSET
        return reaches and self._most_groups(form) > 0

    @cached_property
    def form(self) -> Form:
        """A small map has few tiles, so a group's size is chosen to leave none idle."""

        def multiplying(form: Form) -> float:
            groups = sum(calls * -(-tiles // form.tiles) for calls, tiles in self._calls_of(form))
            products = products_routine(form, Memory.SRAM)
            return groups * routine_cycles(products, self.target, {"groups": 1})

        return min(filter(self._suits, map(self._form_of, (2, 3, 4))), key=multiplying)

    @property
    def transforms(self) -> tuple[Routine, Routine]:
        form, rounding = self.form, self.proof.rounding
        return wide_tiles.inputs_routine(form), wide_tiles.outputs_routine(form, rounding)

    @property
    def leading_words(self) -> list[int]:
        return [self.form.inverse]


register(Conv, "winograd-16k", Winograd, budget=16384)
register(Conv, "winograd-48k", Winograd, budget=49152)
register(Conv, "winograd4-24k", WideWinograd, budget=24576)
register(Conv, "winograd4-56k", WideWinograd, budget=57344)
