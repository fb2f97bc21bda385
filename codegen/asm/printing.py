"""Writes instructions as text for the GNU assembler."""

from collections.abc import Iterator, Sequence
from itertools import count

from codegen.asm.encoding import has_short_form
from codegen.asm.instruction import Address, Instruction, Shifted, Source
from codegen.asm.routine import Loop, Node, Note, Routine, Skip
from dse_base.instruction_sets import Unit

_TAKE_BIT_PATTERNS = frozenset(("and", "bic", "eor", "movt", "movw", "orr"))
_OPPOSITES = {"eq": "ne", "ne": "eq", "lt": "ge", "ge": "lt"}


def lines(routine: Routine) -> list[str]:
    """Instructions, labels, and notes as C comments."""
    # For Armv6-M, GCC reads inline assembly in the older syntax.
    syntax = [".syntax unified"] * routine.instruction_set.facts.is_narrow
    return [*syntax, *_lines(routine.body, count(1))]


def inline(instructions: Sequence[Instruction]) -> str:
    """The template of an `asm` statement. The registers are named %0, %1 and so on."""
    return "\\n ".join(map(_text, instructions))


def _lines(nodes: Sequence[Node], labels: Iterator[int]) -> Iterator[str]:
    for node in nodes:
        if isinstance(node, Loop):
            yield f"{(top := next(labels))}:"
            yield from _lines(node.body, labels)
            yield from _branch(node, f"{top}b", labels)
        elif isinstance(node, Skip):
            yield from _branch(node, f"{(after := next(labels))}f", labels)
            yield from _lines(node.body, labels)
            yield f"{after}:"
        elif isinstance(node, Note):
            yield f"/* {node.text} */"
        else:
            assert isinstance(node, Instruction), "the routine was not assembled"
            yield _text(node, wide=not node.short and has_short_form(node))


def _branch(node: Loop | Skip, label: str, labels: Iterator[int]) -> Iterator[str]:
    if node.branch == "far":
        past = next(labels)
        yield from (f"b{_OPPOSITES[node.condition]}.n {past}f", f"b.n {label}", f"{past}:")
    else:
        yield f"b{node.condition}.{'w' if node.branch == 'wide' else 'n'} {label}"


def _text(instruction: Instruction, wide: bool = False) -> str:
    opcode, results, sources, address, condition, _ = instruction
    if instruction.unit is Unit.IF_THEN:
        return f"{opcode} {condition}"
    mnemonic = opcode + condition + ".w" * (wide and instruction.unit is not Unit.BRANCH)
    operands = [_operand(opcode, operand) for operand in (*results, *sources)]
    if instruction.unit in (Unit.LOAD_MANY, Unit.STORE_MANY):
        base = f"{address.base}!, " if address else ""
        return f"{mnemonic} {base}{{{', '.join(operands)}}}"
    return f"{mnemonic} {', '.join([*operands, *_address(address)])}"


def _operand(opcode: str, operand: Source) -> str:
    if isinstance(operand, int):
        return f"#{operand:#x}" if opcode in _TAKE_BIT_PATTERNS else f"#{operand}"
    if isinstance(operand, Shifted):
        return f"{operand.register}" + (f", {operand.kind} #{operand.bits}" if operand.bits else "")
    return f"{operand}"


def _address(address: Address | None) -> list[str]:
    if address is None:
        return []
    base, offset, step, index, _ = address
    if index:
        return [f"[{base}, {index}]"]
    if step:
        return [f"[{base}], #{step}" if step > 0 else f"[{base}, #{step}]!"]
    return [f"[{base}, #{offset}]" if offset else f"[{base}]"]
