"""Weights in SRAM and in external flash, and an arena in external RAM: from a plan to a link."""

import json
import re
import subprocess
from dataclasses import replace
from functools import cache
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile

import boards
import codegen
import dse
import hil
from boards.scaffold import copy_board
from dse.cli import main
from dse.limits import wanted_headroom
from dse.models.make import Network
from dse.study.candidates import _regions
from dse.study.experiment import load_experiment
from dse.verify import Check
from experiments.benchmark.ruler import Ruler
from hil.build.firmware import build
from hil.devices.silicon import SiliconDevice
from hil.devices.slot import Slot
from tests.dse.simulated import simulate, small_model

DISCO = "disco-f746ng"


@cache
def heavy_model(width=128):
    """Its convolution's weights are read for every pixel, and the others once."""
    net = Network(0)
    x = net.conv(net.input((1, 12, 12, 16)), 16, kernel=3, stride=2, activation="relu")
    x = net.reshape(x, (1, 576))
    for _ in range(3):
        x = net.fully_connected(x, width)
    return net.build(net.fully_connected(x, 4))


@pytest.fixture(autouse=True)
def no_picture(monkeypatch):
    monkeypatch.setattr("dse.results.export.lifecycle.draw_lifecycle", lambda *_: b"")
    monkeypatch.setattr("dse.results.report.draw_front", lambda *_: b"")


def compiled(folder, board=DISCO, model=None, max_flash=None, max_sram=None, **updates):
    limits = {"max_flash": max_flash, "max_sram": max_sram}
    return dse.compile(model or heavy_model(), folder, board=board, updates=updates, **limits)


def regions(result):
    return {x.index: x.weights_region for x in result.library.layout.layers if x.macs}


def test_timing_follows_from_the_bus():
    """Four lines at half the core's clock, and 8 ticks of command, 6 of address and 10 idle."""
    qspi, sdram = boards.load(DISCO).target().outside
    assert (qspi.byte_cycles, qspi.seek_cycles) == (4, 48)
    assert sdram.line_cycles(32) == 32 + 12
    assert boards.load(DISCO).target(108_000_000).outside[0].byte_cycles == 2


def test_the_planner_tells_the_dtcm_from_axi_sram(tmp_path):
    def cycles(region):
        return compiled(
            tmp_path, "nucleo-h743zi", small_model(), arena_region=region
        ).figures.cycles

    assert cycles("dtcm") < cycles("axi")


def test_weights_never_move_unasked_and_the_refusal_names_the_way_out(tmp_path):
    usual = compiled(tmp_path / "a")
    assert set(regions(usual).values()) == {"flash"}
    assert not usual.figures.rough
    with pytest.raises(dse.NoResultError, match=r"-u weights_region=auto.* qspi"):
        compiled(tmp_path / "b", max_flash="60k")


def test_what_is_read_once_goes_outside_and_the_rest_of_the_flash_is_used(tmp_path):
    result = compiled(tmp_path / "a", max_flash="60k", max_sram="8k", weights_region="auto")
    first, largest, *others = regions(result).values()
    assert (first, largest, set(others)) == ("flash", "qspi", {"flash"})
    assert result.figures.rough
    assert result.figures.flash_bytes <= 60 * 1024
    again = dse.compile(heavy_model(), tmp_path / "b", config=tmp_path / "a")
    assert again.library.sources == result.library.sources
    elsewhere = dse.compile(
        heavy_model(), tmp_path / "c", config=tmp_path / "a", board="nucleo-h7a3zi", max_flash="1M"
    )
    assert set(regions(elsewhere).values()) == {"flash"}


def test_kernels_do_not_inflate_weights_that_lie_outside(tmp_path):
    net = Network(0)
    model = net.build(net.conv(net.input((1, 4, 4, 64)), 64, kernel=3, activation="relu"))
    moved = compiled(tmp_path, model=model, weights_region="qspi").library.layout.moved_bytes
    assert moved["qspi"] < 1.05 * 9 * 64 * 64


def test_weights_in_sram_count_as_sram_and_auto_moves_what_fits(tmp_path):
    usual = compiled(tmp_path, "nucleo-l4r5zi").figures
    every = compiled(tmp_path, "nucleo-l4r5zi", weights_region="sram").figures
    some = compiled(tmp_path, "nucleo-l4r5zi", max_sram="48k", weights_region="auto").figures
    assert usual.sram_bytes < 16_384 < some.sram_bytes <= 48 * 1024 < 108_000 < every.sram_bytes
    assert every.cycles < some.cycles < usual.cycles
    with pytest.raises(dse.NoResultError, match="weights_region: auto"):
        compiled(tmp_path, "nucleo-l4r5zi", max_sram="48k", weights_region="sram")


