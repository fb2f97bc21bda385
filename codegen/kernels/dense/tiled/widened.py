"""What the tiled kernels have in common: they go along each row in strips, widening each."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from codegen.asm import (
    Routine,
)
from codegen.cost import Calls, Traffic
from codegen.cost.operations import (
    ALU,
    BRANCH,
    CALL,
    LOOP,
    Operations,
)
from codegen.graph import Array, Layer, Span
from codegen.kernels.convolution.filters import family_of
from codegen.kernels.dense.tiled.strip import Strip
from codegen.kernels.dense.tiled.widening import (
    Widening,
    fill_routine,
    widen_calls,
    widen_routine,
    widened,
)
from codegen.kernels.kernel import Kernel, Order
from codegen.operators.convolution import Conv

# Past these sizes a longer strip saves under 1% of the time.
SHORT_STRIP_BYTES, LONG_STRIP_BYTES = 1024, 4096
# The C around the routines.
_CALL, _STRIP = CALL + 20 * ALU, LOOP + 2 * BRANCH + 18 * ALU
_RUN, _PADDED_RUN = LOOP + BRANCH + 3 * ALU, LOOP + 3 * BRANCH + 19 * ALU
_DRIVER_BYTES, _PADDING_BYTES, _ROWS_BYTES, _LAST_TILE_BYTES = 70, 90, 40, 30


@dataclass(frozen=True, eq=False)
class WidenedConv(Kernel[Conv]):
    pixels: int
    """The pixels in a tile."""

    @property
    def strip_pixels(self) -> int:
        raise NotImplementedError

    @property
    def widening(self) -> Widening:
        raise NotImplementedError

    def constants(self) -> Array:
        raise NotImplementedError

    @property
    def constant_bytes(self) -> int:
        return 4 * self.constants().size

    @property
    def family(self) -> str:
        return family_of(self.layer)

    @cached_property
    def turned(self) -> bool:
        """A whole map of one column is taken as one row, whose pixels can share a tile."""
        one_column = self.layer.input.columns == self.layer.output.columns == 1
        return one_column and self.work.mode == "whole" and self.pixels > 1 and not self.flat

    @property
    def shaped(self) -> Layer[Conv]:
        return self.layer.turned if self.turned else self.layer

    @cached_property
    def strip(self) -> Strip:
        return Strip(self.shaped)

    @property
    def flat(self) -> bool:
        """A whole pointwise layer is one long row, so that small maps fill their tiles too."""
        return self.work.mode == "whole" and self.op.is_pixelwise(self.layer, 0)

    @cached_property
    def order(self) -> Order:
        if self.turned:
            return "any"
        return "pixels" if self.op.is_pixelwise(self.layer, 0) else "rows"

    @cached_property
    def _spans(self) -> tuple[Span, ...]:
        spans = ((0, self.work.pixels),) if self.flat or self.turned else self.work.strips
        return tuple(span for span in spans if span[1] > span[0])

    @property
    def longest_run(self) -> int:
        return max(end - first for first, end in self._spans)

    @property
    def strip_budget(self) -> int:
        return LONG_STRIP_BYTES if self.strip.shared else SHORT_STRIP_BYTES

    def pixels_within(self, nbytes: int) -> int:
        """The longest strip of whole tiles, or of a whole run, that fits."""
        pixels = max((nbytes - self.strip.nbytes(1)) // (2 * self.strip.pitch) + 1, 0)
        return self.longest_run if pixels >= self.longest_run else pixels - pixels % self.pixels

    @cached_property
    def widths(self) -> Counter[int]:
        """How many strips of each width a row has."""
        widths = Counter[int]()
        for first, end in self._spans:
            full, rest = divmod(end - first, self.strip_pixels)
            widths.update({self.strip_pixels: full, rest: 1} if rest else {self.strip_pixels: full})
        return +widths

    @property
    def widen_routine(self) -> Routine:
        return widen_routine(self.widening)

    @property
    def padding(self) -> int:
        return widened(self.op.input_zero_point, self.widening.dtype, self.widening.doubled)

    @cached_property
    def fill_routine(self) -> Routine | None:
        return fill_routine(self.widening, self.padding) if self.op.is_padded(self.layer) else None

    @property
    def repeats(self) -> int:
        """How often each strip of a row is computed."""
        return self.op.groups * (1 if self.flat or self.turned else self.work.rows)

    @property
    def strips(self) -> int:
        return self.repeats * self.widths.total()

    @property
    def driving(self) -> Operations:
        """The C around the routines."""
        runs = (
            self.shaped.op.rows.kernel
            * self.strip.runs
            * (_PADDED_RUN if self.fill_routine else _RUN)
        )
        return self.strips * (_STRIP + runs) + self.work.calls * _CALL

    @property
    def widening_calls(self) -> list[Calls]:
        runs = self.repeats * self.shaped.op.rows.kernel * self.strip.runs
        calls = [
            widen_calls(self.widening, self.strip.columns(width), runs * count)
            for width, count in self.widths.items()
        ]
        if self.fill_routine and self.shaped.op.columns.pad:
            calls.append(Calls(self.fill_routine, 2 * runs, {"columns": 1}))
        return calls

    def strip_traffic(self, passes: int) -> list[Traffic]:
        """Each strip is read from end to end so many times."""
        nbytes = self.strip.nbytes(self.strip_pixels)
        return [Traffic(nbytes, self.strips * (passes - 1))]

    @property
    def filling_bytes(self) -> int:
        """The code of all but the tiles."""
        padded, rests = (
            bool(self.fill_routine),
            {width % self.pixels for width in self.widths} - {0},
        )
        routines = sum(each.code_bytes for each in (self.widen_routine, self.fill_routine) if each)
        driver = (
            _DRIVER_BYTES + _PADDING_BYTES * padded + _LAST_TILE_BYTES * len(rests) * (1 + padded)
        )
        return routines + driver + _ROWS_BYTES * self.work.indirections * (1 + 2 * padded)
