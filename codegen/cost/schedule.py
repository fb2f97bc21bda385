"""What the schedule's own C costs, around the layers."""

from codegen.cost.operations import ALU, BRANCH, LOAD, LOOP, STORE, cycles_of
from dse_base.target import Target

_LAYER_CALL = LOOP + 2 * BRANCH + 3 * LOAD + 6 * ALU
_SLIDE_WORD = LOAD + STORE + ALU


def call_cycles(calls: int, target: Target) -> float:
    return calls * cycles_of(_LAYER_CALL, target)


def slide_cycles(nbytes: int, target: Target) -> float:
    return nbytes / 4 * cycles_of(_SLIDE_WORD, target)
