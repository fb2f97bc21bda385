"""Where the figures take a library's memory to lie, for the linker script of its firmware."""

from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

import boards
from dse import parts
from dse.errors import InputError
from dse.results.export.library import Library
from dse_base.target import Pipeline


class Place(NamedTuple):
    name: str
    origin: int
    size: int


class Sections(NamedTuple):
    arena: Place | None
    """None where every SRAM is as fast as the next, or the chip's addresses are unknown."""
    weights: list[Place]
    """The external flashes that hold some."""

    @property
    def need_lines(self) -> bool:
        return bool(self.arena or self.weights)


def srams_of(hardware: boards.Board | parts.Part | None) -> dict[str, tuple[int, int]]:
    regions = hardware.regions if hardware else {}
    return {name: (region.origin, region.size) for name, region in regions.items()}


def arena_of(library: Library) -> Place | None:
    if not (srams := _srams(library)):
        return None
    name = library.config.arena_region or next(iter(srams))
    return Place(name, *srams[name]) if name in srams else None


def sections_of(library: Library) -> Sections:
    is_m7 = library.target and library.target.pipeline is Pipeline.M7
    matters = (is_m7 and len(_srams(library)) > 1) or any(m.writable for m in library.external)
    flashes = [Place(m.name, m.origin, m.size) for m in library.external if not m.writable]
    return Sections(arena_of(library) if matters else None, flashes)


def _srams(library: Library) -> Mapping[str, tuple[int, int]]:
    """The runs that releases stored hold no addresses, but the board's name may tell."""
    name = library.figures.board or ""
    if not library.srams and (name in boards.names() or parts.looks_like_part(name)):
        with suppress(InputError):
            return srams_of(boards.load(name) if name in boards.names() else parts.find(name))
    return library.srams
