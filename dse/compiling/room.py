"""How much of a chip's SRAM and flash a model may take."""

from dse.compiling.chip import Hardware
from dse.limits import Limits
from dse.parts import Part
from dse_base.units import format_limit

# The least firmware that boots and calls a model: a vector table, start-up code with newlib-nano's
# initialisation, a clock set-up and `main`; and their data, their stack and one exception's frame.
BOOT = Limits.from_options(max_sram=1024, max_flash=2048)
MEMORIES = {"sram": "SRAM", "flash": "flash"}


def whole_room(board: Hardware, region: str | None) -> Limits:
    """All that a model can be given. A board keeps some memory for the test firmware."""
    return Limits.model_construct(sram=board.max_sram_bytes(region), flash=board.max_flash_bytes)


def usual_room(board: Hardware, region: str | None) -> Limits:
    """What a model gets where no limit is given. A bare part keeps enough to boot."""
    whole = whole_room(board, region)
    if not isinstance(board, Part):
        return whole
    return Limits.model_construct(**{m: getattr(whole, m) - getattr(BOOT, m) for m in MEMORIES})


def limits_on(board: Hardware, region: str | None, given: Limits) -> Limits:
    whole = whole_room(board, region)
    return given.over(usual_room(board, region)).tightened(whole.sram, whole.flash)


def explain_limit(board: Hardware, region: str | None, given: Limits, memory: str) -> str | None:
    """Say why the limit on this memory is not the one that was given, if it is not."""
    name, wanted = MEMORIES[memory], getattr(given, memory)
    whole = getattr(whole_room(board, region), memory)
    if wanted and wanted > whole:
        return (
            f"The {name} limit of {format_limit(wanted)} is lowered to {format_limit(whole)}, "
            f"which is all that {board.name} has for a model."
        )
    if wanted:
        return None
    if kept := whole - getattr(usual_room(board, region), memory):
        return (
            f"That limit is the {format_limit(whole)} of {board.name}, less {format_limit(kept)} "
            f"for the least firmware that boots. --max-{memory} sets another."
        )
    return f"That limit is all that {board.name} has for a model."