@pytest.mark.parametrize(
    ("board", "setting", "words"),
    [
        (DISCO, "sdram", "no start-up code fills sdram"),
        (DISCO, "dtcm", "add -u arena_region=dtcm"),
        (DISCO, {99: "qspi"}, "operator 99, which has no weights"),
        ("nucleo-l4r5zi", "qspi", "Give flash, sram or auto"),
        ("STM32G031x8+16M", "qspi", "has no QUADSPI"),
        ("STM32H750VB+1G", "qspi", "such as 16M|48k"),
    ],
)
def test_a_place_that_cannot_be_is_refused(tmp_path, board, setting, words):
    with pytest.raises(dse.InputError, match=words):
        compiled(tmp_path, board, weights_region=setting)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("0xC0000000", "0x90000000", "overlaps"),
        ("0xC0000000", "0x30000000", "from 0x60000000"),
        ("  sdram: {", "  dtcm: {", "a name of its own"),
        ("size: 16M", "size: 8k", "bytes of qspi, which has 8,192"),
    ],
)
def test_a_board_files_external_memories_are_checked(tmp_path, old, new, words):
    copy_board(boards.load(DISCO), mine := tmp_path / "mine", with_platform=False)
    (mine / "board.yaml").write_text((mine / "board.yaml").read_text().replace(old, new))
    with pytest.raises((dse.InputError, dse.NoResultError), match=words):
        compiled(tmp_path / "lib", mine, weights_region="QSPI")


def test_an_sram_goes_by_its_boards_name_too(tmp_path):
    result = compiled(tmp_path, "nucleo-h743zi", arena_region="dtcm", weights_region="dtcm")
    assert set(regions(result).values()) == {"sram"}


def test_fit_names_external_flash_and_its_command_works(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "heavy.tflite").write_bytes(heavy_model(200))
    asked = ["fit", "heavy.tflite", "--family", "H750"]
    assert main(asked) == 1
    cure = re.search(r"--external-flash \w+", capsys.readouterr().err)[0]
    assert main([*asked, *cure.split(), "--json"]) == 0
    (row,) = json.loads(capsys.readouterr().out)
    assert (row["part"], row["rough"]) == ("STM32H750xB+16M", True)
    assert main([*row["command"].split()[1:], "--json"]) == 0
    built = json.loads(capsys.readouterr().out)
    assert built["weights_elsewhere"]["qspi"] == row["external_flash_bytes"]
    assert built["cycles"] == row["cycles"]


def test_a_search_tries_sram_where_it_pays_and_external_flash_where_it_must(tmp_path):
    def rows(name, model, updates):
        (path := tmp_path / f"{name}.tflite").write_bytes(model)
        return simulate(tmp_path / name, {"search.trials": 6} | updates, model=path).run.rows()

    fastest, *_, slowest = sorted(rows("a", heavy_model(), {}), key=lambda row: row["cycles"])
    assert "in sram" in fastest["weights_region"]
    assert not slowest["weights_region"]
    assert not any(row["weights_region"] for row in rows("b", small_model(), {}))
    small = rows("c", heavy_model(200), {"board": "STM32H750VB+16M"})
    assert any(row["state"] == "ok" for row in small)
    assert all(row["rough"] and "in qspi" in row["weights_region"] for row in small)
    listed = rows("d", heavy_model(), {"board": DISCO, "space.weights_region": ["flash", "qspi"]})
    assert all(row["rough"] == (row["weights_region"] == "qspi") for row in listed)


def test_a_real_board_that_maps_nothing_is_refused_before_it_is_flashed():
    board, model = boards.load(DISCO), small_model()
    experiment = load_experiment({"model": "m.tflite", "space": {"weights_region": "qspi"}})
    with pytest.raises(dse.InputError, match="board_map_memories"):
        _regions(experiment, board, "measured")
    assert _regions(
        experiment, replace(board, startup="void board_map_memories(void) {}"), "measured"
    )

    config = codegen.Config(weights_region="qspi", kernels="portable")
    plan = codegen.plan(codegen.load(model), config, target=board.target())
    target = hil.BuildTarget(board, hil.Toolchain.find())
    device = SiliconDevice(
        board, Slot(name="a", board=DISCO, probe="1", port="/dev/none"), 1, Path()
    )
    with pytest.raises(dse.InputError, match="Nothing was flashed"):
        device.load(build(target, Check(model).job(plan)), target)


