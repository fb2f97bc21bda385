"""Orders the instructions of a block for one core.

At each turn the core picks its favourite among the instructions that are ready. One may leave its
written order only if all that it passes will still find a register, so a block that fits as it was
written always fits.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import ClassVar, Protocol

from codegen.asm.flow import FLAGS, Flow, Role
from codegen.asm.instruction import Memory, Operand, OutOfRegistersError, Value
from dse_base.instruction_sets import Unit

_LOOK_AHEAD = 24


class Core(Protocol):
    """A pipeline that has been given some instructions."""

    aligns_wide: ClassVar[bool]
    """It fetches faster if no 32-bit instruction straddles two words."""
    merges_runs: ClassVar[bool]
    """LDM and STM are as fast on it as the single accesses that they stand for."""
    stalls_on_steps: ClassVar[bool]
    """An access waits for the one before it, if that moved its base."""

    def reluctance(self, flow: Flow) -> float:
        """The least is issued next, and of equals the one that was written first."""

    def issue(self, flow: Flow) -> None: ...


def schedule(flows: Sequence[Flow], registers: int, core: Core) -> list[int]:
    """The positions of the instructions, in their new order."""
    waits_for, pressure = _dependencies(flows), _Pressure(flows, registers)
    waiting, order, issued = list(range(len(flows))), list[int](), 0
    while waiting:
        # IT stays beside the instruction that it governs.
        governed = order and flows[order[-1]].unit is Unit.IF_THEN
        ready = [
            (core.reluctance(flows[position]), place)
            for place, position in enumerate(waiting[: 1 if governed else _LOOK_AHEAD])
            if not place or (not waits_for[position] & ~issued and _may_move(flows[position]))
        ]
        place = next(p for _, p in sorted(ready) if not p or pressure.allows(waiting, p))
        order.append(position := waiting.pop(place))
        issued |= 1 << position
        pressure.issue(position)
        core.issue(flows[position])
    return order


def _may_move(flow: Flow) -> bool:
    """IT, and the instruction that it governs, keep their turns."""
    return (FLAGS, Role.OPERAND) not in flow.reads


def _dependencies(flows: Sequence[Flow]) -> list[int]:
    """Returns, for each instruction, a bit for each one that must come before it."""
    writer: dict[Operand, int] = defaultdict(int)
    users: dict[Operand, int] = defaultdict(int)
    loads, found = 0, []
    for position, flow in enumerate(flows):
        bit, before = 1 << position, 0
        for operand, _ in flow.reads:
            before |= writer[operand]
            users[operand] |= bit
        for operand in (*flow.results, flow.moved_base) if flow.moved_base else flow.results:
            before |= users[operand]
            writer[operand] = users[operand] = bit
        # A kernel that works in place may overwrite what it has read.
        if flow.unit is Unit.STORE:
            before |= loads
        elif flow.memory is Memory.SRAM:
            loads |= bit
        found.append(before & ~bit)
    return found


class _Pressure:
    """How many values hold a register."""

    def __init__(self, flows: Sequence[Flow], registers: int) -> None:
        self._registers = registers
        self._values = [values_of(flow) for flow in flows]
        self._uses_left = Counter(value for values in self._values for value in values)
        self._live: set[Value] = set()

    def issue(self, position: int) -> None:
        if not self._take(position, self._live, self._uses_left):
            raise OutOfRegistersError

    def allows(self, waiting: Sequence[int], place: int) -> bool:
        if self._live.issuperset(self._values[waiting[place]]):
            return True
        trial = waiting[place], *waiting[:place]
        live = set(self._live)
        uses_left = {v: self._uses_left[v] for position in trial for v in self._values[position]}
        return all(self._take(position, live, uses_left) for position in trial)

    def _take(self, position: int, live: set[Value], uses_left: dict[Value, int]) -> bool:
        for value in self._values[position]:
            uses_left[value] -= 1
            (live.add if uses_left[value] else live.discard)(value)
        return len(live) <= self._registers


def values_of(flow: Flow) -> tuple[Value, ...]:
    operands = (*(operand for operand, _ in flow.reads), *flow.results)
    return tuple(dict.fromkeys(operand for operand in operands if isinstance(operand, Value)))
