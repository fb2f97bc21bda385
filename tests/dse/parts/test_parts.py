from importlib.resources import files

import pytest
from modm_devices.parser import DeviceParser

import boards
from boards.board import WITH_EVIDENCE
from dse import parts
from dse.errors import InputError
from dse.parts.families import families

FOLDER = files("modm_devices") / "resources/devices/stm32"


@pytest.mark.parametrize(
    ("name", "core", "megahertz", "flash", "sram"),
    [
        ("STM32F030x4", "cortex-m0", 48, 16, 4),
        ("STM32F100xB", "cortex-m3", 24, 128, 8),
        ("STM32F303xB", "cortex-m4", 72, 128, 32),
        ("STM32F407xG", "cortex-m4", 168, 1024, 128),  # not its CCM
        ("STM32F750x8", "cortex-m7", 216, 64, 320),
        ("STM32F205xC", "cortex-m3", 120, 256, 80),  # not what lies past a gap
        ("STM32G411xB", "cortex-m4", 170, 128, 32),
        ("STM32G411xC", "cortex-m4", 170, 256, 112),
        ("STM32G414xB", "cortex-m4", 170, 128, 56),
        ("STM32G414xC", "cortex-m4", 170, 256, 56),
        ("STM32L100xB-A", "cortex-m3", 32, 128, 16),
        ("STM32WB15xC", "cortex-m4", 64, 320, 12),  # not the radio's
        ("STM32G474xE", "cortex-m4", 170, 512, 128),  # with its CCM
        ("STM32H745xI", "cortex-m7", 480, 2048, 512),
        ("STM32L151x8-A", "cortex-m3", 32, 64, 32),
        ("STM32L476xG", "cortex-m4", 80, 1024, 96),
        ("STM32L4R5xI", "cortex-m4", 120, 2048, 640),
        ("STM32U385xG", "cortex-m33", 96, 1024, 256),
        ("STM32U575xI", "cortex-m33", 160, 2048, 768),
        ("STM32WL55xC", "cortex-m4", 48, 256, 64),
    ],
)
def test_facts(name, core, megahertz, flash, sram):
    part = parts.find(name)
    assert (part.name, part.core, part.clock_hz) == (name, core, megahertz * 10**6)
    assert (part.flash_bytes, part.max_sram_bytes()) == (flash * 1024, sram * 1024)


def test_every_order_code_of_the_database_names_its_part():
    everything = parts.select()
    assert len(everything) > 400
    assert {part.family.lines for part in everything} == {family.lines for family in families()}
    for part in everything:
        assert {parts.find(name).name for name in (part.name, *part.order_codes)} == {part.name}
    for file in FOLDER.iterdir():
        for code in DeviceParser().parse(str(file)).rootnode.iterfind("device/valid-device"):
            order_code = code.text.partition("@")[0].upper()
            assert order_code in parts.find(order_code).order_codes


def test_clocks_and_wait_states_that_cite_the_database_agree_with_it():
    compared = set()
    for path in FOLDER.iterdir():
        file = DeviceParser().parse(str(path))
        root = file.rootnode.find("device")
        table = max(root.iterfind("driver/latency"), key=lambda node: int(node.get("vcore-min")))
        for line in root.get("name").split("|"):
            key = {"name": line, "core": "m7" if root.get("family") == "h7" else "m4"}
            (part, *_) = parts.select([root.get("family") + line])
            if "modm" in part.family.sources:
                tops = root.iterfind("driver[@name='rcc']/max-frequency")
                clocks = {int(node.get("value")) for node in tops if file.is_valid(node, key)}
                assert part.clock_hz == max(clocks), part.name
                theirs = [int(n.get("hclk-max")) // 10**6 for n in table if file.is_valid(n, key)]
                assert part.family.wait_states == tuple(theirs[: len(part.family.wait_states)])
                compared.add(part.family.lines)
    assert len(compared) > 20


@pytest.mark.parametrize("name", [name for name in boards.names() if name != "virtual-m4"])
def test_a_boards_part_has_the_boards_timing(name):
    board, part = boards.load(name), parts.find(name.partition("-")[2])
    for region in part.regions:
        assert part.max_sram_bytes(region) == board.regions[region].size
        on_chip = board.target(region=region).model_copy(update={"outside": ()})
        assert part.target(board.clock_hz, region) == on_chip
    assert part.rough == board.rough
    assert {family.evidence for family in families()} == {None, *WITH_EVIDENCE}


def test_every_part_is_a_board_with_all_its_memory_and_its_timing():
    for part in parts.select():
        board = parts.emulated(part)
        assert (board.core, board.rough) == (part.core, part.rough)
        assert board.max_flash_bytes == part.flash_bytes
        for clock_hz in (None, 16_000_000):
            assert board.describe_timing(clock_hz) == part.describe_timing(clock_hz)
            for region, span in part.regions.items():
                assert board.max_sram_bytes(region) == span.size and span.origin >= 0x2000_0000
                assert board.target(clock_hz, region) == part.target(clock_hz, region)


def test_a_part_has_its_own_fpu():
    names = ("STM32G031x8", "STM32WL55xC", "STM32G474xE", "STM32F746xG", "STM32H745xI")
    fpus = [None, None, "fpv4-sp-d16", "fpv5-sp-d16", "fpv5-d16"]
    assert [parts.find(name).fpu for name in names] == fpus


def test_names():
    spellings = ("stm32f446re", "STM32F446RET6TR", "STM32F446RETx", " F446RE", "STM32F446ZEJ7")
    assert {parts.find(name).name for name in spellings} == {"STM32F446xE"}
    assert parts.find("STM32H7A3ZIT6Q").name == "STM32H7A3xI"
    for name, cure in (
        ("STM32F446", "That line has STM32F446xC, STM32F446xE"),
        ("STM32F446QE", "That line has"),
        ("STM32F447RE", "Did you mean STM32F4"),
        ("STM32N657X0", "The series are C0, F0"),
    ):
        with pytest.raises(InputError, match=f"{name} is not a known STM32 part. {cure}"):
            parts.find(name)


def test_families():
    assert {part.line[:3] for part in parts.select(["l4+", "STM32H72x"])} == {
        *("L4P", "L4Q", "L4R", "L4S", "H72")
    }
    assert parts.select(["g0,STM32G4xx"]) == parts.select(["G"])
    with pytest.raises(InputError, match="no part's name starts with N6"):
        parts.select(["G4", "N6"])
