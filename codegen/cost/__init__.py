"""The only place that knows what work costs.

A kernel describes its `Effort`: the routines that it calls, the operations of its C, and what it
reads from flash. `price` turns that into cycles for a Target.
"""

from codegen.cost.cores import core_alone, core_of
from codegen.cost.effort import Calls, Effort, Traffic
from codegen.cost.memory import constant_cache_bytes, loop_code_bytes
from codegen.cost.pricing import Cost, price, stage_cycles
from codegen.cost.routines import routine_cycles

__all__ = [
    "Calls",
    "Cost",
    "Effort",
    "Traffic",
    "constant_cache_bytes",
    "core_alone",
    "core_of",
    "loop_code_bytes",
    "price",
    "routine_cycles",
    "stage_cycles",
]
