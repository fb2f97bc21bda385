"""Where a layer's weights lie, and the chip as that layer then sees it."""

from functools import lru_cache
from typing import Any

from dse_base.target import Pipeline, Target

FLASH, SRAM = "flash", "sram"
"""The chip's own flash, and the arena's SRAM. Any other region is one of `Target.outside`."""
_WORD_BYTES = 4


class Moved(Target):
    """A kernel is written and priced for this, if its weights are not in the chip's flash."""

    region: str
    seek_cycles: int

    @property
    def caches_constants(self) -> bool:
        """The other cores' caches serve only the chip's flash."""
        return self.pipeline is Pipeline.M7


@lru_cache(maxsize=64)
def with_weights_in(target: Target, region: str) -> Target:
    if region == FLASH:
        return target
    miss_cycles, seek_cycles = target.arena_miss_cycles, 0
    if memory := target.outside_flash.get(region):
        read_bytes = target.flash_line_bytes if target.pipeline is Pipeline.M7 else _WORD_BYTES
        miss_cycles, seek_cycles = memory.line_cycles(read_bytes), memory.seek_cycles
    values: dict[str, Any] = dict(target) | {"constant_miss_cycles": miss_cycles}
    return Moved(**values, region=region, seek_cycles=seek_cycles)


def region_of(target: Target) -> str:
    return target.region if isinstance(target, Moved) else FLASH


def is_outside(region: str) -> bool:
    return region not in (FLASH, SRAM)
