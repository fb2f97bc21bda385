"""The Cortex-M4: one instruction at a time, and loads that are cheaper in a run."""

from codegen.asm.flow import Flow, Role
from codegen.cost.cores.core import AT_ONCE, Latencies, PricedCore
from dse_base.instruction_sets import Unit

# An address is worked out a stage early, so one that was just computed comes late.
_COMPUTED: Latencies = 0, 0, 1, 0, 0
_RETURN_CYCLES = 3


class CortexM4(PricedCore):
    aligns_wide = stalls_on_steps = True
    taken_cycles, leaving_cycles, skipping_cycles = 3, 1, (3, 1)

    def __init__(self) -> None:
        super().__init__()
        self._last: Flow | None = None
        self._run_opened_with_step = False

    def reluctance(self, flow: Flow) -> float:
        """A run of loads goes on while it can, and starts only when nothing else is left to do."""
        if flow.unit is Unit.LOAD:
            return 0 if self._extends_run(flow) else 2
        if flow.unit is Unit.STORE:  # It is free after a load, and a load waits for it.
            return 0.5 if self._extends_run(flow) else 0.9
        return 1 + (self._operands_ready(flow) > self.now) / 2

    def issue(self, flow: Flow) -> None:
        self.now = max(self.now, self._operands_ready(flow)) + self._cycles(flow)
        self._produce(flow, AT_ONCE if flow.unit is Unit.LOAD else _COMPUTED)
        opens = self._last is None or self._last.unit is not Unit.LOAD
        steps_on = self._run_opened_with_step and self._is_on_stepped_base(flow)
        self._run_opened_with_step = bool(flow.moved_base) and (opens or steps_on)
        self._last = flow

    def branch(self, cycles: float) -> None:
        super().branch(cycles)
        self._last = None

    def _cycles(self, flow: Flow) -> float:
        after_store = self._last is not None and self._last.unit is Unit.STORE
        on_stepped_base = self._is_on_stepped_base(flow)
        overlaps = self._extends_run(flow) and not (on_stepped_base and self._run_opened_with_step)
        if flow.unit is Unit.LOAD:
            return 2 - overlaps + after_store
        if flow.unit is Unit.STORE:
            return 1 - overlaps + (after_store and on_stepped_base)
        if flow.unit in (Unit.LOAD_MANY, Unit.STORE_MANY):
            return 1 + flow.words + _RETURN_CYCLES * ("pc" in flow.results)
        return 1 + _RETURN_CYCLES * (flow.unit is Unit.BRANCH)

    def _is_on_stepped_base(self, flow: Flow) -> bool:
        return self._last is not None and (self._last.moved_base, Role.ADDRESS) in flow.reads

    def _extends_run(self, flow: Flow) -> bool:
        """Flash and SRAM are on different buses, and a run stays on one."""
        last = self._last
        if last is None or last.unit is not Unit.LOAD or last.memory is not flow.memory:
            return False
        return (last.results[0], Role.ADDRESS) not in flow.reads
