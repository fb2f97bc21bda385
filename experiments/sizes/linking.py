"""Compiles and links a library alone, and remembers what it took."""

import hashlib
import json
import os
import re
import subprocess
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import codegen
from dse_base.instruction_sets import InstructionSet
from dse_base.target import Fpu, Pipeline, Target
from experiments.sizes.stack import Disassembly

_TOOLS = "arm-none-eabi-"
_SECTION = re.compile(r"^ *\d+ (\S+) +(\w+) .* 2\*\*(\d+) +CONTENTS, ALLOC", re.MULTILINE)
_CALLED = re.compile(r"R_ARM_THM_\w+ +(__\w+|mem\w+)")
_MEMBER = re.compile(r"^ (\.\S+)\s+0x\w+ +0x(\w+) \S+\.a\((\S+)\)$", re.MULTILINE)


class Core(NamedTuple):
    flags: tuple[str, ...]
    target: Target


def _core(cpu: str, instruction_set: InstructionSet, pipeline: Pipeline, fpu: str = "") -> Core:
    floats = ("-mfloat-abi=hard", f"-mfpu={fpu}") if fpu else ("-mfloat-abi=soft",)
    cache_bytes = {Pipeline.M4: 1024, Pipeline.M33: 8192, Pipeline.M7: 4096}.get(pipeline, 0)
    target = Target(
        instruction_set=instruction_set,
        pipeline=pipeline,
        fpu=Fpu.named(fpu),
        code_cache_bytes=cache_bytes,
    )
    return Core((f"-mcpu=cortex-{cpu}", "-mthumb", *floats), target)


CORES = {
    "m0": _core("m0", InstructionSet.THUMB, Pipeline.M0),
    "m0+": _core("m0plus", InstructionSet.THUMB, Pipeline.M0),
    "m3": _core("m3", InstructionSet.THUMB2, Pipeline.M3),
    "m4": _core("m4", InstructionSet.DSP, Pipeline.M4),
    "m4f": _core("m4", InstructionSet.DSP, Pipeline.M4, "fpv4-sp-d16"),
    "m33": _core("m33", InstructionSet.DSP, Pipeline.M33),
    "m33f": _core("m33", InstructionSet.DSP, Pipeline.M33, "fpv5-sp-d16"),
    "m7": _core("m7", InstructionSet.DSP, Pipeline.M7),
    "m7f": _core("m7", InstructionSet.DSP, Pipeline.M7, "fpv5-sp-d16"),
    "m7fd": _core("m7", InstructionSet.DSP, Pipeline.M7, "fpv5-d16"),
}


@dataclass(frozen=True)
class Linked:
    flash_bytes: int
    stack_bytes: int
    """The stack on the deepest path, whether or not any input takes it."""
    schedule_stack_bytes: int
    """What is in use when the schedule calls a layer."""
    depths: dict[str, int]
    """The stack of each layer's function, with its callees."""
    sections: dict[str, dict[str, int]]
    """The bytes of each file's sections, with the most padding that they can need."""
    routines: dict[str, list[str]]
    """What each file calls of libgcc and libc."""


