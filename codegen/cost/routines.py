"""The cycles of a routine, from its own instructions on the Target's pipeline."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from math import prod

from codegen.asm.flow import flow_of
from codegen.asm.instruction import Instruction
from codegen.asm.routine import Loop, Node, Routine, Skip
from codegen.cost.cores import core_alone, core_of
from codegen.cost.cores.core import PricedCore
from dse_base.target import Target

# What one pass of a short loop leaves in the pipeline shows in the next.
_SHORT_LOOP_INSTRUCTIONS = 40

_Terms = dict[tuple[str, ...], float]
"""Cycles, by the named counts that multiply them."""


def routine_cycles(routine: Routine, target: Target, counts: Mapping[str, float]) -> float:
    """Returns the cycles of one call, on memory that never waits."""
    terms = _terms(routine, core_alone(target)).items()
    return sum(cycles * prod(counts[name] for name in names) for names, cycles in terms)


@lru_cache(maxsize=16384)
def _terms(routine: Routine, target: Target) -> _Terms:
    terms: _Terms = defaultdict(float)
    _add(terms, target, routine.body, (), 1.0, looped=False)
    return terms


def _add(
    terms: _Terms,
    target: Target,
    nodes: Sequence[Node],
    names: tuple[str, ...],
    times: float,
    looped: bool,
) -> None:
    straight: list[Instruction] = []
    for node in nodes:
        if isinstance(node, Instruction):
            straight.append(node)
        elif isinstance(node, Loop | Skip):
            terms[names] += times * _straight_cycles(tuple(straight), target, False)
            straight, looped = [], False
            if isinstance(node.times, str):
                inner_names, inner_times = (*names, node.times), times
            else:
                inner_names, inner_times = names, times * node.times
            outside, inside = _branch_cycles(node, core_of(target))
            terms[names] += times * outside
            terms[inner_names] += inner_times * inside
            _add(terms, target, node.body, inner_names, inner_times, isinstance(node, Loop))
    short_loop = looped and len(straight) <= _SHORT_LOOP_INSTRUCTIONS
    terms[names] += times * _straight_cycles(tuple(straight), target, short_loop)


def _branch_cycles(node: Loop | Skip, core: type[PricedCore]) -> tuple[float, float]:
    """What its branch adds to each arrival, and to each run of its body."""
    if isinstance(node, Skip):
        taken, passed = core.skipping_cycles
        return taken, passed - taken
    if node.times == 1:
        return core.skipping_cycles[1], 0
    return core.leaving_cycles - core.taken_cycles, core.taken_cycles


@lru_cache(maxsize=16384)
def _straight_cycles(instructions: tuple[Instruction, ...], target: Target, repeats: bool) -> float:
    core = core_of(target)()
    for _ in range(1 + repeats):
        core.branch(core.taken_cycles)
        start = core.now
        for instruction in instructions:
            core.fetch(instruction.nbytes)
            core.issue(flow_of(instruction))
    return core.now - start
