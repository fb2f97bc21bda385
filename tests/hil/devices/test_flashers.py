"""The real OpenOCD reads our command lines. With no probe, it gets as far as looking for one."""

import shutil
import subprocess

import pytest

import boards
from dse.cli import main
from hil.devices.flashers import ELF_NAME, flasher_for
from hil.devices.slot import Slot
from tests.boards.chips import PARTS
from tests.tools import need

PROBE = "NO0SUCH0PROBE"
SLOT = Slot(name="left", board="any", probe=PROBE, port="/dev/left")
# Stand-ins for the commands that need a chip, so that OpenOCD's own `program` runs to its end.
NO_CHIP = "; ".join(
    f'proc {name} args {{echo "ran {name} $args"}}'
    for name in ("init", "reset", "flash", "verify_image", "poll", "mww")
)
PEMPTY_IS = "; proc read_memory args {{return {}}}"


@pytest.fixture
def folder(tmp_path):
    need(shutil.which("openocd"), "OpenOCD")
    (tmp_path / "a $b [c]").mkdir()
    return tmp_path / "a $b [c]"


def openocd(command, first=None):
    """`first` runs after the scripts, and before our own steps."""
    at = command.index("-c")
    command = [*command[:at], "-c", first, *command[at:]] if first else command
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    return done.returncode, done.stderr + done.stdout


@pytest.mark.parametrize("name", PARTS)
def test_openocd_takes_our_commands(folder, name):
    flasher = flasher_for(boards.load(name), SLOT)
    for command in (flasher.flash_command(folder), flasher.reset_command(folder)):
        status, output = openocd(command)
        assert status == 1
        assert "Error: open failed" in output or "libusb" in output, output
        assert not any(word in output for word in ("invalid command", "Listening", "Can't find"))

    status, output = openocd(flasher.flash_command(folder), NO_CHIP + PEMPTY_IS.format(0))
    assert status == 0, output
    assert [line[4:] for line in output.splitlines() if line.startswith("ran ")] == [
        "init ",
        "reset init",
        f"flash write_image erase {{{folder / ELF_NAME}}}",
        f"verify_image {{{folder / ELF_NAME}}}",
        *["mww 0x40022000 0"] * (name == "nucleo-g0b1re"),  # its flag for a blank chip
        "poll off",
        "reset run",
    ]
    assert f"adapter serial {PROBE}" in flasher.flash_command(folder)


def test_an_l4r5_that_was_blank_is_made_to_start_from_its_flash(folder):
    command = flasher_for(boards.load("nucleo-l4r5zi"), SLOT).flash_command(folder)
    output = openocd(command, NO_CHIP + PEMPTY_IS.format("0x20001"))[1]
    assert "ran mww 0x40022010 0x20000\nran poll off\nran reset run" in output


def test_openocd_connects_under_reset_only_when_asked(folder):
    flasher = flasher_for(boards.load("nucleo-h7a3zi"), SLOT)
    for under_reset in (False, True):
        shown = NO_CHIP + "; proc init args {echo [reset_config]}"
        status, output = openocd(flasher.flash_command(folder, under_reset), shown)
        assert (status, "connect_assert_srst" in output) == (0, under_reset)


def test_a_boards_own_script_reaches_a_host_without_its_folder(folder, tmp_path):
    mine = tmp_path / "mine"
    assert main(["boards", "new", str(mine), "--like", "nucleo-f446re"]) == 0
    (mine / "probe.cfg").write_text("source [find board/st_nucleo_f4.cfg]\necho {my script}\n")
    facts = (mine / "board.yaml").read_text().replace("board/st_nucleo_f4.cfg", "probe.cfg")
    (mine / "board.yaml").write_text(facts)
    board = boards.load(mine)
    shutil.rmtree(mine)
    status, output = openocd(flasher_for(board, SLOT).flash_command(folder), NO_CHIP)
    assert (status, "my script" in output) == (0, True)


def test_a_command_gets_its_placeholders_and_no_shell(tmp_path):
    command = ["tool", "--serial={probe}", "{bin}", "{address}", "$HOME; {name}", "{port}"]
    slot = Slot(**SLOT.model_dump(exclude_unset=True), flasher={"command": command})
    flasher = flasher_for(boards.load("nucleo-l4r5zi"), slot)
    assert flasher.flash_command(tmp_path)[1:] == [
        *(f"--serial={PROBE}", str(tmp_path / "firmware.bin"), "0x08000000"),
        *("$HOME; left", "/dev/left"),
    ]
    assert flasher.reset_command(tmp_path) is None
