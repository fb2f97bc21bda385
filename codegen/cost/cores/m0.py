"""The Cortex-M0+: each instruction takes its own time, whatever came before it."""

from codegen.asm.flow import Flow
from codegen.cost.cores.core import PricedCore
from dse_base.instruction_sets import Unit

_RETURN_CYCLES = 2


class CortexM0(PricedCore):
    taken_cycles, leaving_cycles, skipping_cycles = 2, 1, (2, 1)

    def reluctance(self, flow: Flow) -> float:
        """No order is faster than the written one."""
        return 0

    def issue(self, flow: Flow) -> None:
        transfers = max(flow.words, flow.unit in (Unit.LOAD, Unit.STORE))
        self.now += 1 + transfers + _RETURN_CYCLES * ("pc" in flow.results)
