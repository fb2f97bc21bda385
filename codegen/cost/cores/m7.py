"""The Cortex-M7: two instructions a cycle, if they need different units and not each other."""

from codegen.asm.flow import Flow, Kind, Role
from codegen.cost.cores.core import Latencies, PricedCore
from dse_base.instruction_sets import Unit

_EARLY_ALU: Latencies = 0, 1, 1, 1, 0
_LATE_ALU: Latencies = 1, 2, 2, 1, 0
_WORD_LOAD: Latencies = 1, 2, 2, 2, 1
_NARROW_LOAD: Latencies = 2, 3, 3, 2, 1
_PRODUCT: Latencies = 2, 3, 3, 2, 1
_MOVED_BASE: Latencies = 1, 1, 1, 1, 0
_RETURN_CYCLES = 3.5
# A byte or a half is read, merged and written back, behind a buffer of a few stores.
_NARROW_STORE_CYCLES, _STORE_BUFFER_CYCLES = 2.4, 8
_ALONE = Unit.LOAD_MANY, Unit.STORE_MANY


class CortexM7(PricedCore):
    # A loop's branch is predicted, and so pairs, until the pass that leaves it.
    taken_cycles, leaving_cycles, skipping_cycles = 0.5, 7.5, (2, 1)

    def __init__(self) -> None:
        super().__init__()
        self._unpaired: Flow | None = None
        self._stores_done = 0.0

    def reluctance(self, flow: Flow) -> float:
        """A multiply is best as the second of a pair, beside what the next ones will need."""
        delay, multiplies = self._start(flow) - self.now, flow.unit is Unit.MULTIPLY
        return 2 * delay + (multiplies if delay else not multiplies)

    def issue(self, flow: Flow) -> None:
        start = self._start(flow)
        leads, self.now = start > self.now, start
        self._unpaired = flow if leads and flow.unit not in _ALONE else None
        if flow.unit in _ALONE:
            self.now += (flow.words - 1) // 2
        elif flow.unit is Unit.STORE:
            busy = _NARROW_STORE_CYCLES if flow.words < 1 else 1
            self._stores_done = max(self._stores_done, self.now) + busy
        self._produce(flow, self._latencies(flow, leads), _MOVED_BASE)
        if flow.unit is Unit.BRANCH or "pc" in flow.results:
            self.branch(_RETURN_CYCLES)

    def branch(self, cycles: float) -> None:
        super().branch(cycles)
        self._unpaired = None

    def _start(self, flow: Flow) -> float:
        if flow.unit is Unit.STORE:
            # Its data is not needed until the store buffer.
            addressed = flow._replace(reads=flow.reads[1:])
            ready = max(self._operands_ready(addressed), self._stores_done - _STORE_BUFFER_CYCLES)
        else:
            ready = 0 if flow.unit is Unit.IF_THEN else self._operands_ready(flow)
        if any(role is Role.SHIFTER for _, role in flow.reads):
            # Its other operand cannot come from the last cycle's load either.
            made = (self._produced.get(operand) for operand, _ in flow.reads)
            ready = max([ready, *(each[0] + 2 for each in made if each and each[1] is _WORD_LOAD)])
        if ready <= self.now and self._unpaired and _pairs(self._unpaired, flow):
            return self.now
        return max(self.now + 1, ready)

    def _latencies(self, flow: Flow, leads: bool) -> Latencies:
        if flow.unit in (Unit.LOAD, Unit.LOAD_MANY):
            return _NARROW_LOAD if flow.words < 1 else _WORD_LOAD
        if flow.unit is Unit.MULTIPLY or flow.kind is Kind.SATURATION:
            return _PRODUCT
        early = leads and flow.kind in (Kind.SUM, Kind.SHIFT) and not flow.shifts
        produced = (self._produced.get(operand) for operand, _ in flow.reads)
        if early and all(each is None or each[0] + each[1][1] <= self.now for each in produced):
            return _EARLY_ALU
        return _LATE_ALU


def _pairs(first: Flow, second: Flow) -> bool:
    units = first.unit, second.unit
    if second.unit is Unit.DSP or second.unit in _ALONE:
        return False
    if units == (Unit.LOAD, Unit.LOAD):
        # They must fall in different banks, which is known only of loads from one base.
        if first.bank is None or second.bank is None:
            return False
        return first.bank[0] == second.bank[0] and first.bank[1] != second.bank[1]
    if second.shifts and (first.shifts or first.unit is Unit.DSP or first.kind is Kind.SHIFT):
        return False
    if first.unit is second.unit:
        return first.unit is Unit.ALU
    return units not in ((Unit.MULTIPLY, Unit.STORE), (Unit.STORE, Unit.MULTIPLY))
