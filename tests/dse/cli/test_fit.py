import json
import re
import shutil
from pathlib import Path

import pytest

import codegen
from dse import parts
from dse.fitting import builds as fitting
from dse.fitting.builds import Fitter, Room
from dse.models.make import Network
from tests.dse.convert.test_float_tflite import keras_like
from tests.dse.results.export.exports import run
from tests.tools import need


@pytest.fixture
def fit(command):
    """Layer by layer it takes over 20 KiB of SRAM, and streamed under 8."""
    net = Network(seed=1)
    x = net.conv(net.input((1, 32, 32, 3)), 24, 3, activation="relu")
    Path("m.tflite").write_bytes(net.build(net.conv(x, 4, 3, 4)))
    return lambda options, status=0: command(f"fit m.tflite {options}", status)


def test_each_row_is_what_its_command_builds(fit, command):
    rows = json.loads(fit("--family G03,L4R5 --reserve-flash 3k --json").out)
    sizes = [(row["part_flash_bytes"], row["part_sram_bytes"]) for row in rows]
    assert sizes == sorted(sizes)
    assert (rows[0]["part"], rows[0]["core"], rows[0]["rough"]) == (
        *("STM32G031x4", "cortex-m0plus", False),
    )
    assert (rows[-1]["part"], rows[-1]["clock_hz"], rows[-1]["rough"]) == (
        *("STM32L4R5xI", 120_000_000, False),
    )
    for row in (rows[0], rows[-1]):
        built = json.loads(command(row["command"].removeprefix("dse ") + " --json").out)
        for key in ("cycles", "latency_ms", "sram_bytes", "flash_bytes", "rough", "assumes"):
            assert built[key] == row[key]
        assert row["flash_bytes"] + row["spare_flash_bytes"] + 3072 == row["part_flash_bytes"]
    again = json.loads(command("compile m.tflite --config m_c -o m_c --json").out)
    assert (again["board"], again["cycles"]) == ("STM32L4R5xI", rows[-1]["cycles"])
    assert "`sram`, at 0x20000000" in Path("m_c/README.md").read_text()


def test_a_deadline_and_prices(fit):
    Path("p.csv").write_text("Part;Price\nSTM32G071RBT6;0,90\nSTM32L4R5ZIT6;1,20\nG031K8;0,50\n")
    printed = fit("--family G0,L4R5 --prices p.csv").out
    assert re.findall(r"^(STM\w+) +(\S+)", printed, re.MULTILINE)[:4] == [
        ("STM32G031x8", "0.5000"),
        ("STM32G071xB", "0.9000"),
        ("STM32L4R5xI", "1.20"),
        ("STM32G031x4", "-"),
    ]
    assert printed.count("\ndse compile m.tflite --board STM32") == 10
    assert "--all lists more" in printed

    refusal = fit("--family G03,L4R5 --max-latency 1us", 1).err
    assert "The nearest limit is latency: the fastest, STM32L4R5xG at 120 MHz" in refusal
    deadline = re.search(r"allow (--max-latency \S+)", refusal)[1]
    rows = json.loads(fit(f"--family G03,L4R5 {deadline} --json").out)
    assert [(row["part"], row["tight"]) for row in rows] == [
        ("STM32L4R5xG", True),
        ("STM32L4R5xI", True),
    ]


def test_a_period_is_a_deadline(fit):
    refusal = fit("--family L4R5 --max-latency 1s -u input.period=1ms", 1).err
    assert "No part runs it in 1 ms" in refusal
    longer = re.search(r"allow (-u input.period=\S+)\n", refusal)[1]
    rows = json.loads(fit(f"--family G03,L4R5 {longer} --json").out)
    assert [row["part"] for row in rows] == ["STM32L4R5xG", "STM32L4R5xI"]


