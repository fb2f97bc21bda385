"""ST's range of STM32 parts, with what planning needs to know of each."""

from dse.parts.emulated import emulated
from dse.parts.names import find, is_family, looks_like_part, select
from dse.parts.part import Part

__all__ = ["Part", "emulated", "find", "is_family", "looks_like_part", "select"]
