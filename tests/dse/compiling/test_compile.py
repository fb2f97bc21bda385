"""`dse.compile` and its chip: the board, the clock, deadlines and rebuilding."""

import json
import re

import pytest

import boards
import codegen
import dse
from boards.scaffold import copy_board
from dse.cli import main
from dse.compiling.planning import plan_model
from dse.compiling.tradeoffs import limit_costs, with_dead_filters
from dse.limits import Limits
from dse.models.make import Network
from dse.models.sources import load_model
from dse.tflite.writer import Writer, serialize
from tests.dse.simulated import small_model, write_model


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.setattr("dse.results.export.lifecycle.draw_lifecycle", lambda *_: b"")
    return write_model(tmp_path)


def planned(model, config=None, board=None, clock_hz=None, **limits):
    board = board and boards.load(board)
    return plan_model(load_model(model), config, {}, Limits(**limits), board, clock_hz)


def test_a_rebuild_keeps_its_board_clock_and_limits(model, tmp_path):
    options = {"board": "nucleo-f446re", "clock": "90MHz", "max_sram": "8k", "max_latency": "1s"}
    first = dse.compile(model, tmp_path / "a", **options)
    assert first.figures.latency_ms == pytest.approx(first.figures.cycles / 90_000)
    again = dse.compile(model, tmp_path / "b", config=tmp_path / "a")
    assert (again.figures, again.library.limits) == (first.figures, first.library.limits)
    assert again.library.sources == first.library.sources

    moved = planned(model, tmp_path / "a", "nucleo-l4r5zi")
    assert moved.chip.clock_hz == 120_000_000
    assert (moved.limits.sram, moved.limits.flash) == (8192, moved.chip.board.max_flash_bytes)


def test_a_rebuild_needs_no_folder_of_the_users_board(model, tmp_path):
    copy_board(boards.load("nucleo-h743zi"), tmp_path / "mine", with_platform=False)
    first = dse.compile(model, tmp_path / "a", board=tmp_path / "mine")
    assert dse.compile(model, tmp_path / "b", config=tmp_path / "a").figures == first.figures
    with pytest.raises(dse.InputError, match=r"made for mine.*--board"):
        planned(model, tmp_path / "a", clock_hz=80_000_000)


def test_with_no_board_it_is_the_defaults_timing_without_its_limits(model):
    bare, named = planned(model), planned(model, board="nucleo-l4r5zi")
    assert bare.plan.cycles == named.plan.cycles
    assert (bare.chip.name, bool(bare.limits)) == (None, False)


def test_a_deadline_alone_gives_the_smallest_build_with_headroom(model, tmp_path):
    fastest = planned(model).plan
    fastest_ms = fastest.cycles / 120_000
    relaxed = planned(model, latency=f"{2 * fastest_ms}ms").plan
    assert relaxed.sram_bytes < fastest.sram_bytes
    assert relaxed.cycles * 1.1 <= 2 * fastest.cycles
    with pytest.warns(dse.ModelledLatencyWarning, match="4% of headroom"):
        tight = dse.compile(model, tmp_path / "a", max_latency=f"{1.04 * fastest_ms}ms")
    assert tight.figures.cycles == fastest.cycles
    with pytest.raises(dse.NoResultError, match=f"fastest build takes {fastest_ms:.2f} ms"):
        planned(model, latency=f"{0.99 * fastest_ms}ms")


def test_a_limit_that_costs_over_a_fifth_is_named(model):
    free = planned(model).plan
    assert not limit_costs(planned(model, sram=free.sram_bytes, flash="1M"))
    least = codegen.front(codegen.load(model))[0]
    (cost,) = limit_costs(planned(model, sram=least.sram_bytes, flash="1M"))
    assert cost.limits == ("sram",)
    assert cost.slowdown == pytest.approx(least.cycles / free.cycles - 1, rel=0.02)


def half_dead():
    """The second block reads only 12 of its 24 channels."""
    editor = Writer.editing(small_model())
    weights = editor.graph.tensors[editor.graph.operators[6].inputs[1]]
    buffer = editor.model.buffers[weights.buffer]
    buffer.data = buffer.data.copy()
    buffer.data.reshape(8, 24)[:, 12:] = 0
    return serialize(editor.model)


def test_growth_after_retraining_is_foretold_and_can_fail_the_build(model, tmp_path):
    (pruned := tmp_path / "pruned.tflite").write_bytes(half_dead())
    first = dse.compile(pruned, lib := tmp_path / "lib")
    assert with_dead_filters(planned(model)) is None
    assert with_dead_filters(first.planned).flash_bytes == pytest.approx(
        planned(model, lib).plan.flash_bytes, rel=0.02
    )
    before = (lib / "config.yaml").read_text()
    with pytest.raises(dse.NoResultError, match=r"(?s)more than 1%.*predicted ms: .*\+\d"):
        dse.compile(model, lib, config=lib, max_growth="1%")
    assert (lib / "config.yaml").read_text() == before
    dse.compile(pruned, lib, config=lib, max_growth="0%")
    dse.compile(model, lib, config=lib, max_growth="100 %")


