"""Builds a Plan's C and compares every tensor with the oracle, on the host or on an emulated M4."""

import shutil
import struct
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import unicorn
from elftools.elf.elffile import ELFFile
from unicorn import arm_const

import codegen
from dse.stepping import Feeding, Stepper
from dse_base.seeded_inputs import Seeded
from dse_base.target import Target
from tests.tools import need

HERE = Path(__file__).parent
WARNINGS = ["-std=c11", "-Wall", "-Wextra", "-Werror"]
HOST = ["gcc", "-O1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
GCC_M4 = ["arm-none-eabi-gcc", "-mcpu=cortex-m4", "-mthumb"]
CLANG_M4 = ["clang", "--target=thumbv7em-none-eabi", "-mcpu=cortex-m4", "-ffreestanding"]
SOFT, HARD = ["-mfloat-abi=soft"], ["-mfloat-abi=hard", "-mfpu=fpv4-sp-d16"]
FLASH, RAM, REGION = 0x0800_0000, 0x2000_0000, 16 << 20
M4 = Target()
M0 = Target(
    instruction_set="thumb", pipeline="m0", fpu="none",
    code_miss_cycles=2, constant_miss_cycles=2, code_cache_bytes=0, data_cache_bytes=0,
)  # fmt: skip
GUARD, STACK_TOP = 4096, RAM + REGION


def require(program):
    need(shutil.which(program), f"{program} on PATH")


def random_inputs(graph, seed):
    rng = np.random.default_rng(seed)
    return [rng.integers(*t.limits, t.shape, endpoint=True).astype(t.dtype) for t in graph.inputs]


def varied_steps(plan, count=None):
    """Busy, calm and extreme ones, since a score hardly moves on steady noise."""
    specs = [tensor.source_spec for tensor in plan.inputs]
    steps = range(count or min(plan.interface.test_steps, 255))
    return [Seeded(step * 7, extremes=step % 9 == 8).arrays(specs) for step in steps]


def write_sources(plan, folder, edit=None):
    files = codegen.generate(plan) | codegen.generate_traced(plan)
    for name, text in (edit(files) if edit else files).items():
        (folder / name).write_text(text)
    return [*sorted(map(str, folder.glob("*.c"))), str(HERE / "harness.c")]


def run(command):
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr


class Host:
    """Under AddressSanitizer, with an arena of exactly the stated size."""

    def __init__(self, plan, folder, edit=None):
        require("gcc")
        self.program = folder / "program"
        sources = write_sources(plan, folder, edit)
        run([*HOST, *WARNINGS, "-DHOST", f"-I{folder}", *sources, "-o", self.program])

    def __call__(self, data):
        result = subprocess.run([self.program], input=data, capture_output=True, check=False)
        assert result.returncode == 0, result.stderr.decode()
        return result.stdout


class CortexM4:
    """With guard bytes around the arena. Notes the deepest stack of the plain build."""

    def __init__(self, plan, folder, edit=None, compiler=GCC_M4, flags=("-O2", *HARD)):
        self.plan, self.stack_bytes = plan, 0
        sources, elf = write_sources(plan, folder, edit), folder / "program.elf"
        build = [*compiler, *flags, *WARNINGS, f"-I{folder}", "-c", *sources]
        result = subprocess.run(build, capture_output=True, text=True, check=False, cwd=folder)
        assert result.returncode == 0, result.stderr
        abi = [flag for flag in flags if flag.startswith("-m")]
        link = ["-nostartfiles", f"-Wl,-Ttext={FLASH:#x},-Tbss={RAM:#x},-e,run_plain"]
        run([*GCC_M4, *abi, *link, *folder.glob("*.o"), "-o", elf])
        self.cpu = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB)
        self.cpu.ctl_set_cpu_model(arm_const.UC_CPU_ARM_CORTEX_M4)
        self.cpu.mem_map(FLASH, REGION, unicorn.UC_PROT_READ | unicorn.UC_PROT_EXEC)
        self.cpu.mem_map(RAM, REGION)
        with elf.open("rb") as file:
            image = ELFFile(file)
            for section in image.iter_sections():
                if section["sh_flags"] & 2 and section["sh_type"] == "SHT_PROGBITS":
                    self.cpu.mem_write(section["sh_addr"], section.data())
            symbols = image.get_section_by_name(".symtab").iter_symbols()
            self.symbols = {symbol.name: symbol["st_value"] for symbol in symbols}

    def call(self, name, *arguments):
        done = FLASH + REGION - 4
        for number, value in enumerate(arguments):
            self.cpu.reg_write(arm_const.UC_ARM_REG_R0 + number, value)
        self.cpu.reg_write(arm_const.UC_ARM_REG_SP, STACK_TOP)
        self.cpu.reg_write(arm_const.UC_ARM_REG_LR, done | 1)
        self.cpu.emu_start(self.symbols[name] | 1, done, timeout=120_000_000)
        assert self.cpu.reg_read(arm_const.UC_ARM_REG_PC) == done
        return self.cpu.reg_read(arm_const.UC_ARM_REG_R0)

    def __call__(self, data):
        source, results, arena = (RAM + (megabytes << 20) for megabytes in (1, 4, 8))
        guard, size = b"\xc3" * GUARD, self.plan.arena_bytes
        self.cpu.mem_write(source, data)
        self.cpu.mem_write(arena - GUARD, guard + b"\x5b" * size + guard)
        self.call("fill_inputs", arena, source)
        self.cpu.mem_write(STACK_TOP - GUARD, guard)
        assert self.call("run_plain", arena, source) == 0
        used = len(self.cpu.mem_read(STACK_TOP - GUARD, GUARD).lstrip(guard[:1]))
        self.stack_bytes = max(self.stack_bytes, used)
        length = self.call("report", arena, source, results)
        assert self.cpu.mem_read(arena - GUARD, GUARD) == guard
        assert self.cpu.mem_read(arena + size, GUARD) == guard
        return bytes(self.cpu.mem_read(results, length))


