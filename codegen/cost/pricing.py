"""From a kernel's Effort to its Cost on a Target."""

from collections.abc import Sequence
from dataclasses import dataclass

from codegen.cost.effort import Effort
from codegen.cost.memory import Cached, evicted_shares, tensor_cycles, waits
from codegen.cost.operations import cycles_of
from codegen.cost.routines import fetching_cycles, routine_cycles
from codegen.cost.schedule import call_cycles
from dse_base.target import Target


@dataclass(frozen=True)
class Cost:
    cycles: float
    """They include wait states and misses, if no other layer runs between its calls."""
    flash_bytes: int
    code: Cached
    data: Cached
    constant_bytes: float
    """About how much of the flash is weights, and what goes with them."""


def price(effort: Effort, target: Target, read: float = 0, written: float = 0) -> Cost:
    """`read` and `written` are bytes of tensors. No kernel makes an unaligned access."""
    cycles = cycles_of(effort.compiled, target)
    for routine, times, counts in effort.calls:
        running = routine_cycles(routine, target, counts)
        cycles += times * (running + fetching_cycles(routine, target, counts))
    stalls, code, data = waits(effort, target)
    stalls += tensor_cycles(read, written, data.nbytes, target)
    constants = sum(each.nbytes for each in effort.constants if not each.warm)
    return Cost(cycles + stalls, effort.flash_bytes, code, data, min(constants, effort.flash_bytes))


def stage_cycles(costs: Sequence[Cost], calls: Sequence[int], target: Target) -> list[float]:
    """Gives the cycles of layers that take turns, and so may push each other out of the caches."""
    code, data = evicted_shares(
        sum(cost.code.nbytes for cost in costs), sum(cost.data.nbytes for cost in costs), target
    )
    call = call_cycles(1, target)
    return [
        cost.cycles + code * cost.code.reload_cycles + data * cost.data.reload_cycles + count * call
        for cost, count in zip(costs, calls, strict=True)
    ]
