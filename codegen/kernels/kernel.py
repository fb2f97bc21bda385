"""What a kernel is, and the work that a schedule asks of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Generic, Literal

from codegen.cost import Cost, Effort, price
from codegen.cost.regions import region_of
from codegen.graph import Layer, OperatorT, Span
from codegen.kernels.shared import Shared
from codegen.kernels.signature import Signature
from dse_base.instruction_sets import InstructionSet, sets_with
from dse_base.target import Target

Mode = Literal["whole", "rows", "patches"]
Order = Literal["any", "rows", "pixels"]

EVERY_CORE = frozenset(InstructionSet)
DSP_CORES = sets_with("smlad")
PLAIN_CORES = EVERY_CORE - DSP_CORES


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

    @property
    def indirections(self) -> int:
        """How much of its place is known only at run time: nothing, its rows, its columns too."""
        return ("whole", "rows", "patches").index(self.mode)

    def runs(self, flat: bool) -> list[tuple[int, int]]:
        """How many runs of pixels there are of each length: one for each row, or one in all."""
        if flat:
            return [(1, self.pixels)]
        return [(self.rows, end - first) for first, end in self.strips]


@dataclass(frozen=True, eq=False)
class Kernel(Generic[OperatorT]):
    """One way to compute one layer. Its template is rendered with it as `kernel`."""

    layer: Layer[OperatorT]
    work: Work
    target: Target

    template: ClassVar[str]
    types: ClassVar[tuple[Signature, ...]]
    instruction_sets: ClassVar[frozenset[InstructionSet]]
    """The sets that it is offered for. On any other core its file still builds, as plain C."""
    written_in: ClassVar[InstructionSet] = InstructionSet.DSP
    """The set of its assembly, if it has any."""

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
    def effort(self) -> Effort:
        raise NotImplementedError

    @property
    def plain_effort(self) -> Effort:
        """Returns the work of the plain C that stands in for the routines on other cores."""
        return self.effort

    @property
    def runs_assembly(self) -> bool:
        return self.target.instruction_set.includes(self.written_in)

    @cached_property
    def cost(self) -> Cost:
        effort, output = self.effort if self.runs_assembly else self.plain_effort, self.layer.output
        share = 1 if self.work.running else self.work.pixels / max(output.rows * output.columns, 1)
        read = sum(tensor.nbytes for _, tensor in self.layer.activations)
        return price(effort, self.target, share * read, share * output.nbytes)

    @property
    def region(self) -> str:
        """Where its weights lie."""
        return region_of(self.target)

    @property
    def flash_bytes(self) -> int:
        """Its flash, with the routines written out. Its cost may hold a quicker estimate."""
        return self.cost.flash_bytes

    @property
    def constant_bytes(self) -> int:
        """How much of that is not code."""
        read = sum(each.held_bytes for each in self.effort.constants if not each.warm)
        return min(int(read), self.flash_bytes)

    @property
    def shared(self) -> Sequence[Shared]:
        """The code that it calls and other layers may too. Its own flash leaves that out."""
        return ()

    @property
    def rows_at_once(self) -> int:
        """How many rows it works on together, if its order is "rows"."""
        return 1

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
