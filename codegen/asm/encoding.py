"""Chooses each instruction's encoding, so that a routine's size and alignment are known exactly."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import groupby

from codegen.asm.instruction import REGISTERS, Address, Instruction, Operand, Source
from dse_base.instruction_sets import Unit

_LOW = frozenset(REGISTERS[:8])
_NARROW_REACH = {"ldr": 124, "str": 124, "ldrh": 62, "strh": 62, "ldrb": 31, "strb": 31}
_ONLY_SHORT = Unit.IF_THEN, Unit.BRANCH
_NUMBERS: dict[Source, int] = {register: number for number, register in enumerate(REGISTERS)}


def encoded(instructions: Sequence[Instruction], aligned: bool) -> Iterator[Instruction]:
    """Makes each instruction as short as it can be.

    If `aligned`, short ones come in pairs, and so leave words whole.
    """
    for narrow, group in groupby(instructions, has_short_form):
        run = list(group)
        if not narrow:
            yield from run
            continue
        # IT and BX have no wide form.
        flexible = [place for place, each in enumerate(run) if each.unit not in _ONLY_SHORT]
        widened = flexible[-1] if aligned and len(run) % 2 and flexible else None
        yield from (each._replace(short=place != widened) for place, each in enumerate(run))


@lru_cache(maxsize=2**16)
def has_short_form(instruction: Instruction) -> bool:
    """Whether an assembler would take 16 bits for it, with the flags left as they are."""
    opcode, results, sources, address, condition, _ = instruction
    unit = instruction.unit
    if unit in (Unit.LOAD_MANY, Unit.STORE_MANY):
        listed = {*results, *sources} - ({"lr", "pc"} if address is None else set())
        return listed <= _LOW and (address is None or address.base in _LOW)
    if address is not None:
        return (results or sources)[0] in _LOW and _is_near(opcode, address)
    if unit in _ONLY_SHORT:
        return True
    first, last = sources[0], sources[-1]
    if not isinstance(last, int):
        plain = all(isinstance(source, str) for source in sources)
        in_low_registers = {*results, *sources} <= _LOW
        return plain and (
            opcode in ("mov", "cmp")
            or (opcode == "add" and results[0] in sources)
            or (opcode in ("adds", "subs", "cmn", "tst", "rev16") and in_low_registers)
        )
    if first == "sp" and opcode in ("add", "sub") and last % 4 == 0:
        return last <= 508 if results[0] == "sp" else results[0] in _LOW and last <= 1020
    if opcode in ("adds", "subs"):
        return {results[0], first} <= _LOW and last <= (255 if results[0] == first else 7)
    if opcode == "cmp" or (opcode == "mov" and condition):
        return (*results, first)[0] in _LOW and last <= 255
    return False


def _is_near(opcode: str, address: Address) -> bool:
    base, offset, step, index, _ = address
    if index:
        return {base, index} <= _LOW
    if base == "sp":
        return not step and opcode in ("ldr", "str") and offset <= 1020
    return not step and base in _LOW and offset <= _NARROW_REACH.get(opcode, -1)


def merged(instructions: Sequence[Instruction]) -> list[Instruction]:
    """Makes one LDM or STM of each run of words that steps through memory into rising registers."""
    result: list[Instruction] = []
    for each in instructions:
        if each.opcode not in ("ldr", "str") or each.address is None or each.address.step != 4:
            result.append(each)
            continue
        opcode, register = ("ldm" if each.results else "stm"), (each.results or each.sources)[0]
        last = result[-1] if result else None
        if last and _continues(last, opcode, each.address.base, register):
            results, sources = (*last.results, *each.results), (*last.sources, *each.sources)
            result[-1] = last._replace(opcode=opcode, results=results, sources=sources)
        else:
            result.append(each)
    return result


def _continues(last: Instruction, opcode: str, base: Operand, register: Source) -> bool:
    if last.opcode not in (opcode, f"{opcode[:2]}r") or last.address is None:
        return False
    listed = last.results or last.sources
    rises = _NUMBERS[listed[-1]] < _NUMBERS[register]
    return rises and (last.address.base, last.address.step) == (base, 4) and base not in listed
