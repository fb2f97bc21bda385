"""A linked test firmware."""

import io
from dataclasses import dataclass, field

from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection


@dataclass(frozen=True)
class Image:
    elf: bytes = field(repr=False)
    build_id: int = 0
    library_flash_bytes: int = 0  # the exported library alone, without our firmware
    library_static_bytes: int = 0
    compiled_files: int = 0  # those that the cache did not have
    seconds: float = 0.0
    log: str = field(default="", repr=False)
    arena_is_outside: bool = False

    @property
    def uses_outside(self) -> bool:
        """Whether anything lies in one of the board's `external` memories."""
        return self.arena_is_outside or bool(self.outside_contents())

    def outside_contents(self) -> dict[int, bytes]:
        """What goes into external flash, by its address."""
        sections = ELFFile(io.BytesIO(self.elf)).iter_sections()
        return {
            s["sh_addr"]: s.data()
            for s in sections
            if s.name.startswith(".outside_") and s.data_size
        }

    def section(self, name: str) -> range:
        """The addresses that a section of boards/firmware/firmware.ld.j2 takes."""
        section = ELFFile(io.BytesIO(self.elf)).get_section_by_name(name)
        assert section is not None
        return range(section["sh_addr"], section["sh_addr"] + section["sh_size"])

    def flash_contents(self) -> bytes:
        """The bytes of the chip's own flash, from its origin on."""
        origin, outside = self.section(".firmware").start, self.outside_contents()
        contents = bytearray()
        for segment in ELFFile(io.BytesIO(self.elf)).iter_segments("PT_LOAD"):
            if segment["p_paddr"] not in outside and (data := segment.data()):
                contents = contents.ljust(segment["p_paddr"] - origin, b"\xff") + data
        return bytes(contents)

    def function_at(self, address: int) -> str | None:
        table = ELFFile(io.BytesIO(self.elf)).get_section_by_name(".symtab")
        for symbol in table.iter_symbols() if isinstance(table, SymbolTableSection) else ():
            offset = (address & ~1) - (symbol["st_value"] & ~1)
            if symbol["st_info"]["type"] == "STT_FUNC" and 0 <= offset < symbol["st_size"]:
                return str(symbol.name)
        return None
