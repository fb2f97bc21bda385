"""Stated flash and stack are bounds on what GCC links."""

import pytest

import codegen
from codegen.schedule.sizes.flash import compiled_bytes, routines_of
from codegen.schedule.sizes.measured import table
from codegen.schedule.sizes.stack import frame_bytes
from dse.models.make import Network
from experiments.sizes.linking import CORES, Linker
from tests.codegen import builds

RENEW = "Renew the table: python -m experiments.sizes FOLDER"


@pytest.fixture(scope="module")
def linker(tmp_path_factory):
    return Linker(tmp_path_factory.mktemp("objects"))


def assert_bounds(plan, linked):
    assert linked.stack_bytes <= plan.stack_bytes, RENEW
    assert linked.flash_bytes <= plan.flash_bytes, RENEW


@pytest.mark.sweep(every=2)
@pytest.mark.parametrize(
    "seed", [*range(10), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(10, 40))]
)
def test_seeded_builds_on_every_core(linker, seed):
    kind, model_seed, core, level = builds.checking(seed)
    plan = builds.seeded_plan(kind, model_seed, core, level)
    assert_bounds(plan, linker.link(plan, CORES[core]))


@pytest.mark.xfail(reason="The margins are still wider than this goal.", raises=AssertionError)
def test_stated_flash_is_within_3_percent_or_512_bytes(linker):
    for kind, seed, core, level in map(builds.checking, range(10)):
        plan = builds.seeded_plan(kind, seed, core, level)
        linked = linker.link(plan, CORES[core]).flash_bytes
        assert plan.flash_bytes - linked <= max(512, 0.03 * linked)


def test_the_stack_of_patches_with_shared_kernels_and_int4(linker):
    net, core = Network(1), CORES["m7fd"]
    x = net.conv(net.input((1, 16, 16, 8)), 24, activation="relu", weight_type="int4")
    graph = codegen.load(net.build(net.depthwise(x, 3, activation="relu", weight_type="int4")))
    kernels = {0: "2x4-shared-16k", 1: "planes-shared"}
    config = codegen.Config.from_dict({"n_patches": 2, "split_index": 2, "kernels": kernels})
    plan = codegen.plan(graph, config, target=core.target)
    assert_bounds(plan, linker.link(plan, core))


def test_a_kernel_that_was_never_measured_is_bounded(linker):
    plan = builds.seeded_plan("trained", 3, "m0+", "O2")
    linked = linker.link(plan, CORES["m0+"])
    for file in plan.files[1:]:
        new, name = file._replace(form="new"), f"model_{file.name}"
        stated = compiled_bytes([new], "O2", table()) + new.table_bytes + new.assembly_bytes
        assert stated >= sum(linked.sections[f"{name}.c"].values())
        assert routines_of(new, table()) >= set(linked.routines[f"{name}.c"])
    deepest = max(linked.depths.values())  # of the layers, with the shared code that they call
    assert frame_bytes("new", new.machine, "O2", True, table()) >= deepest


def test_the_stated_least_sram_can_be_had():
    graph = codegen.load(builds.trained_shapes(5))
    with pytest.raises(codegen.NoFitError) as refusal:
        codegen.plan(graph, max_sram=100)
    least = refusal.value.least_sram_bytes
    for limit in (least, least + 24, least + 200):
        assert codegen.plan(graph, max_sram=limit).sram_bytes <= limit


def test_a_huge_input_is_refused_before_any_schedule_is_weighed(monkeypatch):
    net = Network(0)
    graph = codegen.load(net.build(net.max_pool(net.input((1, 2400, 2400, 1)), 2)))
    monkeypatch.delattr(codegen.planning, "Planner")
    with pytest.raises(codegen.NoFitError, match="the input alone takes 5,760,000"):
        codegen.plan(graph, max_sram=256_000)


def test_a_build_warns_only_of_the_assembly_that_it_counts_on():
    graph = codegen.load(builds.long_stage(0))
    for core, needs_dsp in (("m0+", False), ("m3", False), ("m4", True)):
        schedule = codegen.generate(codegen.plan(graph, target=CORES[core].target))["model.c"]
        assert ('#warning "No DSP' in schedule) == needs_dsp


def test_a_stream_may_cross_the_255th_layer():
    def least_sram(layers_before):
        net = Network(0)
        x = net.input((1, 12, 12, 1))
        for _ in range(layers_before):
            x = net.max_pool(x, 2, 1, padding="same")
        graph = codegen.load(net.build(net.conv(net.conv(x, 64), 1)))
        return codegen.plan(graph, max_sram=4000, slack=0).sram_bytes

    assert least_sram(254) == least_sram(4)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "core"),
    [("mlperf-kws", "m0+"), ("mlperf-kws", "m4f"), ("mlperf-ic", "m33f"), ("mlperf-ad", "m3")],
)
def test_real_models_are_stated_within_3_percent(shared, linker, name, core, request):
    plan = codegen.plan(
        codegen.load(shared / f"models/int8/{name}.tflite"), target=CORES[core].target
    )
    linked = linker.link(plan, CORES[core])
    assert_bounds(plan, linked)
    if core == "m0+":
        reason = "The goal is missed on the M0+, where GCC's code varies most: 6% is spare."
        request.applymarker(pytest.mark.xfail(reason=reason, strict=True))
    assert plan.flash_bytes <= 1.03 * linked.flash_bytes
