"""`dse boards`, and board folders that users write."""

import random
import re

import pytest

import boards
from dse.cli import main
from tests.boards.mutations import mutated


@pytest.fixture
def mine(tmp_path):
    assert main(["boards", "new", str(tmp_path / "mine"), "--like", "nucleo-f446re"]) == 0
    return tmp_path / "mine"


def edit(folder, old, new):
    text = (folder / "board.yaml").read_text()
    assert old in text
    (folder / "board.yaml").write_text(text.replace(old, new, 1))


def test_the_list_shows_every_board(capsys):
    assert main(["boards", "list"]) == 0
    lines = {line.split()[0]: line for line in capsys.readouterr().out.splitlines()[1:]}
    assert list(lines) == boards.names()
    assert re.search(r"cortex-m7 +400MHz +2M +axi 512k, dtcm 128k +rough", lines["nucleo-h743zi"])


@pytest.mark.parametrize("like", boards.names())
def test_a_new_board_stands_alone_and_measures_as_its_model_does(tmp_path, like):
    assert main(["boards", "new", str(tmp_path / "mine"), "--like", like]) == 0
    (tmp_path / "mine").rename(tmp_path / "moved")
    copy, original = boards.load("moved", relative_to=tmp_path), boards.load(like)
    assert (copy.name, copy.fingerprint) == ("moved", original.fingerprint)
    assert copy.platform == original.platform


def test_its_memories_port_pins_and_clock_reach_the_firmware(mine):
    before = boards.load(mine).fingerprint
    edit(mine, "size: 128k", "size: 96 kB")
    edit(mine, "port: USART2, tx: PA2, rx: PA3", "port: USART1, tx: pb6, rx: PA10")
    edit(mine, "clock: 180MHz", "clock: 84 MHz")
    board = boards.load(mine / "board.yaml")
    assert board.fingerprint != before
    assert board.max_sram_bytes() == 94 * 1024
    macros = dict(re.findall(r"#define (\w+) (\d+)u", board.facts_header(board.clock_hz)))
    wanted = {"CLOCK_HZ": 84_000_000, "SERIAL_ADDRESS": 0x40011000, "SERIAL_BUS_DIVIDER": 1}
    wanted |= {"SERIAL_TX_PORT": 1, "SERIAL_TX_PIN": 6, "SERIAL_RX_PIN": 10, "FLASH_WAIT_STATES": 2}
    assert {name: int(macros[name]) for name in wanted} == wanted


def test_a_copy_takes_the_boards_own_openocd_script_along(mine, tmp_path):
    (tmp_path / "probe.cfg").write_text("adapter speed 1000\n")
    edit(mine, "st_nucleo_f4.cfg", "st_nucleo_f4.cfg, ../probe.cfg")
    assert main(["boards", "new", str(tmp_path / "a/second"), "--like", str(mine)]) == 0
    assert boards.load(tmp_path / "a/second").scripts == {"probe.cfg": "adapter speed 1000\n"}


def test_nothing_is_overwritten(mine, capsys):
    edit(mine, "size: 128k", "size: 96k")
    assert main(["boards", "new", str(mine), "--like", "nucleo-l4r5zi"]) == 2
    assert "exists already" in capsys.readouterr().err
    assert "96k" in (mine / "board.yaml").read_text()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("serial:", "serail:", "serail is not a key. Did you mean serial?"),
        ("clock: 180MHz", "clock: 180", "clock: 180 is not a clock rate"),
        ("clock: 180MHz", "clock: 200MHz", "cannot run at 200MHz. Use 180MHz."),
        ("port: USART2", "port: UART9", "Choose among USART1, USART2"),
        ("tx: PA2", "tx: PA16", "serial.tx: PA16 is not a pin"),
        ("baud: 115200", "baud: 12000000", "cannot make 12000000 baud"),
        ("origin: 0x20000000", "origin: 0x08000000", "overlaps the flash"),
        ("startup: clock.c", "startup: gone.c", "gone.c, which cannot be read"),
        ("format: 1", "format: 2", "upgrade dse, whose package is mcu-dse"),
    ],
)
def test_a_mistake_is_named(mine, old, new, message):
    edit(mine, old, new)
    with pytest.raises(boards.BoardError, match=re.escape(message)) as caught:
        boards.load(mine)
    assert "board.yaml" in str(caught.value)


def test_a_damaged_file_is_read_or_refused(mine):
    text, generator = (mine / "board.yaml").read_text(), random.Random(0)
    refused = 0
    for _ in range(100):
        (mine / "board.yaml").write_text(mutated(text, generator))
        try:
            board = boards.load(mine)
        except boards.BoardError as error:
            assert "board.yaml" in str(error)
            refused += 1
        else:
            assert "CLOCK_HZ" in board.facts_header(board.clock_hz)
    assert 50 < refused < 100


@pytest.mark.parametrize(("like", "warns"), [("nucleo-h743zi", True), ("nucleo-l4r5zi", False)])
def test_a_copy_of_an_h7_warns_of_its_supply(tmp_path, capsys, like, warns):
    assert main(["boards", "new", str(tmp_path / "mine"), "--like", like]) == 0
    assert ("warning: check `supply: ldo`" in capsys.readouterr().err) == warns
