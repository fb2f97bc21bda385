"""A loop over the kernels of one step's layers, whose tensors lie in its scratch."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from codegen.cost import Effort
from codegen.cost.operations import ALU, BRANCH, CALL, LOOP, NOTHING
from codegen.dtype import STORABLE
from codegen.graph import Layer, Tensor
from codegen.kernels.kernel import EVERY_CORE
from codegen.kernels.moving.gather import Gather
from codegen.kernels.registry import PORTABLE, register
from codegen.kernels.signature import takes
from codegen.kernels.state.composite import Composite, padded
from codegen.operators.loop import Loop

_CALL_BYTES = 20


class Copy(NamedTuple):
    target: str
    source: str
    gather: Gather


class Steps(Composite[Loop]):
    template = "state/loop.c.j2"
    types = takes(STORABLE, gives=STORABLE)
    instruction_sets = EVERY_CORE

    @property
    def inner_layers(self) -> Sequence[Layer[Any]]:
        return self.op.body

    @property
    def turns(self) -> int:
        return len(self.op.rows)

    @cached_property
    def _offsets(self) -> tuple[dict[int, int], int]:
        """The offset of each tensor, and their end.

        A step's tensors are small, so none shares its bytes.
        """
        op, offsets, end = self.op, {}, 0
        for tensor in (op.row, *(read for read, _ in op.carried), *(x.output for x in op.body)):
            offsets[tensor.index], end = end, end + padded(tensor.nbytes)
        return offsets, end

    @property
    def buffer_bytes(self) -> int:
        return self._offsets[1]

    def pointer(self, tensor: Tensor) -> str:
        for slot, shared in enumerate(self.op.shared, start=1 + len(self.op.carried)):
            if shared.index == tensor.index:
                return f"in{slot}"
        return f"AT({self._offsets[0][tensor.index]})"

    @cached_property
    def copies(self) -> dict[str, list[Copy]]:
        """The copies, by when they are made."""
        return {
            "first": list(self._first_values()),
            "before": [self._row()],
            "after": list(self._results()),
            "last": list(self._finals()),
        }

    def _first_values(self) -> Iterator[Copy]:
        for slot, (read, _) in enumerate(self.op.carried, start=1):
            # A constant is aligned only as its type demands.
            alignment = 4 if self.layer.inputs[slot].data is None else read.dtype.size
            yield Copy(self.pointer(read), f"in{slot}", Gather.run(read.nbytes, alignment))

    def _row(self) -> Copy:
        row = self.op.row
        return Copy(self.pointer(row), f"in0 + row * {row.size}", Gather.run(row.nbytes))

    def _results(self) -> Iterator[Copy]:
        for read, written in self.op.carried:
            yield Copy(self.pointer(read), self.pointer(written), Gather.run(read.nbytes))
        if result := self.op.collected:
            least = min(self.op.rows)
            place = f"out + {f'(row - {least})' if least else 'row'} * {result.size}"
            yield Copy(place, self.pointer(result), Gather.run(result.nbytes))

    def _finals(self) -> Iterator[Copy]:
        start = self.turns * self.op.collected.size if self.op.collected else 0
        for final in self.op.finals:
            gather = Gather.run(final.nbytes, start * final.dtype.size)
            yield Copy(f"out + {start}" if start else "out", self.pointer(final), gather)
            start += final.size

    @property
    def effort(self) -> Effort:
        def moving(*moments: str) -> Any:
            gathers = (copy.gather for moment in moments for copy in self.copies[moment])
            return sum((gather.operations for gather in gathers), NOTHING)

        step = moving("before", "after") + len(self.op.body) * (BRANCH + 4 * ALU) + LOOP
        code = sum(copy.gather.code_bytes for copies in self.copies.values() for copy in copies)
        code += _CALL_BYTES * (len(self.op.body) + 2)
        constants = (t.nbytes for x in self.op.body for t in x.inputs if t.data is not None)
        return Effort(self.turns * step + moving("first", "last") + CALL, code + sum(constants))


register(Loop, PORTABLE, Steps, portable=True)
register(Loop, "fastest", Steps, portable=False)
