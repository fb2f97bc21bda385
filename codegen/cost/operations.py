"""The work of compiled C, counted in the kinds of instruction that GCC makes of it at -O2.

The counts add and scale, so a kernel writes them as its loops are nested:

    pixels * (channels * (LOAD + RESCALE + STORE + LOOP) + 4 * ALU) + calls * CALL
"""

from dataclasses import dataclass
from functools import lru_cache
from operator import add, mul

from dse_base.target import Pipeline, Target

_KINDS = (
    *("alu", "load", "store", "multiply", "long multiply", "high product"),
    *("divide", "taken branch", "float"),
)
# What each comes to among the others in GCC's loops. With no FPU, a float operation is a library's.
_CYCLES = {
    Pipeline.M0: (2, 3.2, 2.6, 2.6, 62, 20, 95, 3, 110),
    Pipeline.M3: (1.15, 2.2, 1, 2, 6, 6, 7, 3, 50),
    Pipeline.M4: (1.05, 2.1, 1, 1, 1, 1, 7, 3.2, 2),
    Pipeline.M33: (1, 1.55, 1, 1.3, 2, 2, 7, 1.9, 2),
    Pipeline.M7: (0.64, 1, 1, 1, 1.5, 1.5, 7, 1.1, 2),
}
# Bytes of code that a core with no cache fetches for each.
_CODE_BYTES = (2.8, 2.8, 2.8, 4, 4, 4, 4, 2, 90)


@dataclass(frozen=True, slots=True)
class Operations:
    counts: tuple[float, ...] = (0,) * len(_KINDS)

    def __add__(self, other: "Operations") -> "Operations":
        return Operations(tuple(map(add, self.counts, other.counts)))

    def __mul__(self, times: float) -> "Operations":
        return Operations(tuple([count * times for count in self.counts]))

    __rmul__ = __mul__


NOTHING = Operations()
ALU, LOAD, STORE, MULTIPLY, LONG_MULTIPLY, HIGH_PRODUCT, DIVIDE, BRANCH, FLOAT = (
    Operations(tuple(int(other == kind) for other in _KINDS)) for kind in _KINDS
)

LOOP = ALU + BRANCH
"""What one turn of a loop adds to its body."""
CALL = 2 * BRANCH + 4 * STORE + 4 * LOAD + 2 * ALU
"""Entering and leaving a function that saves some registers."""
RESCALE = HIGH_PRODUCT + 10 * ALU
"""model_rescale, with its two roundings."""
CLAMP = 3 * ALU


def cycles_of(operations: Operations, target: Target) -> float:
    return float(sum(map(mul, operations.counts, _prices(target))))


@lru_cache(maxsize=64)
def _prices(target: Target) -> tuple[float, ...]:
    """With no code cache, a branch waits for flash, and straight code may outrun the prefetch."""
    prices = _CYCLES[target.pipeline]
    if target.code_cache_bytes:
        return prices
    wait, line = target.code_miss_cycles, target.flash_line_bytes
    waited = []
    for kind, cycles, nbytes in zip(_KINDS, prices, _CODE_BYTES, strict=True):
        nbytes = max(nbytes, 1.4 * cycles) if target.pipeline is Pipeline.M0 else nbytes
        if target.prefetch:
            cycles = max(cycles, nbytes / line * (wait + 1))
        else:
            cycles += nbytes / line * wait
        waited.append(cycles + wait * (kind == "taken branch"))
    return tuple(waited)
