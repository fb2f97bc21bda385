"""The clock, flash and caches of each STM32 family: families.yaml, which explains its keys."""

from bisect import bisect_left
from functools import cache
from math import ceil
from pathlib import Path
from typing import Literal

from boards.timing import Timing
from dse_base.validation import Hertz, Section, Size, read_file


class Family(Section):
    lines: tuple[str, ...]
    clock: Hertz
    wait_states: tuple[int, ...]
    timing: Timing
    evidence: str | None = None
    joins_ccm: bool = False
    memories: dict[str, dict[Literal["flash", "sram"], Size]] = {}  # noqa: RUF012 (pydantic copies)
    sources: tuple[str, ...]
    assumed: str | None = None

    def bus_divider(self, clock_hz: int) -> int:
        return ceil(clock_hz / 1e6 / self.wait_states[-1])

    def wait_states_at(self, clock_hz: int) -> int:
        return bisect_left(self.wait_states, clock_hz / 1e6 / self.bus_divider(clock_hz))


class _File(Section):
    families: tuple[Family, ...]


@cache
def families() -> tuple[Family, ...]:
    return read_file(Path(__file__).with_suffix(".yaml"), _File).families


def family_of(line: str) -> Family | None:
    """Returns the family of a line such as `F446`.

    A later modm-devices may know families that the file does not.
    """
    return next((family for family in families() if line.startswith(family.lines)), None)
