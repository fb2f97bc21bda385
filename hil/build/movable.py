"""Builds C into code and constants that run in place from any address."""

import os
import tempfile
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

from boards.timing import Core, FpuName
from hil.build.toolchain import LINK_FLAGS, Toolchain, machine_flags
from hil.errors import BuildFault, HilError

# Hidden symbols are reached from the program counter, with no table of addresses.
_HIDING = "#pragma GCC visibility push(hidden)\n"
_FLAGS = ("-fpic", "-include", "hiding.inc", "-std=gnu11", "-w")
_SCRIPT = """\
SECTIONS {
    .movable %#x : { *(.text .text.*) *(.rodata .rodata.* .data.rel.ro*) *(.got .got.*) }
    .fixed 0x20000000 : { *(.data .data.* .bss .bss.* COMMON) }
    /DISCARD/ : { *(.ARM.exidx* .ARM.extab*) }
}
"""
# Code that holds no address is the same at both, which differ in every byte.
_ORIGINS = 0x0800_0000, 0x9155_AAE0


class Movable(NamedTuple):
    code: bytes
    offsets: dict[str, int]
    """Of each entry, with the Thumb bit."""


def build_movable(
    files: Mapping[str, str], entries: Sequence[str], core: Core, fpu: FpuName | None, level: str
) -> Movable:
    toolchain, flags = Toolchain.find(), (*machine_flags(core, fpu), f"-{level}")
    sources = sorted(file for file in files if file.endswith(".c"))
    with tempfile.TemporaryDirectory(prefix="dse-image-") as name:
        folder = Path(name)
        for file, text in {**files, "hiding.inc": _HIDING}.items():
            (folder / file).write_text(text, encoding="utf-8")

        def compiled(source: str) -> str:
            toolchain.run(folder, [*flags, *_FLAGS, "-c", source, "-o", f"{source}.o"])
            return f"{source}.o"

        def linked(origin: int) -> Movable:
            (folder / "movable.ld").write_text(_SCRIPT % origin)
            kept = [f"-Wl,--entry={entries[0]}", *(f"-Wl,-u,{entry}" for entry in entries)]
            toolchain.run(folder, [*flags, *LINK_FLAGS, *kept, "-Tmovable.ld", "-oelf", *objects])
            return _read(folder / "elf", entries, origin)

        try:
            with ThreadPoolExecutor(os.cpu_count()) as executor:
                objects = list(executor.map(compiled, sources))
            first, second = map(linked, _ORIGINS)
        except BuildFault as fault:
            raise HilError(f"The image {fault}") from None
    if first != second:
        raise HilError(
            "This build holds addresses, so it cannot run from any slot. On a core with no FPU, "
            "the compiler's routines for float do: leave float operators out of the model. For a "
            "trial that an earlier dse made, export it, and compile its config.yaml with --image."
        )
    return first


def _read(path: Path, entries: Sequence[str], origin: int) -> Movable:
    with path.open("rb") as file:
        elf = ELFFile(file)
        if (fixed := elf.get_section_by_name(".fixed")) and fixed["sh_size"]:
            raise HilError("This build has variables of its own, which an image cannot hold.")
        table, code = elf.get_section_by_name(".symtab"), elf.get_section_by_name(".movable")
        assert isinstance(table, SymbolTableSection)
        assert code
        addresses = {symbol.name: symbol["st_value"] for symbol in table.iter_symbols()}
        return Movable(code.data(), {entry: addresses[entry] - origin for entry in entries})
