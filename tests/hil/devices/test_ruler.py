"""Renode's figures against the ruler's, which counts the same export with another emulator."""

import json
import subprocess
import sys

import pytest

import codegen
import hil
from dse.verify import Check
from tests.hil.toy_model import target

BUILDS = [
    ("micro-speech", {}),
    ("mlperf-ad", {"opt_level": "Os"}),
    ("mlperf-kws", {"opt_level": "O3"}),
    pytest.param("mlperf-kws", {"kernels": "portable"}, marks=pytest.mark.slow),
    pytest.param("mlperf-ic", {}, marks=pytest.mark.slow),
    pytest.param("mcunet-vww1", {}, marks=pytest.mark.slow),
    pytest.param("mcunet-vww1", {"n_patches": 2, "split_index": 5}, marks=pytest.mark.slow),
]
CHIPS = {
    "g0b1": "nucleo-g0b1re",
    "l4r5": "nucleo-l4r5zi",
    "u575": "nucleo-u575zi",
    "f746": "disco-f746ng",
    "h7a3": "nucleo-h7a3zi",
}
ON_EVERY_CHIP = {
    "mlperf-kws": ("mlperf-kws", {}),
    "mlperf-ad": ("mlperf-ad", {}),
    "micro-speech, plain C": ("micro-speech", {"kernels": "portable"}),
}


def count_with_ruler(ruler, folder, flags, sources, data, chip):
    folder.mkdir(exist_ok=True)
    for name, text in sources.items():
        (folder / name).write_text(text)
    (folder / "in.bin").write_bytes(data)
    link = ["-nostartfiles", "--specs=nano.specs", "--specs=nosys.specs", "-Wl,--gc-sections"]
    files = ["-T", ruler / "bench.ld", "-I.", ruler / "bench.c", *sorted(folder.glob("*.c"))]
    subprocess.run(["arm-none-eabi-gcc", *flags, *link, *files], cwd=folder, check=True)
    command = [sys.executable, ruler / "ruler.py", "a.out", "--input", "in.bin", "--chip", chip]
    return json.loads(subprocess.check_output(command, cwd=folder))


def count_both_ways(bench, shared, folder, name, knobs, chip):
    path = shared / f"models/int8/{name}.tflite"
    config, board = codegen.Config.from_dict(knobs), bench.target.board
    plan = codegen.plan(codegen.load(path), config, target=board.target())
    check = Check(path.read_bytes())
    job = check.job(plan)
    ours = bench.run(job)
    assert ours.ok, ours.log
    assert check.difference(plan, ours) is None
    flags = [*bench.target.flags, f"-{job.opt_level}"]
    (timed_input,) = job.stimuli[0].arrays(job.inputs)
    sources, data = codegen.generate(plan), timed_input.tobytes()
    return ours, count_with_ruler(shared / "ruler-v2", folder, flags, sources, data, chip)


@pytest.mark.slow
@pytest.mark.parametrize("chip", CHIPS)
def test_cycles_agree_with_the_ruler_on_each_chip(emulator, shared, tmp_path, figure, chip):
    row = {"board": f"`{CHIPS[chip]}`"}
    with hil.Bench(target(CHIPS[chip])) as bench:
        for column, (name, knobs) in ON_EVERY_CHIP.items():
            ours, ruler = count_both_ways(bench, shared, tmp_path / name, name, knobs, chip)
            assert ours.cycles == pytest.approx(ruler["chip_cycles"], rel=0.03)
            assert sum(ours.layer_cycles) == pytest.approx(ours.cycles, rel=0.03)
            row[column] = f"{ours.cycles / ruler['chip_cycles'] - 1:+.1%}"
    figure("modelled", chip, row)


@pytest.mark.sweep(every=3)
@pytest.mark.parametrize(("name", "knobs"), BUILDS, ids=str)
def test_cycles_and_sram_agree_with_the_ruler(renode, shared, tmp_path, name, knobs):
    ours, ruler = count_both_ways(renode, shared, tmp_path, name, knobs, "l4r5")
    print(f"cycles {ours.cycles / ruler['chip_cycles'] - 1:+.2%}", end=", ")
    print(f"SRAM {ours.sram_bytes - ruler['ram_bytes']:+} bytes")
    assert ours.cycles == pytest.approx(ruler["chip_cycles"], rel=0.03)
    assert ruler["ram_bytes"] <= ours.sram_bytes <= 1.02 * ruler["ram_bytes"]
    assert ours.instructions == pytest.approx(ruler["instructions"], abs=10)
    assert ours.flash_bytes == pytest.approx(ruler["flash_bytes"], abs=512)  # less its harness