class CortexM0(CortexM4):
    """The assembler holds the code to Armv6-M. The ruler and Renode check its alignment."""

    def __init__(self, plan, folder, edit=None, compiler=GCC_M4, flags=("-O2",)):
        triple = ["--target=thumbv6m-none-eabi"] * (compiler is CLANG_M4)
        super().__init__(plan, folder, edit, [*compiler, *triple], ["-mcpu=cortex-m0plus", *flags])


def differences(model, plan, program, inputs):
    """The names of the tensors that differ from the oracle's, in execution order.

    For a library with state, `inputs` is a list with those of each step.
    """
    steps = inputs if plan.state_bytes else [inputs]
    expected = list(map(Stepper(model, Feeding.of(plan)), steps))
    stored = [
        x.view(np.uint8) ^ 128 if t.shifted else x
        for step in steps
        for t, x in zip(plan.inputs, step, strict=True)
    ]
    count = bytes([len(steps)] if plan.state_bytes else [])
    reply = program(count + b"".join(x.tobytes() for x in stored))
    sums = struct.unpack_from(f"<{len(plan.checked)}I", reply)
    wrong = [
        f"{checked.layer}: {checked.name}"
        for checked, found in zip(plan.checked, sums, strict=True)
        if found != sum(checked.checksum(step[checked.tensor]) for step in expected) % 2**32
    ]
    outputs = b"".join(output.tobytes() for step in expected for output in step.outputs)
    return wrong + ["outputs"] * (reply[4 * len(sums) :] != outputs)


def chip_for(variant):
    """Returns a Target that is offered the variant, and what runs its code."""
    return (
        (M4, CortexM4) if M4.instruction_set in variant.kernel.instruction_sets else (M0, CortexM0)
    )


def assert_exact(model, config=None, target=Host, inputs=None, max_sram=None, chip=M4, **options):
    """`inputs` is a list of input sets; by default one of seeded noise and both extremes."""
    graph = codegen.load(model)
    plan = codegen.plan(
        graph, codegen.Config.from_dict(config or {}), max_sram=max_sram, target=chip
    )
    if inputs is None and plan.state_bytes:
        inputs = [varied_steps(plan)]
    elif inputs is None:
        extremes = [[np.full(t.shape, t.limits[i], t.dtype) for t in graph.inputs] for i in (0, 1)]
        inputs = [random_inputs(graph, 0), *extremes]
    with tempfile.TemporaryDirectory() as folder:
        program = target(plan, Path(folder), **options)
        for sample in inputs:
            assert differences(model, plan, program, sample) == [], plan.config
    return plan, program
