"""The slowest clock that meets a deadline."""

from collections.abc import Callable
from itertools import groupby

from dse.compiling.chip import Hardware, clocks_of
from dse.errors import InputError
from dse.limits import wanted_headroom
from dse_base.target import Target
from dse_base.units import parse_hertz

SLOWEST = "slowest"
Clock = int | str
"""A rate in hertz, or SLOWEST."""


def parse_clock(clock: int | str | None) -> Clock | None:
    if clock is None or str(clock).strip().lower() == SLOWEST:
        return clock and SLOWEST
    try:
        return parse_hertz(clock)
    except ValueError as error:
        raise InputError(f"--clock: {error} Or give {SLOWEST}.") from None


def slowest_clock(
    hardware: Hardware,
    region: str | None,
    deadline: float | None,
    cycles_on: Callable[[Target], float],
) -> int:
    """Returns the top clock if no slower one leaves the prediction's error as headroom."""
    if not deadline:
        raise InputError(
            f"--clock {SLOWEST} needs a deadline. Give --max-latency, or -u input.period=TIME."
        )
    allowed, needed = deadline / (1 + wanted_headroom("predicted", hardware.rough)), 0.0
    # A faster clock has more wait states, so it never needs fewer cycles than a slower one.
    for target, alike in groupby(clocks_of(hardware), lambda hz: hardware.target(hz, region)):
        if (clocks := list(alike))[-1] >= needed:
            needed = cycles_on(target) / allowed
            if fast_enough := [hertz for hertz in clocks if hertz >= needed]:
                return fast_enough[0]
    return hardware.clock_hz
