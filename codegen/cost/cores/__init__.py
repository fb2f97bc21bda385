"""The pipelines that routines are scheduled for and priced on, with memory that never waits."""

from codegen.cost.cores.core import PricedCore
from codegen.cost.cores.m0 import CortexM0
from codegen.cost.cores.m4 import CortexM4
from codegen.cost.cores.m7 import CortexM7
from codegen.cost.cores.m33 import CortexM33
from dse_base.instruction_sets import InstructionSet
from dse_base.target import Pipeline, Target

_CORES: dict[Pipeline, type[PricedCore]] = {
    Pipeline.M4: CortexM4,
    Pipeline.M33: CortexM33,
    Pipeline.M7: CortexM7,
    Pipeline.M0: CortexM0,
    Pipeline.M3: CortexM4,
}
_ALONE = {pipeline: Target(pipeline=pipeline) for pipeline in Pipeline}


def core_of(target: Target) -> type[PricedCore]:
    return core_on(target.pipeline, InstructionSet.DSP)


def core_on(pipeline: Pipeline, written_in: InstructionSet) -> type[PricedCore]:
    """An M0+'s library may hold routines that it cannot run, for a user who moves to an M4."""
    cannot_run = pipeline is Pipeline.M0 and not written_in.facts.is_narrow
    return CortexM4 if cannot_run else _CORES[pipeline]


def core_alone(target: Target) -> Target:
    """Returns one Target for all chips with this core, so that cached routines are shared."""
    return _ALONE[target.pipeline]
