"""No silicon has run the start-up code, so its facts are checked against other people's."""

import re
from contextlib import suppress

import pytest

import boards
from tests.boards.chips import PARTS, REGISTERS, device

# The frequencies, in MHz, are within those of ST's LL drivers, and for the H743 of libopencm3.
# The G0's input is Zephyr's, and its other ranges are from memory of the reference manual.
PLL_RANGES = {
    "nucleo-g0b1re": {"input": (2.66, 16), "vco": (96, 344), "m": (1, 8), "n": (8, 86)},
    "nucleo-f446re": {"input": (0.95, 2.1), "vco": (100, 432), "m": (2, 63), "n": (50, 432)},
    "disco-f746ng": {"input": (0.95, 2.1), "vco": (100, 432), "m": (2, 63), "n": (50, 432)},
    "nucleo-l4r5zi": {"input": (4, 8), "vco": (64, 344), "m": (1, 8), "n": (8, 86)},
    "nucleo-h743zi": {"input": (2, 16), "vco": (192, 836), "m": (1, 63), "n": (4, 512)},
    "nucleo-u575zi": {"input": (4, 16), "vco": (64, 344), "m": (1, 16), "n": (4, 512)},
    "nucleo-h7a3zi": {"input": (2, 16), "vco": (128, 560), "m": (1, 63), "n": (4, 512)},
}
# The top clock, its wait states, and the most that AHB, APB1 and APB2 take.
TOP_SPEEDS = {
    "nucleo-g0b1re": (64, 2, (64, 64, 64)),
    "nucleo-f446re": (180, 5, (180, 45, 90)),
    "disco-f746ng": (216, 7, (216, 54, 108)),
    "nucleo-l4r5zi": (120, 5, (120, 120, 120)),
    "nucleo-h743zi": (400, 2, (200, 100, 100)),
    "nucleo-u575zi": (160, 4, (160, 160, 160)),
    "nucleo-h7a3zi": (280, 6, (280, 140, 140)),
}
# The row of modm-devices' wait-state table: the supply on an F4 or F7, else the core's voltage.
MILLIVOLTS = {
    "nucleo-g0b1re": "1200",
    "nucleo-l4r5zi": "1200",
    "nucleo-h743zi": "1150",
    "nucleo-u575zi": "1200",
    "nucleo-h7a3zi": "1250",
}


@pytest.fixture(params=PARTS)
def board(request):
    return boards.load(request.param)


def assert_agrees(source, known):
    """Every register and field that the C defines is known, and is the same."""
    registers = dict(re.findall(r"#define (\w+) REGISTER\((?:\w+ \+ )?(0x\w+)\)", source))
    assert len(registers) == len(re.findall(r"#define \w+ REGISTER", source)) >= 5
    assert {name: int(address, 16) for name, address in registers.items()} == {
        name: known[name][0] for name in registers
    }
    fields = {
        f"{register}_{field}": [bits, 1] if isinstance(bits, int) else bits
        for register, (_, its_fields) in known.items()
        for field, bits in its_fields.items()
    }
    for name, position, width in re.findall(r"#define (\w+) FIELD\((\d+), (\d+)\)", source):
        assert [int(position), int(width)][: len(fields[name])] == fields[name], name


def test_the_clock_registers(board):
    source = board.startup
    if board.name == "disco-f746ng":  # which compiles none of the lines that use these
        source = re.sub(r"#define FLASH_ACR_(PRFTEN|ICEN|DCEN).*", "", source)
    assert_agrees(source, REGISTERS[board.name])


def test_the_serial_registers():
    source = (boards.FIRMWARE_FOLDER / "serial.c").read_text()
    old, new, common = re.split(r"#if SERIAL_IS_USART_SR|#else|#endif", source)[1:4]
    assert_agrees(old + common, REGISTERS["usart_sr"])
    assert_agrees(new + common, REGISTERS["usart"])


