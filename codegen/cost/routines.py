"""The cycles of a routine, from its own instructions on the Target's pipeline."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from math import prod

from codegen.asm.flow import flow_of
from codegen.asm.instruction import Instruction
from codegen.asm.routine import Loop, Node, Routine, Skip
from codegen.cost.cores import core_on
from codegen.cost.cores.core import PricedCore
from codegen.cost.memory import uncached_fetch_cycles
from dse_base.instruction_sets import InstructionSet
from dse_base.target import Pipeline, Target

# What one pass of a short loop leaves in the pipeline shows in the next.
_SHORT_LOOP_INSTRUCTIONS = 40
# The call and the return.
_JUMPS_OF_A_CALL = 2

_Names = tuple[str, ...]
_Terms = dict[_Names, float]
"""An amount, by the named counts that multiply it."""
_OfStraight = Callable[[tuple[Instruction, ...], bool], float]
"""The amount in straight code, given whether that is all of a loop's body."""
_OfBranch = Callable[[Loop | Skip], tuple[float, float]]
"""What a branch adds to each arrival, and to each run of its body."""


def routine_cycles(routine: Routine, target: Target, counts: Mapping[str, float]) -> float:
    """Returns the cycles of one call, on memory that never waits."""
    return _total(_cycle_terms(routine, target.pipeline), counts)


def fetching_cycles(routine: Routine, target: Target, counts: Mapping[str, float]) -> float:
    """Returns how long one call waits for its own code, on a chip with no cache for that."""
    if target.code_cache_bytes:
        return 0
    nbytes, jumps = (_total(terms, counts) for terms in _fetch_terms(routine))
    busy = routine_cycles(routine, target, counts)
    return uncached_fetch_cycles(nbytes, jumps + _JUMPS_OF_A_CALL, busy, target)


def _total(terms: _Terms, counts: Mapping[str, float]) -> float:
    return sum(amount * prod(counts[name] for name in names) for names, amount in terms.items())


@lru_cache(maxsize=16384)
def _cycle_terms(routine: Routine, pipeline: Pipeline) -> _Terms:
    core = core_on(pipeline, routine.instruction_set)

    def of_straight(instructions: tuple[Instruction, ...], looped: bool) -> float:
        repeats = looped and len(instructions) <= _SHORT_LOOP_INSTRUCTIONS
        return _straight_cycles(instructions, pipeline, routine.instruction_set, repeats)

    return _terms(routine, of_straight, lambda node: _branch_cycles(node, core))


@lru_cache(maxsize=1024)
def _fetch_terms(routine: Routine) -> tuple[_Terms, _Terms]:
    """Returns the bytes of code that run, and the jumps that are taken."""
    nbytes = _terms(routine, lambda run, _: sum(each.nbytes for each in run), lambda _: (0, 4))
    return nbytes, _terms(routine, lambda *_: 0, lambda n: (1, -1) if type(n) is Skip else (-1, 1))


def _terms(routine: Routine, of_straight: _OfStraight, of_branch: _OfBranch) -> _Terms:
    def amounts(
        nodes: Sequence[Node], names: _Names, times: float, looped: bool
    ) -> Iterator[tuple[_Names, float]]:
        straight: list[Instruction] = []
        for node in nodes:
            if isinstance(node, Instruction):
                straight.append(node)
            elif isinstance(node, Loop | Skip):
                outside, inside = of_branch(node)
                yield names, times * (of_straight(tuple(straight), False) + outside)
                straight, looped = [], False
                if isinstance(node.times, str):
                    inner_names, inner_times = (*names, node.times), times
                else:
                    inner_names, inner_times = names, times * node.times
                yield inner_names, inner_times * inside
                yield from amounts(node.body, inner_names, inner_times, isinstance(node, Loop))
        yield names, times * of_straight(tuple(straight), looped)

    terms: _Terms = defaultdict(float)
    for names, amount in amounts(routine.body, (), 1.0, looped=False):
        terms[names] += amount
    return terms


def _branch_cycles(node: Loop | Skip, core: type[PricedCore]) -> tuple[float, float]:
    taken, passed = core.skipping_cycles
    if node.branch == "far":  # Either way, one of its two branches is taken.
        jumping, staying = passed + taken, taken
    elif isinstance(node, Skip):
        jumping, staying = taken, passed
    elif node.times == 1:
        return passed, 0
    else:
        jumping, staying = core.taken_cycles, core.leaving_cycles
    return (jumping, staying - jumping) if isinstance(node, Skip) else (staying - jumping, jumping)


@lru_cache(maxsize=16384)
def _straight_cycles(
    instructions: tuple[Instruction, ...],
    pipeline: Pipeline,
    written_in: InstructionSet,
    repeats: bool,
) -> float:
    core = core_on(pipeline, written_in)()
    for _ in range(1 + repeats):
        core.branch(core.taken_cycles)
        start = core.now
        for instruction in instructions:
            core.fetch(instruction.nbytes)
            core.issue(flow_of(instruction))
    return core.now - start
