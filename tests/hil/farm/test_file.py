"""Reading farm files, and `dse farm scan`, which writes them."""

import random
import re
from types import SimpleNamespace

import pytest
from serial.tools import list_ports

import boards
import hil
from dse.cli import main
from hil.farm import scan
from hil.farm.scan import Found, merge_into
from tests.boards.mutations import mutated

FARM = """\
# The shelf by the window
cluster: 127.0.0.1:6379
erase_budget: 150
timeout: 2s
wait_for_boards: 1h
boards:
  - name: left  # Anna's
    board: nucleo-l4r5zi
    probe: 066934E52
    port: /dev/serial/by-id/left
    host: shelf
    power_cycle: [uhubctl, -l, 1.10, -a, off]
  - name: right
    board: nucleo-f446re
    port: rfc2217://127.0.0.1:4000
    flasher: {command: [st-flash, write, "{bin}", 0x08000000]}
  - {name: spare, enabled: false}
  - {name: emulated, board: nucleo-l4r5zi, renode: true}
"""
NEW = Found("0670FF49", "/dev/serial/by-id/new", "nucleo-h743zi")


@pytest.fixture
def path(tmp_path):
    (tmp_path / "farm.yaml").write_text(FARM)
    return tmp_path / "farm.yaml"


def test_values_are_read_as_they_were_meant(path):
    farm = hil.load_farm(path)
    left, right, *_ = farm.settings.boards
    assert (farm.settings.timeout, farm.settings.wait_for_boards) == (2, 3600)
    assert (left.probe, left.power_cycle) == ("066934E52", ("uhubctl", "-l", "1.10", "-a", "off"))
    assert right.flasher.command[2:] == ("{bin}", "0x08000000")
    assert farm.slots_for(boards.load("nucleo-l4r5zi")) == [left]  # The timings never mix.
    with pytest.raises(hil.HilError, match="has no enabled disco-f746ng"):
        farm.slots_for(boards.load("disco-f746ng"))


@pytest.mark.parametrize("probe", ["123456789012345678901234", "001234", "12345E67", "1E5", "1_0"])
def test_a_serial_number_that_looks_like_a_number_is_kept(path, probe):
    path.write_text(FARM.replace("066934E52", probe))
    assert hil.load_farm(path).settings.boards[0].probe == probe


def test_a_board_by_path_is_found_beside_the_farm_file(path, tmp_path):
    assert main(["boards", "new", str(tmp_path / "hw/mine"), "--like", "nucleo-f446re"]) == 0
    path.write_text(FARM.replace("nucleo-f446re", "hw/mine"))
    (slot,) = hil.load_farm(path).slots_for(boards.load(tmp_path / "hw/mine"))
    assert slot.name == "right"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("erase_budget", "erase_budgit", "Did you mean erase_budget?"),
        ("timeout: 2s", "timeout: 2", "timeout: 2 is not a time"),
        (":6379", "", "write it as HOST:PORT"),
        ("name: right", "name: left", "two boards have the name left"),
        ("name: right", "name: right\n    probe: 066934e52", "two boards have the probe"),
        ("nucleo-f446re", "nucleo-f446", "Did you mean nucleo-f446re?"),
        ("    probe: 066934E52\n", "", "left needs probe"),
        ("    port: /dev/serial/by-id/left\n", "", "left needs port"),
        ("[uhubctl, -l, 1.10, -a, off]", "uhubctl -a cycle", "no shell is used"),
        ('"{bin}"', "{bin}", "put an argument with braces in quotes"),
        ("{bin}", "{hex}", "{hex} is not a placeholder"),
        ("rfc2217:", "spy:", "must be a device, socket://HOST:PORT"),
        ("renode: true", "renode: true, port: x", "emulated is Renode"),
        ("enabled: false", "enabled: maybe", "boards[2].enabled cannot be 'maybe'"),
    ],
)
def test_a_mistake_is_named(path, capsys, old, new, message):
    path.write_text(FARM.replace(old, new))
    assert main(["farm", "status", str(path)]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert str(path) in line


@pytest.mark.slow
def test_a_damaged_file_is_read_or_refused_and_a_scan_keeps_what_it_says(path):
    generator, read = random.Random(0), 0
    for _ in range(120):
        path.write_text(text := mutated(FARM, generator))
        try:
            before = hil.load_farm(path).settings
        except hil.HilError as error:
            assert str(path) in str(error)
            continue
        read += 1
        merge_into(path, [NEW], "shelf")
        after = hil.load_farm(path).settings
        assert after.model_copy(update={"boards": after.boards[:-1]}) == before, text
    assert 12 < read < 60


@pytest.mark.parametrize(
    ("changes", "warns"),
    [
        ({}, True),
        ({"probe": "B2", "flasher": {"command": ["st-flash", "--serial", "{probe}"]}}, False),
        ({"probe": "B2", "flasher": {"command": ["st-flash", "--serial=b2"]}}, False),
        ({"probe": "B2", "flasher": {"command": ["x", "{probe}"], "reset": ["x"]}}, True),
        ({"flasher": {"command": ["st-flash", "--serial", "{probe}"]}}, True),  # which is empty
        ({"host": "elsewhere"}, False),
    ],
)
def test_a_flasher_that_may_take_another_boards_probe(write_farm, caplog, changes, warns):
    entry = {"name": "a", "board": "virtual-m4", "port": "/dev/a", "flasher": {"command": ["x"]}}
    write_farm(entry | changes)
    assert not caplog.text
    write_farm(entry | changes, {"name": "precious", "enabled": False, "probe": "A1"})
    assert ("a runs" in caplog.text and "may erase or reset another" in caplog.text) == warns


def test_a_scanned_board_starts_disabled(tmp_path):
    path = tmp_path / "farm.yaml"
    found = [NEW, Found("123456", "/dev/a", NEW.board), Found("0E5", "/dev/b", None)]
    merge_into(path, found, "shelf")
    slots = hil.load_farm(path).settings.boards
    assert [slot.name for slot in slots] == ["h743zi-1", "h743zi-2", "board-1"]
    assert [Found(slot.probe, slot.port, slot.board) for slot in slots] == found
    assert {(slot.enabled, slot.host) for slot in slots} == {(False, "shelf")}
    assert "power_cycle" in path.read_text()


def test_a_new_scan_keeps_edits_comments_and_absent_boards(path):
    left = Found("066934e52", "/dev/ttyACM3", None)
    assert merge_into(path, [left], "shelf") == [("left", "known")]
    assert path.read_text() == FARM
    assert merge_into(path, [left, NEW], "shelf")[1] == ("h743zi-1", "new, disabled")
    assert path.read_text().startswith(FARM)
    assert merge_into(path, [left], "desk") == [("left", "moved here from shelf")]
    moved = hil.load_farm(path).settings.boards[0]
    assert (moved.host, moved.port, moved.enabled) == ("desk", "/dev/ttyACM3", True)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_scan_keeps_the_comments_of_a_file_saved_on_windows(path, encoding):
    text = FARM.replace("Anna's", "Zoë's")
    path.write_bytes(text.replace("\n", "\r\n").encode(encoding))
    merge_into(path, [NEW], "shelf")
    assert path.read_text(encoding="utf-8").startswith(text)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "# nothing yet",
        "---\nrepeats: 3\n---\n",
        "boards:  # none\nrepeats: 3",
        "boards: ~\nrepeats: 3\n",
        "boards: []\n",
        "# Timing is below\n---\nboards:\n- name: a\n  enabled: no  # yet\n# Timing\nrepeats: 3\n",
        '{"boards": [{"name": "a", "enabled": false}], "repeats": 3}',
        "boards:\n- {name: a, enabled: no}\n\n# Timing\nrepeats: 3\n",
    ],
)
def test_a_scan_adds_to_any_layout(path, text):
    path.write_text(text)
    before = hil.load_farm(path).settings
    merge_into(path, [NEW, Found("B", "/dev/a b", None)], "shelf")
    after = hil.load_farm(path).settings
    assert [slot.port for slot in after.boards[-2:]] == [NEW.port, "/dev/a b"]
    assert after.model_copy(update={"boards": after.boards[:-2]}) == before
    assert re.findall("#.*", path.read_text()) == re.findall("#.*", text or scan.NEW_FILE)
    assert ("# Timing\nrepeats" in path.read_text()) == ("Timing" in text)


