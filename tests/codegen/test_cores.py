"""One description of a kernel, scheduled for each core: exact, and of the size that was said."""

import subprocess
from functools import cache
from itertools import pairwise

import numpy as np
import pytest
from elftools.elf.elffile import ELFFile

import codegen
from codegen import asm
from codegen.cost import core_of, routine_cycles
from codegen.kernels import PORTABLE
from dse.models.make import Network
from dse_base.target import Target
from tests.codegen.graphs import pick
from tests.codegen.harness import CLANG_M4, GCC_M4, CortexM4, differences, random_inputs, require
from tests.codegen.test_schedules import seeds

CORES = {
    "m4": Target(),
    "m33": Target(pipeline="m33", flash_line_bytes=16, code_cache_bytes=8192, data_cache_bytes=0),
    "m7": Target(pipeline="m7", flash_line_bytes=32, code_cache_bytes=4096, data_cache_bytes=4096),
}


def many_kinds(seed):
    rng, net = np.random.default_rng(seed), Network(seed)
    x = net.input((1, 5, 9, 3))
    for number in range(14):
        filters, activation = pick(rng, [6, 8, 20, 23, 48, 132]), pick(rng, ["none", "relu6"])
        weights = "int4" if number % 5 == 4 else "int8"
        kernel = 3 if x.shape[-1] < 10 else 1
        x = net.conv(x, filters, kernel, activation=activation, weight_type=weights)
        if number % 4 == 1:
            x = net.add(x, net.depthwise(x, pick(rng, [3, 5]), activation=activation))
    return net.build(net.fully_connected(net.mean(net.unary("TANH", net.mul(x, x))), 19))


def plan_for(graph, target):
    """Each layer takes the variant that has been used least."""
    uses, kernels = {}, {}
    for index, names in codegen.knobs(graph, target=target).kernels.items():
        name = min(names, key=lambda name: (name == PORTABLE, uses.get(name, 0)))
        kernels[index], uses[name] = name, uses.get(name, 0) + 1
    return codegen.plan(graph, codegen.Config(kernels=kernels), target=target, slack=0)


@cache
def first_plan(core):
    return plan_for(codegen.load(many_kinds(0)), CORES[core])


@pytest.mark.slow
@pytest.mark.parametrize("seed", seeds(1, 3))
@pytest.mark.parametrize("core", ["m33", "m7"])
def test_a_build_for_one_core_is_exact_on_another(core, seed, tmp_path):
    model = many_kinds(seed)
    graph = codegen.load(model)
    plan = plan_for(graph, CORES[core])
    assert differences(model, plan, CortexM4(plan, tmp_path), random_inputs(graph, seed)) == []


@pytest.mark.parametrize("compiler", [GCC_M4, CLANG_M4], ids=["gcc", "clang"])
@pytest.mark.parametrize("core", CORES)
def test_a_routine_takes_the_bytes_that_it_says(core, compiler, tmp_path):
    require(compiler[0])
    routines = []
    for choice in first_plan(core).path:
        for kernel in choice.kernels:
            for name in ("tile_routines", "routines"):
                routines += getattr(kernel, name, {}).values()
            routines += [calls.routine for calls in kernel.effort.calls]
    text = [".syntax unified", ".thumb"]
    for number, routine in enumerate(routines):
        text += [f".section .text.{number}", *asm.lines(routine)]
    (tmp_path / "all.s").write_text("\n".join(text) + "\n")
    command = [word for word in compiler if word != "-ffreestanding"]
    subprocess.run([*command, "-c", "all.s"], cwd=tmp_path, check=True)
    with (tmp_path / "all.o").open("rb") as file:
        sizes = {section.name: section.data_size for section in ELFFile(file).iter_sections()}
    assert [sizes[f".text.{n}"] for n in range(len(routines))] == [r.code_bytes for r in routines]


@pytest.mark.parametrize(("core", "most_cycles"), [("m4", 12), ("m33", 11.1), ("m7", 6.3)])
def test_each_core_gets_the_order_that_it_likes(core, most_cycles):
    """Five loads and six multiplies: the loads in runs, clear of their uses, or beside them."""
    block, sums, steps = asm.Block(), asm.REGISTERS[-6:], 20
    for step in range(steps):
        pixels = [block.load("ldr", "r0", 4 * step + 256 * pixel) for pixel in range(2)]
        for lane in range(3):
            weights = block.load("ldr", "r1", step=4)
            for total, values in zip(sums[2 * lane :], pixels, strict=False):
                block.op("smlad", values, weights, total, into=total)
    routine = asm.assemble_block(block, asm.REGISTERS[2:8], core_of(CORES[core]))
    assert routine_cycles(routine, CORES[core], {}) / steps <= most_cycles


@pytest.mark.parametrize("core", CORES)
def test_a_conditional_instruction_follows_its_it(core):
    block = asm.Block()
    for total in asm.REGISTERS[6:]:
        block.op("smlad", block.load("ldr", "r0", step=4), "r1", total, into=total)
        block.compare(total, 9)
        block.set_if("lt", total, 9)
    lines = asm.lines(asm.assemble_block(block, asm.REGISTERS[2:6], core_of(CORES[core])))
    governed = [after for before, after in pairwise(lines) if before == "it lt"]
    assert governed == [line for line in lines if line.startswith("movlt")]
    assert len(governed) == 8