@pytest.mark.parametrize("family", ["G031", "H723"])
def test_the_usual_reserve_holds_a_firmware_that_boots(fit, command, family):
    assert "2,048 bytes of flash and 1,024 of SRAM.\nThat is only" in fit(f"--family {family}").out
    row = json.loads(fit(f"--family {family} --json").out)[0]
    built = json.loads(command(row["command"].removeprefix("dse ") + " --json").out)
    assert built["flash_bytes"] == row["flash_bytes"]
    flash, sram = linked_sizes(Path("m_c"), row["core"])
    assert flash <= row["part_flash_bytes"] - row["spare_flash_bytes"]
    assert sram + built["stack_bytes"] <= row["part_sram_bytes"] - row["spare_sram_bytes"]


def linked_sizes(library, core):
    """With the C library's start-up, the longest vector table of any STM32, and a stack."""
    Path("main.c").write_text(
        """#include "model.h"
        void _start(void);
        void (*const vectors[16 + 164])(void) = {0, _start};
        static _Alignas(8) uint8_t arena[MODEL_ARENA_BYTES];
        char own_stack[512];
        int main(void) { for (;;) model_run(arena); }
        void _exit(int status) { for (;;) (void)status; }
        """
    )
    need(shutil.which("arm-none-eabi-gcc"), "arm-none-eabi-gcc: run `dse setup`")
    flags = [f"-mcpu={core}", "-mthumb", "-O2", "-ffunction-sections", "-fdata-sections"]
    flags += ["--specs=nano.specs", "-Wl,--gc-sections,-u,vectors,-u,own_stack", f"-I{library}"]
    run("arm-none-eabi-gcc", *flags, "main.c", *library.glob("model*.c"), cwd=".")
    text, data, bss = map(int, run("arm-none-eabi-size", "a.out", cwd=".").split()[6:9])
    return text + data, data + bss


@pytest.mark.parametrize(("memory", "reserve"), [("sram", "7k"), ("flash", "1M")])
def test_the_cure_for_too_little_memory_works(fit, memory, reserve):
    refusal = fit(f"--family G031 --reserve-{memory} {reserve}", 1).err
    assert f"short of {memory}" in refusal.lower()
    assert ("input.delivery=rows" in refusal) == (memory == "sram")
    allowed = re.search(rf"lower --reserve-{memory} to (\d+)", refusal)[1]
    assert "STM32G031x" in fit(f"--family G031 --reserve-{memory} {allowed}").out


def test_unknown_parts_and_clocks(command):
    for options, message in (
        ("--board STM32G474", "That line has STM32G474xB, STM32G474xC, STM32G474xE"),
        ("--board STM32G474RE --clock 200MHz", "runs at 170MHz at the most"),
        ("--board STM32G474RE -u arena_region=dtcm", "set arena_region to sram"),
    ):
        assert message in command(f"compile small.tflite -o lib {options}", 2).err


@pytest.mark.slow
def test_parts_share_plans_and_processes_agree(fit, monkeypatch):
    model = Path("m.tflite").read_bytes()
    rooms = [Room.of(part, None, 0, 0) for part in parts.select(["G0", "F2"])]
    plans, plan = [], codegen.plan
    monkeypatch.setattr(codegen, "plan", lambda *a, **k: plans.append(a) or plan(*a, **k))
    alone = Fitter(model, codegen.Config(), codegen.load(model)).fit_all(rooms)
    assert len(plans) < len(rooms) / 2
    monkeypatch.setattr(fitting, "_LAYERS_WORTH_PROCESSES", 0)
    assert Fitter(model, codegen.Config(), codegen.load(model)).fit_all(rooms) == alone


def test_a_float_model_needs_calibration_or_is_sent_to_convert(command, tmp_path):
    keras_like(tmp_path / "my net.tflite")
    assert "Give --calibration DATA" in command("fit 'my net.tflite'", 2).err
    line = "compress --data in.npy --max-flash 9k -o out.tflite 'my net.tflite'"
    (message,) = command(line, 2).err.splitlines()
    assert "dse convert 'my net.tflite' --calibration DATA -o 'my net-int8.tflite'" in message
