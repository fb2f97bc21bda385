"""What a kernel is, and how its variants register."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Generic, Literal

from codegen.graph import Layer, Operator, OperatorT, Span

Mode = Literal["whole", "rows", "patches"]
Order = Literal["any", "rows", "pixels"]

PORTABLE = "portable"
FLASH_DATA_CACHE_BYTES, INSTRUCTION_CACHE_BYTES = 256, 1024
# Five wait states for each 64-bit line, as on an STM32L4R5 at 120 MHz.
_STALL_CYCLES_PER_BYTE = 5 / 8


@dataclass(frozen=True)
class Work:
    """What a schedule asks of a layer: each band of rows, across each strip of columns."""

    mode: Mode
    bands: tuple[Span, ...]
    strips: tuple[Span, ...]
    calls: int
    running: bool = False
    """The layer is given one input row at a time and keeps a running state between them."""

    @classmethod
    def whole(cls, layer: Layer[Any]) -> "Work":
        return cls("whole", ((0, layer.output.rows),), ((0, layer.output.columns),), 1)

    @cached_property
    def rows(self) -> int:
        return sum(end - first for first, end in self.bands)

    @cached_property
    def pixels(self) -> int:
        return self.rows * sum(end - first for first, end in self.strips)

    def runs(self, flat: bool) -> list[tuple[int, int]]:
        """How many runs of pixels there are of each length: one for each row, or one in all."""
        if flat:
            return [(1, self.pixels)]
        return [(self.rows, end - first) for first, end in self.strips]


@dataclass(frozen=True)
class Cost:
    cycles: float
    """On memory with no wait states. No kernel makes an unaligned access, so none is priced."""
    flash_bytes: int
    missed_bytes: float = 0
    """Code and constants that have to be fetched from flash past its caches."""

    @property
    def stall_cycles(self) -> float:
        return self.missed_bytes * _STALL_CYCLES_PER_BYTE


@dataclass(frozen=True, eq=False)
class Kernel(Generic[OperatorT]):
    """One way to compute one layer. Its template is rendered with it as `kernel`."""

    layer: Layer[OperatorT]
    work: Work

    template: ClassVar[str]

    @property
    def op(self) -> OperatorT:
        return self.layer.op

    @property
    def family(self) -> str:
        """What the benchmark groups it under."""
        return "other"

    def applies(self) -> bool:
        """Whether it is exact for this layer. The answer must not depend on the Work."""
        return True

    @property
    def cost(self) -> Cost:
        raise NotImplementedError

    @property
    def scratch_bytes(self) -> int:
        """Arena that it needs during a call, and not between calls."""
        return 0

    @property
    def order(self) -> Order:
        """What it finishes before it writes the next, which decides how it may work in place.

        With "pixels" it also reads each input byte before it writes to that place or beyond.
        """
        return "rows" if self.op.is_rowwise(self.layer) else "any"


Factory = Callable[[Layer[Any], Work], Kernel[Any]]
VARIANTS: dict[type[Operator], list[tuple[str, Factory]]] = {}
RETIRED_VARIANTS: dict[str, str] = {}
"""The successor of each variant that a stored Config may still name."""


def register(operator: type[Operator], name: str, factory: Factory) -> None:
    """Offer a variant. Every operator needs one named `PORTABLE` that always applies."""
    VARIANTS.setdefault(operator, []).append((name, factory))


def variants_of(layer: Layer[Any]) -> dict[str, Factory]:
    work = Work.whole(layer)
    return {
        name: factory
        for name, factory in VARIANTS[type(layer.op)]
        if factory(layer, work).applies()
    }
