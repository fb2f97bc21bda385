"""The pipelines that routines are scheduled for and priced on, with memory that never waits."""

from codegen.cost.cores.core import PricedCore
from codegen.cost.cores.m4 import CortexM4
from codegen.cost.cores.m7 import CortexM7
from codegen.cost.cores.m33 import CortexM33
from dse_base.target import Pipeline, Target

_CORES: dict[Pipeline, type[PricedCore]] = {
    Pipeline.M4: CortexM4,
    Pipeline.M33: CortexM33,
    Pipeline.M7: CortexM7,
    # These run plain C. Their libraries still hold routines, for a user who moves to an M4.
    Pipeline.M0: CortexM4,
    Pipeline.M3: CortexM4,
}
_ALONE = {pipeline: Target(pipeline=pipeline) for pipeline in Pipeline}


def core_of(target: Target) -> type[PricedCore]:
    return _CORES[target.pipeline]


def core_alone(target: Target) -> Target:
    """Returns one Target for all chips with this core, so that cached routines are shared."""
    return _ALONE[target.pipeline]