def test_a_period_is_a_deadline(model, tmp_path):
    fastest = planned(model).plan
    fastest_ms = fastest.cycles / 120_000

    def every(share, **options):
        updates = {"input.period": f"{share * fastest_ms}ms"}
        return dse.compile(model, tmp_path / "lib", updates=updates, **options)

    with pytest.raises(dse.NoResultError, match=r"Nothing keeps up.*is 160% of the CPU"):
        every(1 / 1.6, max_latency="1s")
    assert not (tmp_path / "lib").exists()
    with pytest.warns(dse.ModelledLatencyWarning, match="4% of headroom"):
        assert every(1.04, max_latency="1s").figures.cycles == fastest.cycles
    assert every(2).library.limits.latency is None, "a longer period must lift it in a rebuild"


def test_a_limit_that_the_board_overrides_is_named(model, tmp_path):
    built = dse.compile(model, tmp_path / "a", board="nucleo-f446re", max_flash="16M")
    assert built.library.limits.flash == boards.load("nucleo-f446re").max_flash_bytes
    (remark,) = built.remarks
    assert "flash limit of 16,384 KiB is lowered to 496 KiB" in remark
    with pytest.raises(
        dse.NoResultError, match=r"(?s)Nothing fits.*SRAM limit of 1,024 KiB is lower"
    ):
        dse.compile(model, tmp_path / "b", board="STM32L011x4", max_sram="1M")


def test_a_part_keeps_enough_to_boot_unless_a_limit_is_given(model, tmp_path):
    def limits(folder, **options):
        found = dse.compile(model, tmp_path / folder, **options).library.limits
        return found.sram, found.flash

    assert limits("a", board="STM32G474xB") == (127 * 1024, 126 * 1024)
    assert limits("b", board="STM32G474xB", max_flash="128k") == (127 * 1024, 128 * 1024)
    assert limits("c", config=tmp_path / "b")[1] == 128 * 1024
    assert limits("d", config=tmp_path / "a", board="STM32G474xE")[1] == 510 * 1024


@pytest.mark.parametrize(
    ("inside", "outside"),
    [("0x08000000", "0x90000000"), ("0x20000000, size: 320k", "0xC0000000, size: 8M")],
)
def test_memory_outside_the_chip_has_sizes_and_no_time(model, tmp_path, capsys, inside, outside):
    copy_board(boards.load("disco-f746ng"), mine := tmp_path / "mine", with_platform=False)
    facts = mine / "board.yaml"
    facts.write_text(facts.read_text().replace(inside, outside))
    for options in (["--board", mine], ["--config", tmp_path / "lib"]):
        line = [str(word) for word in ("compile", model, "-o", tmp_path / "lib", *options)]
        assert main([*line, "--json"]) == 0
        built = json.loads(capsys.readouterr().out)
        assert (built["cycles"], built["latency_ms"], built["rough"]) == (None, None, True)
        assert outside[:10].lower() in built["untimed"]
        assert built["flash_bytes"] > 0
        assert main(line) == 0
        for text in (capsys.readouterr().out, (tmp_path / "lib/README.md").read_text()):
            assert "outside the chip" in text
            assert not re.search(r"\d (ms|cycles)", text)
        assert main([*line, "--max-latency", "1s"]) == 2
        assert "No deadline can be checked" in capsys.readouterr().err


def test_speed_takes_only_half_of_a_parts_flash_unless_it_is_asked_for(tmp_path):
    net = Network(0)
    wide = net.build(net.conv(net.input((1, 12, 12, 48)), 48, kernel=3, activation="relu"))
    usual = dse.compile(wide, tmp_path / "a", board="STM32G431xB")
    assert usual.figures.flash_bytes <= 64 * 1024
    more = re.search(r"--max-flash (\d+)", " ".join(usual.remarks))[1]
    fastest = dse.compile(wide, tmp_path / "b", board="STM32G431xB", max_flash=more).figures
    assert fastest.flash_bytes == int(more) > 64 * 1024
    assert fastest.cycles < usual.figures.cycles


def test_a_rebuild_for_another_core_takes_that_cores_kernels(model, tmp_path):
    dse.compile(model, tmp_path / "a", board="nucleo-l4r5zi")
    moved = dse.compile(model, tmp_path / "b", config=tmp_path / "a", board="nucleo-g0b1re")
    assert any("quads" in layer.variant for layer in moved.library.layout.layers)