class Linker:
    """Objects and results stay in `folder`, so a build is made only once."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)

    def link(self, plan: codegen.Plan, core: Core) -> Linked:
        files = codegen.generate(plan)
        flags = (*core.flags, f"-{plan.config.opt_level}", "-ffunction-sections", "-fdata-sections")
        objects = {
            name: self.folder / f"{_digest(flags, files['model_kernels.h'], _code(name, files))}.o"
            for name in files
            if name.endswith(".c")
        }

        def measure() -> dict[str, Any]:
            self._compile(files, objects, flags)
            roots = [f"model_{function}" for function in plan.interface.functions]
            return asdict(_linked(objects, flags, roots))

        return Linked(**self._kept([path.name for path in objects.values()], measure))

    def members(self, routine: str, core: Core) -> dict[str, int]:
        """Returns the bytes of each object that a routine pulls in, from the larger libc."""
        return self._kept((routine, core.flags), lambda: _members(routine, core))

    def _kept(self, key: object, measure: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        stored = self.folder / f"{_digest(key)}.json"
        if not stored.exists():
            written = stored.with_suffix(f".{os.getpid()}")
            written.write_text(json.dumps(measure()))
            written.replace(stored)
        return dict(json.loads(stored.read_text()))

    def _compile(
        self, files: Mapping[str, str], objects: Mapping[str, Path], flags: Sequence[str]
    ) -> None:
        if not (missing := [name for name, path in objects.items() if not path.exists()]):
            return
        with TemporaryDirectory(dir=self.folder) as folder:
            for name, text in files.items():
                Path(folder, name).write_text(text)
            _run("gcc", *flags, "-pipe", "-Werror", "-c", *missing, folder=folder)
            for name in missing:
                Path(folder, name).with_suffix(".o").replace(objects[name])


def _members(routine: str, core: Core) -> dict[str, int]:
    members: dict[str, int] = {}
    for specs in ((), ("--specs=nano.specs",))[: 1 + routine.startswith("mem")]:
        with TemporaryDirectory() as folder:
            options = f"-Wl,-e,{routine},-u,{routine},-Map=map"
            _run("gcc", *core.flags, *specs, "-nostartfiles", options, folder=folder)
            placed = Path(folder, "map").read_text().partition("Linker script and memory map")[2]
        sizes: dict[str, int] = {}
        for section, size, member in _MEMBER.findall(placed):
            if section.startswith((".text", ".rodata", ".data", ".ARM.ex")):
                name = re.sub(r"^lib\w*_a-|(-stub)?\.o$", "", member)
                sizes[name] = sizes.get(name, 0) + _padded(int(size, 16), 4)
        members |= {name: max(size, members.get(name, 0)) for name, size in sizes.items()}
    return members


@cache
def compiler_version() -> str:
    return _run("gcc", "-dumpversion").strip()


def _linked(objects: Mapping[str, Path], flags: Sequence[str], roots: Sequence[str]) -> Linked:
    paths = [str(path.absolute()) for path in objects.values()]
    with TemporaryDirectory() as folder:
        options = ",".join(["-Wl,--gc-sections", f"-e,{roots[0]}", *(f"-u,{r}" for r in roots)])
        _run("gcc", *flags, "-nostartfiles", options, *paths, folder=folder)
        image = _run("objdump", "-hwd", "--no-show-raw-insn", "a.out", folder=folder)
    listings = dict(
        zip(objects, _run("objdump", "-hwr", *paths).split("file format")[1:], strict=True)
    )
    code = Disassembly(image, roots)
    layers = [name for file in objects if (name := file.removesuffix(".c")) in code.functions]
    layers = [name for name in layers if not name.startswith("model_shared_")]
    return Linked(
        flash_bytes=sum(int(size, 16) for _, size, _ in _SECTION.findall(image)),
        stack_bytes=max(map(code.depth, roots)),
        schedule_stack_bytes=max(code.depth(root, leaving_out=layers) for root in roots),
        depths={name: code.depth(name) for name in layers},
        sections={
            file: {
                name: _padded(int(size, 16), 2 ** int(power))
                for name, size, power in _SECTION.findall(listing)
                if int(size, 16)
            }
            for file, listing in listings.items()
        },
        routines={file: sorted({*_CALLED.findall(listing)}) for file, listing in listings.items()},
    )


def _padded(nbytes: int, alignment: int) -> int:
    return nbytes + -nbytes % 4 + max(alignment - 4, 0)


def _code(name: str, files: Mapping[str, str]) -> str:
    """Of the header, only the numbers that the schedule reads can change an object."""
    sizes = re.findall(r"#define MODEL_(?:STATE|ROW)_BYTES .*", files["model.h"])
    return files[name] + "".join(sizes) * (name == "model.c")


def _digest(*values: object) -> str:
    return hashlib.sha256(repr((compiler_version(), values)).encode()).hexdigest()[:24]


def _run(tool: str, *arguments: str, folder: str | None = None) -> str:
    done = subprocess.run([_TOOLS + tool, *arguments], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{tool} failed:\n{done.stderr}")
    return done.stdout
