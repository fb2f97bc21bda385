"""A range of a chip's addresses."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from dse_base.validation import Section, Size

Address = Annotated[int, Field(ge=0, le=0xFFFF_FFFF)]
MIN_REGION_BYTES = 8 * 1024
# Arm's memory map gives these addresses to external memory: an STM32's FMC, QSPI and OctoSPI.
_EXTERNAL = range(0x6000_0000, 0xE000_0000)


class Region(Section):
    origin: Address
    size: Size

    @model_validator(mode="after")
    def _check_extent(self) -> Self:
        if self.origin % 1024 or self.size < MIN_REGION_BYTES or self.origin + self.size > 1 << 32:
            raise ValueError("give an origin that is a multiple of 1024, and a size of 8k or more.")
        return self

    @property
    def is_external(self) -> bool:
        return self.origin < _EXTERNAL.stop and self.origin + self.size > _EXTERNAL.start