def test_a_board_that_moves_leaves_those_that_share_its_hosts_name(path):
    path.write_text(
        FARM.replace("host: shelf", "host: &h shelf").replace("spare,", "spare, host: *h,")
    )
    merge_into(path, [Found("066934E52", "/dev/a", None)], "desk")
    left, _, spare, _ = hil.load_farm(path).settings.boards
    assert (left.host, spare.host) == ("desk", "shelf")


def test_a_change_that_would_reach_other_boards_is_left_to_the_user(path):
    text = FARM.replace("- name: left", "- &left\n    name: left")
    text = text.replace("spare,", "spare, <<: *left, probe: B,")
    path.write_text(text)
    with pytest.raises(hil.HilError, match=r'by hand:\n  - {"name": "left".*"host": "desk"'):
        merge_into(path, [Found("066934E52", "/dev/a", None)], "desk")
    assert path.read_text() == text


def test_a_scan_leaves_a_faulty_file_alone(path):
    path.write_text(text := FARM.replace("boards:\n", "bords:\n"))
    with pytest.raises(hil.HilError, match="Did you mean boards"):
        merge_into(path, [NEW], "shelf")
    assert path.read_text() == text


def test_probes_are_found_by_their_usb_ids_and_boards_by_their_drives(tmp_path, monkeypatch):
    links = {
        "serial/by-id/usb-STMicroelectronics_STM32_STLink_AAA-if02": "ttyACM0",
        "disk/by-id/usb-MBED_microcontroller_AAA-0:0": "sdb",
        "disk/by-label/NODE_F446RE": "sdb",
    }
    for link, device in links.items():
        (tmp_path / link).parent.mkdir(parents=True)
        (tmp_path / link).symlink_to(tmp_path / device)

    class Port(SimpleNamespace):
        def __lt__(self, other):
            return self.device < other.device

    ports = [
        Port(device=str(tmp_path / f"ttyACM{number}"), vid=vid, pid=pid, serial_number=serial)
        for number, (vid, pid, serial) in enumerate(
            [(0x0483, 0x374B, "AAA"), (0x0483, 0x5740, "CDC"), (0x0483, 0x374E, "BBB")]
        )
    ]
    monkeypatch.setattr(list_ports, "comports", lambda: ports)
    assert scan.attached(tmp_path) == [
        Found("AAA", str(tmp_path / next(iter(links))), "nucleo-f446re"),
        Found("BBB", str(tmp_path / "ttyACM2"), None),
    ]


def test_the_command_says_what_to_do_next(tmp_path, monkeypatch, capsys):
    path = tmp_path / "farm.yaml"
    monkeypatch.setattr(scan, "attached", list)
    assert main(["farm", "scan", str(path)]) == 1
    assert "No ST-LINK is attached" in capsys.readouterr().err
    assert not path.exists()
    monkeypatch.setattr(scan, "attached", lambda: [NEW])
    assert main(["farm", "scan", str(path)]) == 0
    assert "set `enabled: true`" in capsys.readouterr().err
    assert main(["farm", "status", str(path)]) == 0
    assert re.search(r"h743zi-1 .* disabled", capsys.readouterr().out)