SCRIPT = """
MEMORY {
    FLASH : ORIGIN = 0x08000000, LENGTH = 1M
    RAM : ORIGIN = 0x20000000, LENGTH = 320K
    %s
}
SECTIONS {
    .text : { *(.text*) *(.rodata*) } > FLASH
    .ARM.exidx : { *(.ARM.exidx*) } > FLASH
    INCLUDE model_sections.ld
    .data : { *(.data*) } > RAM AT > FLASH
    .bss : { __bss_start__ = .; *(.bss*) __bss_end__ = .; end = .; } > RAM
}
"""


def test_the_exports_lines_place_the_sample_code_or_fail_the_link(tmp_path):
    compiled(tmp_path, model=small_model(), weights_region="qspi", arena_region="sdram")
    lines = "\n".join(
        re.findall(r"DSE_\w+ : ORIGIN.*", (tmp_path / "model_sections.ld").read_text())
    )
    gcc = ["arm-none-eabi-gcc", "-mcpu=cortex-m7", "-DMODEL_EXAMPLE", "-DMODEL_PLAIN_C"]
    subprocess.run(
        [*gcc, "-c", "example/example.c", *tmp_path.glob("*.c")], cwd=tmp_path, check=True
    )

    def link(memories):
        (tmp_path / "own.ld").write_text(SCRIPT % memories)
        command = [*gcc, "--specs=nosys.specs", "-L.", "-Town.ld", *tmp_path.glob("*.o")]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)

    assert (done := link(lines)).returncode == 0, done.stderr
    with (tmp_path / "a.out").open("rb") as file:
        found = {s.name: s["sh_addr"] for s in ELFFile(file).iter_sections() if s["sh_size"]}
    assert (found[".model_in_qspi"], found[".model_arena"]) == (0x9000_0000, 0xC000_0000)
    for right, words in (("0x90000000", "external flash at"), ("0xC0000000", "RAM at")):
        failed = link(lines.replace(right, "0x70000000"))
        assert failed.returncode
        assert f"{words} {right}" in failed.stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    ("board", "updates"),
    [
        (DISCO, {"weights_region": "qspi"}),
        (DISCO, {"weights_region": {0: "sram", 2: "qspi"}}),
        (DISCO, {"weights_region": "qspi", "arena_region": "sdram"}),
        ("STM32L4R5ZI+16M", {"weights_region": "qspi"}),
        ("STM32U575ZI+16M", {"weights_region": "qspi"}),
        ("nucleo-g0b1re", {"weights_region": "sram"}),
    ],
)
def test_an_export_is_exact_in_renode_and_takes_what_was_predicted(
    tmp_path, capsys, board, updates
):
    (path := tmp_path / "heavy.tflite").write_bytes(heavy_model())
    said = compiled(tmp_path / "lib", board, **updates).figures
    assert main(["verify", str(path), "--config", str(tmp_path / "lib"), "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["self_test"], found["rough"]) == (True, said.rough)
    assert found["cycles"] == pytest.approx(
        said.cycles, rel=wanted_headroom("predicted", said.rough)
    )
    assert found["flash_bytes"] <= said.flash_bytes
    assert 0.7 * said.sram_bytes < found["sram_bytes"] <= said.sram_bytes


@pytest.mark.slow
def test_the_self_test_fails_where_the_weights_were_linked_elsewhere(tmp_path, capsys):
    (path := tmp_path / "small.tflite").write_bytes(small_model())
    compiled(tmp_path / "lib", model=small_model(), weights_region="qspi")
    header = tmp_path / "lib/model_kernels.h"
    header.write_text(header.read_text().replace('".model_in_qspi"', '".rodata.elsewhere"'))
    assert main(["verify", str(path), "--config", str(tmp_path / "lib"), "--json"]) == 1
    found = json.loads(capsys.readouterr().out)
    assert (found["exact"], found["self_test"]) == (True, False)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("board", "most"),
    [("nucleo-l4r5zi", 360e3), ("nucleo-u575zi", 310e3), ("nucleo-h7a3zi", 215e3)],
)
def test_mlperf_ad_from_sram(shared, figure, board, most):
    models, config = shared / "models", codegen.Config(weights_region="sram")
    graph = codegen.load(models / "int8/mlperf-ad.tflite")
    plan = codegen.plan(graph, config, target=boards.load(board).target())
    data = [(models / f"samples/mlperf-ad.{end}.bin").read_bytes() for end in ("in", "out")]
    counted = Ruler(shared / "ruler-v2").count(plan, *data, board=board)
    row = {"board": f"`{board}`", "cycles": counted["chip_cycles"], "SRAM": counted["ram_bytes"]}
    figure("from_sram", board, row)
    assert counted["chip_cycles"] <= most
    assert counted["ram_bytes"] <= plan.sram_bytes
