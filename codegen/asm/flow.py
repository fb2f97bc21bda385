"""What a pipeline sees of an instruction: the values that flow into it and out of it."""

from enum import IntEnum, auto
from functools import lru_cache
from typing import NamedTuple

from codegen.asm.instruction import Instruction, Memory, Operand, Shifted
from dse_base.instruction_sets import Unit

FLAGS = "flags"
_LANE_FLAGS = "lane flags"

_SET_FLAGS = frozenset(
    [
        "adcs",
        "adds",
        "ands",
        "asrs",
        "bics",
        "cmn",
        "cmp",
        "lsls",
        "lsrs",
        "movs",
        "muls",
        "negs",
        "subs",
        "tst",
    ]
)
_SET_LANE_FLAGS = frozenset(("sadd16", "ssub16", "ssub8", "uadd16", "uadd8", "usub16", "usub8"))
_USE_SHIFTER = frozenset(("bfi", "pkhbt", "rev16", "sbfx", "sxtab16", "ubfx", "uxtab16"))
_SATURATE = frozenset(("qadd", "qadd16", "qsub", "ssat", "ssat16", "usat", "usat16"))
_SLOW = _SET_LANE_FLAGS | _SATURATE | {"pkhbt", "pkhtb", "sxtab16", "uxtab16"}


class Role(IntEnum):
    """Where a register goes, which decides how early it is needed."""

    OPERAND = 0
    SHIFTER = 1
    ADDRESS = 2
    FACTOR = 3
    ACCUMULATOR = 4


class Kind(IntEnum):
    """What a Cortex-M7 tells apart within a unit."""

    OTHER = auto()
    SUM = auto()
    """An addition, a subtraction or a move."""
    SHIFT = auto()
    SATURATION = auto()


_KINDS = {
    **dict.fromkeys(
        ["add", "adds", "addw", "mov", "movt", "movw", "sub", "subs", "subw"], Kind.SUM
    ),
    **dict.fromkeys(("asr", "lsl", "lsr", "ror"), Kind.SHIFT),
    **dict.fromkeys(("ssat", "usat"), Kind.SATURATION),
}


class Flow(NamedTuple):
    unit: Unit
    reads: tuple[tuple[Operand, Role], ...]
    results: tuple[Operand, ...]
    moved_base: Operand | None
    shifts: bool
    """An ALU instruction whose second operand passes the shifter."""
    slow: bool
    """A DSP instruction whose result takes a stage more."""
    memory: Memory | None
    words: float
    """How much it loads or stores."""
    bank: tuple[Operand, int] | None
    """Its base, and whether its word is an even or an odd one from there."""
    kind: Kind


@lru_cache(maxsize=2**16)
def flow_of(instruction: Instruction) -> Flow:
    opcode, results, sources, address, condition, _ = instruction
    unit = instruction.unit
    shifts = unit is Unit.ALU and any(isinstance(s, Shifted) and s.bits for s in sources)
    registers = [s.register if isinstance(s, Shifted) else s for s in sources]
    reads = [(r, Role.OPERAND) for r in registers if not isinstance(r, int)]
    if unit is Unit.MULTIPLY:
        reads = [(r, Role.FACTOR if n < 2 else Role.ACCUMULATOR) for n, (r, _) in enumerate(reads)]
    elif opcode in ("pkhtb", "ssat", "usat"):
        reads = [(r, Role.SHIFTER) for r, _ in reads]
    elif shifts or opcode in _USE_SHIFTER:
        reads[-1] = reads[-1][0], Role.SHIFTER
    reads += [(register, Role.ADDRESS) for register in instruction.address_registers]
    kept_as = Role.ACCUMULATOR if unit is Unit.MULTIPLY else Role.OPERAND
    reads += [(register, kept_as) for register in instruction.kept]
    reads += [(FLAGS, Role.OPERAND)] * bool(condition or opcode in ("adc", "adcs"))
    reads += [(_LANE_FLAGS, Role.OPERAND)] * (opcode == "sel")
    results += (FLAGS,) * (opcode in _SET_FLAGS) + (_LANE_FLAGS,) * (opcode in _SET_LANE_FLAGS)
    return Flow(
        unit,
        tuple(reads),
        results,
        address.base if address and address.step else None,
        shifts,
        opcode in _SLOW,
        address.memory if address else None,
        instruction.access_bytes / 4,
        (address.base, address.offset & 4) if address and not address.index_register else None,
        _KINDS.get(opcode, Kind.OTHER),
    )
