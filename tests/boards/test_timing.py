"""From a board's timing to the compiler's Target."""

import re

import pytest

import boards
from boards.scaffold import copy_board
from dse_base.instruction_sets import InstructionSet
from dse_base.target import Pipeline, Target


def edited(tmp_path, like, *replacements):
    copy_board(boards.load(like), tmp_path / "mine")
    path = tmp_path / "mine/board.yaml"
    for pattern, new in replacements:
        text, count = re.subn(pattern, new, path.read_text())
        assert count
        path.write_text(text)
    return boards.load(path)


def misses(target):
    return target.code_miss_cycles, target.constant_miss_cycles, target.arena_miss_cycles


def test_the_default_target_is_the_default_boards():
    assert boards.load("nucleo-l4r5zi").target() == Target()
    assert boards.load("nucleo-l4r5zi").describe_timing() == (
        "5 flash wait states, prefetch on, the 1 KiB instruction cache on, the 256 B data cache on"
    )


@pytest.mark.parametrize(
    ("name", "megahertz", "region", "cycles", "coupled_bytes"),
    [
        ("nucleo-l4r5zi", 80, None, (3, 3, 0), 0),
        ("nucleo-l4r5zi", 16, None, (0, 0, 0), 0),
        ("nucleo-u575zi", 160, None, (5, 5, 0), 0),
        ("disco-f746ng", 216, None, (14, 12, 6), 64 << 10),
        ("disco-f746ng", 216, "dtcm", (14, 12, 0), 64 << 10),
        ("disco-f746ng", 108, "sram1", (10, 8, 6), 0),
        ("nucleo-h7a3zi", 280, None, (16, 12, 4), 0),
        ("nucleo-h7a3zi", 280, "dtcm", (16, 12, 0), 128 << 10),
        ("nucleo-h743zi", 400, None, (24, 16, 8), 0),  # Its bus runs at half the core's clock.
    ],
)
def test_misses_follow_the_clock_and_the_region(name, megahertz, region, cycles, coupled_bytes):
    target = boards.load(name).target(megahertz * 10**6, region)
    assert (misses(target), target.coupled_bytes) == (cycles, coupled_bytes)


def test_only_chips_with_evidence_are_not_rough():
    rough = {name for name in boards.names() if boards.load(name).rough}
    assert rough == {"nucleo-f446re", "nucleo-h743zi", "virtual-m4"}


@pytest.mark.parametrize("like", ["nucleo-l4r5zi", "nucleo-u575zi", "disco-f746ng"])
def test_a_file_with_no_timing_gets_its_cores(tmp_path, like):
    board = edited(tmp_path, like, (r"(?s)\ntiming:.*", ""))
    assert (board.target(), board.rough) == (boards.load(like).target(), False)


def test_a_single_bank_doubles_a_line(tmp_path):
    board = edited(tmp_path, "nucleo-l4r5zi", ("single_bank: false", "single_bank: true"))
    assert (board.target(), board.rough) == (Target(flash_line_bytes=16), False)


def test_another_cache_or_no_prefetch_is_rough_and_reaches_the_firmware(tmp_path):
    changes = ("prefetch: true", "prefetch: false"), ("data_cache: 256", "data_cache: 0")
    board = edited(tmp_path, "nucleo-l4r5zi", *changes)
    assert board.target() == Target(prefetch=False, data_cache_bytes=0)
    assert board.rough
    assert "#define FLASH_PREFETCH 0u" in board.facts_header(board.clock_hz)


def test_a_small_core_with_no_clock_tree(tmp_path):
    changes = ("cortex-m4\nfpu: .*", "cortex-m0plus"), ("120MHz", "64MHz")
    board = edited(tmp_path, "virtual-m4", *changes)
    target = board.target()
    assert (target.instruction_set, target.pipeline) == (InstructionSet.THUMB, Pipeline.M0)
    assert (board.wait_states(), target.code_cache_bytes, board.rough) == (2, 0, True)
