"""From a routine as it was written to one for a core, which can be priced and printed."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache

from codegen.asm.allocation import allocate
from codegen.asm.builder import Block
from codegen.asm.encoding import encoded, merged
from codegen.asm.flow import Flow, flow_of
from codegen.asm.instruction import Instruction, Operand
from codegen.asm.offsets import with_offsets
from codegen.asm.routine import Loop, Node, Note, Routine, Skip, Unscheduled, code_bytes_of
from codegen.asm.scheduling import Core, schedule

# How far a conditional branch of 16 bits reaches, less itself and the pipeline's lead.
_NEAR_BYTES = 250


def assemble(routine: Routine, core: type[Core]) -> Routine:
    nodes = _assembled(routine.body, core)
    if routine.instruction_set.facts.is_narrow:
        nodes = _narrowed(nodes)
    return Routine(tuple(nodes), routine.instruction_set)


def assemble_block(block: Block, registers: Sequence[str], core: type[Core]) -> Routine:
    """A block on its own, as a sample to measure."""
    return assemble(Routine([Unscheduled(block.instructions, registers)]), core)


def _assembled(nodes: Sequence[Node], core: type[Core]) -> Iterator[Node]:
    straight: list[Instruction] = []
    for node in nodes:
        if isinstance(node, Instruction):
            straight.append(node)
        elif isinstance(node, Unscheduled):
            straight += _ordered(tuple(node.instructions), tuple(node.registers), core)
        else:
            yield from _encoded(tuple(straight), core)
            straight = []
            yield (
                node
                if isinstance(node, Note)
                else node._replace(body=tuple(_assembled(node.body, core)))
            )
    yield from _encoded(tuple(straight), core)


def _narrowed(nodes: Iterable[Node]) -> Iterator[Node]:
    for node in nodes:
        if isinstance(node, Loop | Skip):
            body = tuple(_narrowed(node.body))
            is_near = code_bytes_of(body) <= _NEAR_BYTES
            yield node._replace(body=body, branch="near" if is_near else "far")
        else:
            yield node._replace(short=True) if isinstance(node, Instruction) else node


@lru_cache(maxsize=8192)
def _encoded(instructions: tuple[Instruction, ...], core: type[Core]) -> tuple[Instruction, ...]:
    rewritten = merged(instructions) if core.merges_runs else instructions
    return tuple(
        encoded(with_offsets(rewritten) if core.stalls_on_steps else rewritten, core.aligns_wide)
    )


@lru_cache(maxsize=8192)
def _ordered(
    instructions: tuple[Instruction, ...], registers: tuple[str, ...], core: type[Core]
) -> tuple[Instruction, ...]:
    order, names = _arrangement(tuple(map(flow_of, instructions)), registers, core)
    return tuple(instructions[position].renamed(names) for position in order)


@lru_cache(maxsize=8192)
def _arrangement(
    flows: tuple[Flow, ...], registers: tuple[str, ...], core: type[Core]
) -> tuple[list[int], Mapping[Operand, str]]:
    """Blocks that differ only in their offsets and constants share it."""
    order = schedule(flows, len(registers), core())
    numbers = allocate([flows[position] for position in order], len(registers))
    return order, {value: registers[number] for value, number in numbers.items()}
