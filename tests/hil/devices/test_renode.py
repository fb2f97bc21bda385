"""Each board's own image on its own Renode platform, and what only an emulator shows."""

import os
import re
import signal
import subprocess
from contextlib import closing
from dataclasses import replace
from functools import partial

import pytest

import boards
import hil
from boards.scaffold import copy_board
from dse.cli import main
from hil.build.firmware import build
from hil.devices.renode.device import RenodeDevice
from hil.errors import BoardFault
from hil.link.protocol import Link
from hil.link.session import Session
from tests.boards.chips import PARTS, REGISTERS
from tests.hil.toy_model import assert_exact, spin, target, toy_job


def core_hz(name, field):
    """From the registers, which `field` reads, as each chip's manual defines them."""
    if name.startswith("nucleo-h7"):
        vco = 64e6 / field("RCC_PLLCKSELR", "DIVM1", 6) * (1 + field("RCC_PLL1DIVR", "N1", 9))
        return vco / (1 + field("RCC_PLL1DIVR", "P1", 7))
    if name == "nucleo-u575zi":
        vco = 16e6 / (1 + field("RCC_PLL1CFGR", "M", 4)) * (1 + field("RCC_PLL1DIVR", "N", 9))
        return vco / (1 + field("RCC_PLL1DIVR", "R", 7))
    pll = partial(field, "RCC_PLLCFGR")
    if name == "nucleo-g0b1re":
        return 16e6 / (1 + pll("PLLM", 3)) * pll("PLLN", 7) / (1 + pll("PLLR", 3))
    if name == "nucleo-l4r5zi":
        return 16e6 / (1 + pll("PLLM", 4)) * pll("PLLN", 7) / (2 + 2 * pll("PLLR", 2))
    return 16e6 / pll("PLLM", 6) * pll("PLLN", 9) / (2 + 2 * pll("PLLP", 2))


# Loops whose cycles follow by hand from the rules in docs/measuring.md. r2 points into the SRAM,
# and r3 into flash that nothing has read. Each ends with a subtraction and a taken branch.
LOOPS = {
    "loads": "ldr.w r0, [r2]; ldr.w r1, [r2, #4];" * 4,
    "a chain of products": "mul r0, r0, r1;" * 8,
    "constants": "ldr.w r0, [r3]; add.w r3, #32;",
}
LOOP_CYCLES = {
    "nucleo-l4r5zi": [9 + 4, 8 + 4, 2 + 5 + 1 + 4],
    "nucleo-f446re": [9 + 4, 8 + 4, 2 + 5 + 1 + 4],
    "nucleo-u575zi": [8 + 3, 15 + 3, 1 + 5 + 1 + 1 + 3],
    "disco-f746ng": [4 + 1, 16, 12 + 2],
    "nucleo-h7a3zi": [4 + 1, 16, 12 + 2],
    "nucleo-h743zi": [4 + 1, 16, 16 + 2],
}


def cycles_of_loops(bench, loops):
    """Of one pass through each. A line of the flash or of a cache is at most 32 bytes."""

    def total(body):
        code = (
            "mov r2, %0; ldr r3, =0x08020000; ldr r4, =1000; b 1f; .ltorg; .balign 32;"
            f"1: {body} subs.w r4, #1; bne.w 1b"
        )
        clobbers = '"r0", "r1", "r2", "r3", "r4", "cc"'
        return bench.run(toy_job(f'asm volatile("{code}" :: "r"(input) : {clobbers});')).cycles

    plain = bench.run(toy_job()).cycles
    return [round((total(body) - plain) / 1000) for body in loops]


def word_at(machine, address):
    return int(machine.renode.command(f"sysbus ReadDoubleWord {address}").split()[-1], 16)


def machine_of(bench):
    return bench.take_board()._device.machine


@pytest.mark.parametrize(
    "name",
    [pytest.param(n, marks=pytest.mark.slow if n != "nucleo-l4r5zi" else ()) for n in PARTS],
)
def test_the_image_sets_its_clock_and_runs_from_each_sram(renode, name):
    def field(register, field_name, width):
        address, fields = REGISTERS[name][register]
        return word_at(machine_of(bench), address) >> fields[field_name][0] & (1 << width) - 1

    board = boards.load(name)
    bench = renode if board == renode.target.board else hil.Bench(target(name))
    try:
        for clock_hz in (board.clock_hz, 80_000_000 if board.clock_hz > 80e6 else 48_000_000):
            assert_exact(toy_job(), bench.run(toy_job(), target(name, clock_hz)))
            assert core_hz(name, field) == clock_hz
            assert (
                field("FLASH_ACR", "LATENCY", 4) == board.clock_settings(clock_hz).flash_wait_states
            )
        if board.facts.supply:
            supply = {"ldo": 0b010, "smps": 0b100}[board.facts.supply]
            assert word_at(machine_of(bench), REGISTERS[name]["PWR_CR3"][0]) == supply
        if name in LOOP_CYCLES:  # The M0+ has none of their instructions.
            assert cycles_of_loops(bench, LOOPS.values()) == LOOP_CYCLES[name]
        for region_name, region in board.regions.items():
            code = f"if ((uintptr_t)output - {region.origin}u >= {region.size}u) __builtin_trap();"
            job = toy_job(code, arena_region=region_name)
            assert_exact(job, measurement := bench.run(job))
            is_rough = name in ("nucleo-f446re", "nucleo-h743zi") or region_name == "sdram"
            assert measurement.rough == is_rough
        assert not [line for line in machine_of(bench).renode.warnings if "peripheral" in line]
    finally:
        if bench is not renode:
            bench.close()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("core", "body", "cycles"),
    [
        ("cortex-m3", "smlal r0, r1, r2, r2; mla r0, r1, r2, r0", 5 + 2 + 4),
        ("cortex-m0plus", "ldr r0, [%0]; ldr r1, [%0]; muls r0, r1", 2 + 2 + 1 + 3),
    ],
)
def test_a_small_core_has_rough_rules_of_its_own(emulator, tmp_path, core, body, cycles):
    def job(passes):
        loop = f".syntax unified; movs r2, #{passes}; .balign 8; 1: {body}; subs r2, #1; bne 1b"
        return toy_job(f'asm volatile("{loop}" :: "l"(input) : "r0", "r1", "r2", "cc");')

    copy_board(boards.load("virtual-m4"), tmp_path / "small")
    facts = tmp_path / "small/board.yaml"
    facts.write_text(re.sub(r"cortex-m4\nfpu: .*\n.*", f"{core}\nclock: 16MHz", facts.read_text()))
    with hil.Bench(target(tmp_path / "small")) as bench:
        short, longer = bench.run(job(10)), bench.run(job(110))
    assert_exact(job(10), short)
    assert (short.rough, longer.cycles - short.cycles) == (True, 100 * cycles)


