"""What the pipelines have in common: a clock, and when each register can be used."""

from typing import ClassVar

from codegen.asm.flow import Flow
from codegen.asm.instruction import Operand

Latencies = tuple[float, float, float, float, float]
"""Cycles until a result can be used in each `Role`."""
AT_ONCE: Latencies = 0, 0, 0, 0, 0


class PricedCore:
    aligns_wide: ClassVar[bool] = False
    merges_runs: ClassVar[bool] = False
    stalls_on_steps: ClassVar[bool] = False
    taken_cycles: ClassVar[float]
    """What a loop's branch takes, each time but the last."""
    leaving_cycles: ClassVar[float]
    """What that branch takes the last time."""
    skipping_cycles: ClassVar[tuple[float, float]]
    """What a forward branch takes if it is taken, and if it is not."""

    def __init__(self) -> None:
        self.now = 0.0
        self._produced: dict[Operand, tuple[float, Latencies]] = {}

    def reluctance(self, flow: Flow) -> float:
        raise NotImplementedError

    def issue(self, flow: Flow) -> None:
        raise NotImplementedError

    def fetch(self, nbytes: int) -> None:
        """Comes before `issue`, once the instruction's encoding is known."""

    def branch(self, cycles: float) -> None:
        self.now += cycles

    def _operands_ready(self, flow: Flow) -> float:
        ready = 0.0
        for operand, role in flow.reads:
            if produced := self._produced.get(operand):
                ready = max(ready, produced[0] + produced[1][role])
        return ready

    def _produce(self, flow: Flow, results: Latencies, moved_base: Latencies = AT_ONCE) -> None:
        for operand in flow.results:
            self._produced[operand] = self.now, results
        if flow.moved_base:
            self._produced[flow.moved_base] = self.now, moved_base