def test_the_addresses_in_board_yaml(board):
    known, facts = REGISTERS[board.name], board.facts
    enables = {
        field: (register, address, bit)
        for register, (address, fields) in known.items()
        for field, bit in fields.items()
    }
    assert facts.device_id.address == known["DBGMCU_IDCODE"][0]
    assert facts.gpio.address == known["GPIOA"][0]
    ports = {name[4]: place[1:] for name, place in enables.items() if name.startswith("GPIO")}
    assert len(ports) == 2
    assert ports == {port: (facts.gpio.enable, ord(port) - ord("A")) for port in ports}
    if timer := facts.timer:
        assert (timer.address, timer.enable, timer.bit) == (
            known["TIM2"][0],
            *enables["TIM2EN"][1:],
        )
    for name, uart in facts.uarts.items():
        register, address, bit = enables[f"{name}EN"]
        assert (uart.address, uart.enable, uart.bit) == (known[name][0], address, bit)
        assert uart.bus.upper() in register or register.startswith("RCC_APBENR")  # a G0 has one bus


def test_the_core_and_the_memories(board):
    chip = device(board.name)
    core = chip.get_driver("core")
    assert (board.core, board.facts.fpu) == (core["type"], core.get("fpu"))
    assert f"DIE{board.facts.device_id.value:X}" == chip.properties["die"]
    memories = [(int(memory["start"], 16), int(memory["size"])) for memory in core["memory"]]
    if board.name == "nucleo-l4r5zi":  # SRAM2 is listed at its other address only.
        memories.append((0x20030000, dict(memories)[0x10000000]))
    kilobytes = {at for start, size in memories for at in range(start, start + size, 1024)}
    for region in (board.facts.flash, *board.facts.sram.values()):
        assert set(range(region.origin, region.origin + region.size, 1024)) <= kilobytes
    assert board.facts.flash.origin + board.facts.flash.size not in kilobytes


def test_the_pins_carry_the_serial_port(board):
    serial, pins = board.facts.serial, device(board.name).get_driver("gpio")["gpio"]
    for role, pin in (("tx", serial.tx), ("rx", serial.rx)):
        (signals,) = [p["signal"] for p in pins if f"p{p['port']}{p['pin']}" == pin.lower()]
        carried = {(s["driver"] + s.get("instance", ""), s["name"], s.get("af")) for s in signals}
        assert (serial.port.lower(), role, str(serial.af)) in carried


@pytest.mark.sweep(every=2)
def test_every_clock_within_reach_keeps_to_the_chips_ranges(board):
    top, top_wait_states, bus_limits = TOP_SPEEDS[board.name]
    (table,) = [
        row["wait-state"]
        for row in device(board.name).get_driver("flash")["latency"]
        if row["vcore-min"] == MILLIVOLTS.get(board.name, "2700")
    ]
    reached = {}
    for megahertz in [*range(4, 500, 4), 25, 50]:
        with suppress(boards.BoardError):
            reached[megahertz] = board.clock_settings(megahertz * 10**6)
    assert max(reached) == top == board.clock_hz / 1e6
    assert {usual for usual in (16, 48, 64, 80, 100) if usual <= top} <= reached.keys()
    assert reached[top].flash_wait_states == top_wait_states
    for megahertz, settings in reached.items():
        pll_input = board.facts.clock_tree.oscillator / 1e6 / settings.pll_m
        vco = pll_input * settings.pll_n
        assert vco / settings.pll_divider == pytest.approx(megahertz)
        values = {"input": pll_input, "vco": vco, "m": settings.pll_m, "n": settings.pll_n}
        for name, (least, most) in PLL_RANGES[board.name].items():
            assert least <= values[name] <= most, (megahertz, name)
        ahb = megahertz / settings.ahb_divider
        buses = (ahb, ahb / settings.apb1_divider, ahb / settings.apb2_divider)
        assert all(bus <= limit for bus, limit in zip(buses, bus_limits, strict=True))
        needed = min(int(row["ws"]) for row in table if ahb * 1e6 <= int(row["hclk-max"]))
        assert needed <= settings.flash_wait_states <= 7


def test_a_clock_out_of_reach_names_the_nearest():
    with pytest.raises(boards.BoardError, match=r"l4r5zi cannot run at 170MHz\. Use 120MHz\.$"):
        boards.load("nucleo-l4r5zi").check_clock(170_000_000)
