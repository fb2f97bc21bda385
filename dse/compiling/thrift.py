"""Where no flash limit is given, speed may take only half of the chip's flash."""

from collections.abc import Callable

import codegen
from dse.compiling.chip import Chip, Hardware
from dse.parts import Part


def usual_flash_bytes(hardware: Hardware) -> int:
    whole = hardware.flash_bytes if isinstance(hardware, Part) else hardware.facts.flash.size
    return whole // 2


def thrifty(
    fastest: codegen.Plan, hardware: Hardware, plan_within: Callable[[int], codegen.Plan]
) -> tuple[codegen.Plan, int]:
    """Returns the plan and its limit. A model that needs more than half gets half of the rest."""
    half = usual_flash_bytes(hardware)
    if fastest.flash_bytes <= half:
        return fastest, half
    try:
        return plan_within(half), half
    except codegen.NoFitError as error:
        limit = half + round(error.least_flash_bytes or 0) // 2
    return fastest if fastest.flash_bytes <= limit else plan_within(limit), limit


def what_more_buys(plan: codegen.Plan, fastest: codegen.Plan, chip: Chip) -> str:
    gain = 1 - fastest.cycles / plan.cycles
    time = "" if chip.untimed else f", {chip.latency_ms(fastest.cycles):,.2f} ms,"
    return (
        f"This build leaves flash to your firmware. With --max-flash {fastest.flash_bytes} it "
        f"would take {gain:.1%} less time{time} and {fastest.flash_bytes - plan.flash_bytes:,} "
        "bytes more."
    )
