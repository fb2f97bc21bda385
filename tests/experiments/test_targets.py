"""Deterministic counts of the real models on the ruler."""

import subprocess
import sys
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

import boards
import codegen
from codegen.dtype import DType
from codegen.kernels import Work, variants_of
from codegen.kernels.registry import VARIANTS
from codegen.operators.convolution import Conv
from dse_base.target import Target
from experiments.benchmark.measure import compiled_for, sample_of
from experiments.benchmark.ruler import CHIPS, DEFAULT_BOARD, Ruler
from experiments.benchmark.seeded import GATED
from experiments.figures import load
from tests.codegen.harness import CortexM4, differences, random_inputs
from tests.experiments.gates import assert_no_worse

# Goals, not figures: they hold whatever is recorded.
MOST_CYCLES_AND_FLASH = {
    "mcunet-vww1": (19_700_000, 600_000),
    "mcunet-detection": (35_000_000, 320_000),
    "mcunetv2-large": (360_000_000, 2_340_000),
    "mlperf-vww": (7_800_000, 120_000),
    "mlperf-ic": (17_500_000, 148_000),
    "mlperf-kws": (4_500_000, 90_000),
    "mlperf-sww": (1_350_000, 110_000),
    "mlperf-ad": (460_000, 300_000),
    "micro-speech": (650_000, 50_000),
    "person-detect": (13_000_000, 340_000),
}
MOST_CHIP_CYCLES = [
    (name, board, millions * 1e6)
    for name, goals in {
        "mlperf-kws": (14.5, 3.5, 3.05, 2.1),
        "mlperf-ic": (48, 8.7, 7.4, 7.3),
        "mlperf-vww": (30, 5.9, 5.2, 3.7),
        "mlperf-ad": (1.0, 0.52, 0.39, 0.274),
        "mcunet-vww1": (None, 16.5, 14.3, 10.0),
    }.items()
    for board, millions in zip(list(CHIPS)[:4], goals, strict=True)
    if millions
]
MOST_SRAM_AND_CYCLES = [
    ("mcunet-vww1", "whole", 28_000, 24_600_000),
    ("mcunet-vww1", "rows", 22_000, 24_600_000),
    ("mcunet-detection", "whole", 92_000, 43_700_000),
    ("mlperf-vww", "whole", 33_000, 9_750_000),
    ("mlperf-ic", "whole", 22_000, 21_900_000),
    ("mlperf-kws", "whole", 9_000, 5_600_000),
]


def path_of(shared, name):
    return shared / "models" / "int8" / f"{name}.tflite"


def counted(shared, name, config=None, max_sram=None, max_flash=None, watch_data=False):
    """After a check of every tensor."""
    model = path_of(shared, name).read_bytes()
    graph = codegen.load(model)
    plan = codegen.plan(graph, codegen.Config.from_dict(config or {}), max_sram, max_flash)
    return checked_counts(shared, model, plan, watch_data=watch_data)


def checked_counts(shared, model, plan, **options):
    with TemporaryDirectory() as folder:
        inputs = random_inputs(codegen.load(model), 0)
        assert differences(model, plan, CortexM4(plan, Path(folder)), inputs) == []
    figures = Ruler(shared / "ruler-v2").count(plan, *sample_of(model), **options)
    if plan.target == Target():  # the share is of this chip's cache
        assert figures["icache_miss_share"] <= 0.10
    assert figures["ram_bytes"] <= plan.sram_bytes
    assert plan.cycles == pytest.approx(figures["chip_cycles"], rel=0.05)
    return figures


