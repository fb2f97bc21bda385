"""The kernels of the M0+ and the M3, under every schedule and compiler."""

import subprocess

import numpy as np
import pytest
from elftools.elf.elffile import ELFFile

import codegen
from codegen import asm
from codegen.kernels import PORTABLE
from dse.models.make import Network
from experiments.sizes.linking import CORES, Linker
from tests.codegen.graphs import random_config, random_network
from tests.codegen.harness import (
    CLANG_M4,
    GCC_M4,
    M0,
    CortexM0,
    CortexM4,
    Host,
    assert_exact,
    require,
)
from tests.codegen.state import models as stepping
from tests.codegen.state import test_frames
from tests.codegen.test_cores import many_kinds
from tests.codegen.test_kernels import every_family
from tests.codegen.test_schedules import seeds

PATCHES_AND_A_STREAM = {"n_patches": 2, "split_index": 3, "streams": [[3, 8]]}


def variants_in(plan):
    return {layer.variant for layer in plan.layers}


@pytest.mark.parametrize("seed", seeds(1, 12))
def test_random_schedules(seed):
    model = random_network(seed)
    config = random_config(seed, codegen.load(model), target=M0)
    del config["kernels"]
    assert_exact(model, config, CortexM0, chip=M0)


@pytest.mark.sweep(every=4)
@pytest.mark.parametrize("level", ["O0", "Os", "O2", "O3"])
@pytest.mark.parametrize("compiler", [GCC_M4, CLANG_M4], ids=["gcc", "clang"])
def test_every_compiler_and_level(compiler, level):
    require(compiler[0])
    options = {"compiler": compiler, "flags": [f"-{level}"], "chip": M0}
    plan, _ = assert_exact(every_family(), PATCHES_AND_A_STREAM, CortexM0, **options)
    assert {"taps", "1x8-quads"} <= variants_in(plan)


@pytest.mark.parametrize("runner", [Host, pytest.param(CortexM4, marks=pytest.mark.slow)])
def test_its_library_is_exact_on_other_cores(runner):
    assert_exact(every_family(), PATCHES_AND_A_STREAM, runner, chip=M0)


@pytest.mark.sweep(every=8)
@pytest.mark.parametrize("name", list(stepping.CASES)[::3])
def test_steps(name):
    case = stepping.case(name, 0)
    assert_exact(case.model, None, CortexM0, case.inputs, chip=M0)


def test_frames_go_through_rings():
    model = stepping.make(test_frames.separable, 0)
    plan, _ = assert_exact(model, {"input": {"delivery": "frames"}}, CortexM0, chip=M0)
    assert "taps" in variants_in(plan)


def test_sums_that_outgrow_24_bits_are_cut_into_segments():
    net = Network(0)
    x = net.input((2, 3001), zero_point=-128)
    layers = [{"weights": weights, "weight_scale": 1e-6} for weights in (127, -128)] + [{}]
    model = net.build(*(net.fully_connected(x, 5, **each) for each in layers))
    plan, _ = assert_exact(model, None, CortexM0, chip=M0)
    assert variants_in(plan) == {"1x8-quads-sums"}


def test_the_largest_sums_that_are_parted_in_one_go():
    net = Network(0)
    x = net.input((1, 3, 2, 86), zero_point=-128)
    signs = np.array([[-128, 127, -128, 127], [127, 127, 127, 127], [-128, -128, 127, -128]])
    outputs = [
        net.conv(
            x, 4, (3, 1), padding="valid", weights=w.reshape(4, 1, 1, 1) * 0.99, weight_scale=1e-5
        )
        for w in signs
    ]
    plan, _ = assert_exact(net.build(*outputs), {"prune": False}, CortexM0, chip=M0)
    assert variants_in(plan) <= {"1x8-quads", "1x8-quads-staged"}


def test_averages_and_maxima_with_no_division_and_no_lanes():
    net = Network(0)
    x = net.input((1, 19, 19, 8))
    pools = [net.average_pool(x, side, 1, padding="valid") for side in (3, (5, 2), 19)]
    model = net.build(*pools, net.max_pool(x, 3), net.max_pool(x, 4, padding="same"))
    words = dict.fromkeys(range(5), "words")
    assert_exact(model, {"kernels": words}, CortexM0, chip=M0)


def test_nothing_calls_the_compilers_library(tmp_path):
    net = Network(0)
    x = net.conv(net.input((1, 12, 12, 3)), 8, 3, activation="relu")
    x = net.average_pool(net.add(x, net.depthwise(x)), 3)
    model = net.build(net.softmax(net.fully_connected(net.mean(net.mul(x, x)), 5)))
    plan = codegen.plan(codegen.load(model), target=M0)
    assert PORTABLE not in {layer.variant for layer in plan.layers if layer.macs}
    assert not any(Linker(tmp_path).link(plan, CORES["m0+"]).routines.values())


@pytest.mark.parametrize("compiler", [GCC_M4, CLANG_M4], ids=["gcc", "clang"])
def test_a_routine_takes_the_bytes_that_it_says_and_leaves_r9_alone(compiler, tmp_path):
    require(compiler[0])
    plan = codegen.plan(codegen.load(many_kinds(0)), target=M0, slack=0)
    pieces = {piece for choice in plan.path for k in choice.kernels for piece in k.shared}
    routines = [piece.shape.routine for piece in pieces]
    text = [".thumb"]
    for number, routine in enumerate(routines):
        text += [f".section .text.{number}", *asm.lines(routine)]
    assert not [line for line in text if "r9" in line]
    (tmp_path / "all.s").write_text("\n".join(text) + "\n")
    command = [word for word in compiler if word != "-ffreestanding"]
    subprocess.run([*command, "-mcpu=cortex-m0", "-c", "all.s"], cwd=tmp_path, check=True)
    with (tmp_path / "all.o").open("rb") as file:
        sizes = {section.name: section.data_size for section in ELFFile(file).iter_sections()}
    assert [sizes[f".text.{n}"] for n in range(len(routines))] == [r.code_bytes for r in routines]
