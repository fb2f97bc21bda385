"""The Cortex-M33: every instruction takes a cycle, but many results come a cycle late."""

from codegen.asm.flow import Flow
from codegen.asm.instruction import Memory
from codegen.cost.cores.core import AT_ONCE, Latencies, PricedCore
from dse_base.instruction_sets import Unit

_LATE: Latencies = 1, 1, 1, 1, 0
_RETURN_CYCLES = 2


class CortexM33(PricedCore):
    merges_runs = True
    taken_cycles, leaving_cycles, skipping_cycles = 2, 1, (2, 1)

    def __init__(self) -> None:
        super().__init__()
        # Code comes a word a cycle, over the bus that constants take too.
        self._fetched_at, self._spare_bytes = 0.0, 0

    def reluctance(self, flow: Flow) -> float:
        """Whatever does not wait, and loads as early as there are registers for them."""
        return 2 * max(self._operands_ready(flow) - self.now, 0) + (flow.unit is not Unit.LOAD)

    def fetch(self, nbytes: int) -> None:
        if nbytes > self._spare_bytes:
            self._fetched_at, self._spare_bytes = self._fetched_at + 1, self._spare_bytes + 4
        self._spare_bytes -= nbytes

    def issue(self, flow: Flow) -> None:
        self.now = max(self.now, self._operands_ready(flow), self._fetched_at)
        self._fetched_at = max(self._fetched_at, self.now - 1)
        if flow.memory is Memory.FLASH:
            self._fetched_at += max(flow.words, 1)
        self.now += max(flow.words, 1)
        late = flow.slow or flow.shifts or flow.unit in (Unit.LOAD, Unit.LOAD_MANY, Unit.MULTIPLY)
        self._produce(flow, _LATE if late else AT_ONCE)
        if flow.unit is Unit.BRANCH or "pc" in flow.results:
            self.now += _RETURN_CYCLES

    def branch(self, cycles: float) -> None:
        super().branch(cycles)
        self._fetched_at, self._spare_bytes = self.now - 1, 0