@pytest.mark.parametrize(
    ("name", "board"),
    [
        *((name, DEFAULT_BOARD) for name in ("micro-speech", "mlperf-sww", "mlperf-kws")),
        *(
            pytest.param(name, board, marks=pytest.mark.slow)
            for board in CHIPS
            for name in ("mlperf-ad", "mlperf-kws")
            if (name, board) != ("mlperf-kws", DEFAULT_BOARD)
        ),
    ],
)
def test_no_count_gets_two_percent_worse(shared, name, board):
    model = path_of(shared, name).read_bytes()
    counts = checked_counts(shared, model, compiled_for(model, board), board=board)
    now = [counts[key] for key in ("chip_cycles", "ram_bytes", "flash_bytes")]
    assert_no_worse(
        dict(zip(GATED, now, strict=True)),
        load()["chips"][f"{name} on {board}"],
        f"{path_of(shared, name)} --only chips --ruler {shared / 'ruler-v2'}",
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", MOST_CYCLES_AND_FLASH)
def test_speed_targets(shared, name):
    cycles, flash_bytes = MOST_CYCLES_AND_FLASH[name]
    figures = counted(shared, name, max_flash=flash_bytes)
    assert figures["m4_cycles"] <= cycles
    assert figures["flash_bytes"] <= flash_bytes


@pytest.mark.slow
@pytest.mark.parametrize(("name", "delivery", "limit", "cycles"), MOST_SRAM_AND_CYCLES)
def test_memory_targets(shared, name, delivery, limit, cycles):
    figures = counted(shared, name, {"input": {"delivery": delivery}}, limit)
    assert figures["ram_bytes"] <= limit
    assert figures["m4_cycles"] <= cycles


@pytest.mark.slow
def test_no_access_is_unaligned_and_flash_is_missed_less_than_by_tinyengine(shared):
    figures = counted(shared, "mcunet-vww1", watch_data=True)
    assert figures["unaligned_accesses"] == 0
    assert figures["flash_missed_bytes"] < 5_900_000


@pytest.mark.parametrize(("name", "board", "cycles"), MOST_CHIP_CYCLES)
def test_recorded_chip_cycles_meet_their_goals(name, board, cycles):
    assert load()["chips"][f"{name} on {board}"]["cycles"] <= cycles


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "limit", "cycles"),
    [("mcunet-vww1", 452 * 1024, 22_000_000), ("mlperf-kws", 35_000, 4_300_000)],
)
def test_little_flash_is_still_fast_and_its_figure_is_close(shared, name, limit, cycles):
    model = path_of(shared, name).read_bytes()
    plan = codegen.plan(codegen.load(model), max_flash=limit)
    figures = checked_counts(shared, model, plan)
    assert figures["chip_cycles"] <= cycles
    assert figures["flash_bytes"] <= plan.flash_bytes <= min(limit, 1.015 * figures["flash_bytes"])


@pytest.mark.slow
def test_keywords_on_one_of_the_cheapest_parts(shared):
    """An STM32G031x8, with 8 kB of its flash and 1 kB of its SRAM left."""
    model = path_of(shared, "mlperf-kws").read_bytes()
    plan = compiled_for(model, "STM32G031K8", max_sram="7k", max_flash="56k")
    assert checked_counts(shared, model, plan, board="nucleo-g0b1re")["chip_cycles"] <= 20e6


@pytest.mark.slow
def test_every_variant_of_a_convolution_wins_somewhere(shared):
    """It is the fastest of those that take no more scratch, or of those that take no more flash."""
    winners, sizes = set(), (lambda k: k.scratch_bytes, lambda k: k.cost.flash_bytes)
    for name, board in product(("mlperf-vww", "mlperf-ic", "mlperf-ad"), list(CHIPS)[:4]):
        target = boards.load(board).target()
        for layer in codegen.plan(codegen.load(path_of(shared, name)), slack=0).graph.layers:
            if type(layer.op) is not Conv:
                continue
            variants = variants_of(layer, target)
            made = {v: v(layer, Work.whole(layer), target) for v in variants.values()}
            for size, limit in ((size, size(kernel)) for size in sizes for kernel in made.values()):
                within = (variant for variant, kernel in made.items() if size(kernel) <= limit)
                winners.add(min(within, key=lambda variant: made[variant].cost.cycles))
    offered = {v for v in VARIANTS[Conv] if DType.INT8 in v.kernel.types[0].inputs[0]}
    # A column is a step's shape, which test_steps.py has.
    # Sums alone are for the layers that nothing else takes.
    assert {variant.name for variant in offered - winners} <= {"column", "1x8-quads-sums"}


@pytest.mark.slow
def test_the_benchmark_prints_our_figures_beside_a_peers(shared, tmp_path):
    picture = tmp_path / "fronts.png"
    command = [sys.executable, "-m", "experiments.benchmark", path_of(shared, "mlperf-kws")]
    lines = subprocess.check_output(
        [*command, "--only=fastest", "--only=fronts", "--fronts", picture], text=True
    ).splitlines()
    assert lines[0] == "Cycles are modelled by Renode, not measured."
    speed = next(line for line in lines if "CMSIS-NN" in line).split(" | ")
    assert float(speed[1].rstrip("M")) == pytest.approx(
        load()["chips"][f"mlperf-kws on {DEFAULT_BOARD}"]["cycles"] / 1e6, rel=0.03
    )
    assert speed[5] == "9.00M"
    assert picture.read_bytes().startswith(b"\x89PNG")
