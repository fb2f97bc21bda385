"""From a job's C files to an image for a board."""

import hashlib
import re
import tempfile
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile

from boards import FIRMWARE_FOLDER
from dse_base.seeded_inputs import C_TWIN, SEEDS_PER_INPUT, SEEDS_PER_STEP, form_of
from dse_base.templates import package_templates
from hil.build.image import Image
from hil.build.object_cache import ObjectCache, object_key
from hil.build.toolchain import LINK_FLAGS, BuildTarget
from hil.errors import BuildFault
from hil.job import Job

# The firmware's files lie apart, so that a library may have any name.
_APART = "firmware"
_TEMPLATES = package_templates("boards", FIRMWARE_FOLDER.name)

# The firmware must stay in its own section and call no library, whatever the user's flags.
_FIRMWARE_FLAGS = (
    "-O2",
    "-std=gnu11",
    "-fno-lto",
    "-fno-stack-protector",
    "-fomit-frame-pointer",
    "-fno-tree-loop-distribute-patterns",
    "-w",
)


@dataclass(frozen=True)
class _Unit:
    source: str
    object: str
    flags: tuple[str, ...]
    key: str


def build(
    target: BuildTarget, job: Job, threads: int = 1, objects: ObjectCache | None = None
) -> Image:
    """Raises BuildFault if the code is at fault, and OSError if the host is."""
    started = time.monotonic()
    objects = objects or ObjectCache()
    firmware = _firmware_files(target, job)
    files = {**job.files, **firmware}
    library = _units(target, job.files, files, (f"-{job.opt_level}",))
    units = library + _units(target, firmware, files, _FIRMWARE_FLAGS)
    board = target.board
    outside_arena = job.arena_region if job.arena_region in board.facts.external else None
    memories = {
        "flash": board.facts.flash,
        "sram": board.region(None if outside_arena else job.arena_region),
        "outside": board.chip().outside,
        "outside_arena": outside_arena,
        "spare_bytes": board.spare_bytes,
    }
    identity = repr(([unit.key for unit in units], memories)).encode()
    build_id = int.from_bytes(hashlib.sha256(identity).digest()[:8])

    with tempfile.TemporaryDirectory(prefix="dse-build-") as name:
        folder = Path(name)
        (folder / _APART).mkdir()
        missing = [unit for unit in units if not objects.fetch(unit.key, folder / unit.object)]
        for file_name, text in files.items() if missing else ():
            (folder / file_name).write_text(text, encoding="utf-8")

        def compile_unit(unit: _Unit) -> str:
            output = _gcc(target, folder, [*unit.flags, "-c", unit.source, "-o", unit.object])
            objects.store(unit.key, folder / unit.object)
            return output

        with ThreadPoolExecutor(threads) as executor:
            log = "".join(executor.map(compile_unit, missing))
        objects.trim()

        link = [*target.flags, f"-{job.opt_level}", *LINK_FLAGS]
        (folder / "image.ld").write_text(_render("firmware.ld.j2", build_id=build_id, **memories))
        log += _gcc(target, folder, [*link, "-Timage.ld", "-oimage", *(u.object for u in units)])
        exported = [unit.object for unit in library if unit.source != f"{job.name}_traced.c"]
        flash_bytes, static_bytes = _weigh(target, folder, [*link, *exported], job.name)
        elf = (folder / "image").read_bytes()
    log += f"compiled {len(missing)} of {len(units)} files; the rest came from the cache\n"
    seconds = time.monotonic() - started
    return Image(
        elf, build_id, flash_bytes, static_bytes, len(missing), seconds, log, bool(outside_arena)
    )


def firmware_fingerprint() -> str:
    """Hosts build the same image only if they agree on this."""
    return hashlib.sha256(repr(sorted(_firmware_folder().items())).encode()).hexdigest()[:16]


@cache
def _firmware_folder() -> dict[str, str]:
    files = {path.name: path.read_text(encoding="utf-8") for path in FIRMWARE_FOLDER.glob("*.*")}
    return files | {"seeded_inputs.inc": C_TWIN}


def _render(template: str, **values: object) -> str:
    return _TEMPLATES.get_template(template).render(values)


def _firmware_files(target: BuildTarget, job: Job) -> dict[str, str]:
    files = {name: text for name, text in _firmware_folder().items() if not name.endswith(".j2")}
    files["board_facts.h"] = target.board.facts_header(target.clock_hz)
    files["job.h"] = _render(
        "job.h.j2",
        name=job.name,
        traced=job.traced,
        inputs=job.inputs,
        form_of=form_of,
        seeds_per_input=SEEDS_PER_INPUT,
        seeds_per_step=SEEDS_PER_STEP,
    )
    if target.board.startup:
        files["clock.c"] = target.board.startup
    return {f"{_APART}/{name}": text for name, text in files.items()}


def _units(
    target: BuildTarget,
    group: Mapping[str, str],
    files: Mapping[str, str],
    extra_flags: Sequence[str],
) -> list[_Unit]:
    flags = (*target.flags, *extra_flags)
    recipe = (target.toolchain.version, *flags)
    return [
        _Unit(name, f"{name}.o", flags, object_key(name, files, recipe))
        for name in sorted(group)
        if name.endswith((".c", ".S"))
    ]


def _gcc(target: BuildTarget, folder: Path, arguments: Sequence[str]) -> str:
    try:
        return target.toolchain.run(folder, arguments)
    except BuildFault as fault:
        overflow = re.search(r"region `(?:OUTSIDE_)?(\w+)' overflowed by (\d+) byte", fault.log)
        if overflow is None:
            raise
        raise BuildFault(
            f"with the test firmware it overflows the {overflow[1]} of {target.board.name} "
            f"by {int(overflow[2]):,} bytes",
            fault.log,
        ) from None


def _weigh(target: BuildTarget, folder: Path, link: Sequence[str], name: str) -> tuple[int, int]:
    """Flash and static SRAM of the exported library, with what it pulls in from libc."""
    (folder / "footprint.ld").write_text(_firmware_folder()["footprint.ld"])
    functions = ("input", "run", "run_rows", "reset", "step")
    roots = [f"-Wl,-u,{name}_{function}" for function in functions]
    _gcc(target, folder, [*link, *roots, f"-Wl,-e,{name}_output", "-Tfootprint.ld", "-olibrary"])
    with (folder / "library").open("rb") as file:
        sections = [s for s in ELFFile(file).iter_sections() if s["sh_flags"] & SH_FLAGS.SHF_ALLOC]
    return (
        sum(
            s["sh_size"] for s in sections if s["sh_type"] != "SHT_NOBITS" and s.name != ".outside"
        ),
        sum(s["sh_size"] for s in sections if s["sh_flags"] & SH_FLAGS.SHF_WRITE),
    )