@pytest.mark.slow
def test_a_chip_with_another_id_keeps_its_clock_and_its_supply(emulator):
    board = boards.load("nucleo-h7a3zi")
    other_id = board.facts.device_id.model_copy(update={"value": 0x450})
    mistaken = target(replace(board, facts=board.facts.model_copy(update={"device_id": other_id})))
    image = build(mistaken, toy_job())
    with closing(RenodeDevice(board)) as device:
        device.load(image, mistaken)
        with device.open_port() as port, pytest.raises(BoardFault, match="its chip has id 0x480"):
            Session(device, Link(port, image.build_id, 30, print), mistaken, image)
        for register, after_reset in (("PWR_CR3", 0x6), ("RCC_CR", 0x5)):
            assert word_at(device.machine, REGISTERS[board.name][register][0]) == after_reset


def test_an_h7_sets_its_supply_before_it_writes_to_ram(tmp_path):
    (tmp_path / "image").write_bytes(build(target("nucleo-h743zi"), toy_job()).elf)

    def listing(function):
        command = ["arm-none-eabi-objdump", f"--disassemble={function}", tmp_path / "image"]
        return subprocess.check_output(command, text=True).partition(f"<{function}>:")[2]

    assert "<board_start_supply>" in listing("reset_handler").split("\n")[1]
    supply = listing("board_start_supply")
    assert len(re.findall(r"\tstr", supply)) == 1  # to PWR_CR3
    assert not re.search(r"\b(push|sp|bl)\b", supply)


def test_a_stray_access_is_a_hard_fault_as_on_silicon(renode):
    measurement = renode.run(toy_job("*(volatile int *)0x30000000 = 1;"))
    assert re.match(r"hard fault \(write at 0x30000000.*in model_layer_1", measurement.error)


def test_a_count_past_32_bits_is_whole(renode):
    """Running that long would take minutes, so the model winds the counter on between ticks."""
    cycle_count, interrupt_control = (
        f"*(volatile uint32_t *){at}" for at in (0xE0001004, 0xE000ED04)
    )
    leap = f'{cycle_count} += 3u << 30; {interrupt_control} = 1 << 26; asm volatile("dsb; isb");'
    measurement = renode.run(toy_job(leap * 3, expected_cycles=1e10))
    assert measurement.cycles - 9 * 2**30 == pytest.approx(2800, abs=100)


@pytest.mark.slow
def test_a_killed_renode_is_started_again(renode):
    renode.run(toy_job())
    os.killpg(machine_of(renode).renode.pid, signal.SIGKILL)
    measurement = renode.run(toy_job(spin(1)))
    assert measurement.ok
    assert "restart: Renode has died" in measurement.log


@pytest.mark.slow
def test_a_pll_that_never_locks_is_reported_and_not_waited_for(emulator):
    board = boards.load("nucleo-f446re")
    broken = replace(board, platform=board.platform.replace("0x00:24>0x00:25 ", ""))
    with pytest.raises(hil.FarmExhausted, match="the PLL did not lock"):
        hil.run_job(target(broken), toy_job())


@pytest.mark.slow
def test_the_virtual_board_holds_what_no_chip_does(emulator):
    job = toy_job("static volatile char big[8 << 20]; big[sizeof big - 1] = 1;")
    assert_exact(job, measurement := hil.run_job(target("virtual-m4"), job))
    assert measurement.sram_bytes > 8 << 20


def test_a_board_for_silicon_alone_runs_on_a_farm_and_not_in_renode(shelf, write_farm, tmp_path):
    mine = tmp_path / "mine"
    assert main(["boards", "new", str(mine), "--like", "nucleo-l4r5zi", "--no-renode"]) == 0
    with pytest.raises(hil.HilError, match=r"mine has no platform\.repl"):
        hil.Pool(target(mine))
    farm = write_farm(shelf[0].farm_entry(board="mine"))
    assert_exact(toy_job(), hil.run_job(target(mine), toy_job(), farm))
