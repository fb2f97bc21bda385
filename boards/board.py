"""A board's folder, read whole, so that it can travel to a host that does not have it."""

import hashlib
import os
import re
from dataclasses import asdict, dataclass, field
from difflib import get_close_matches
from functools import cache
from pathlib import Path

from boards.clock import ClockSettings
from boards.errors import BoardError
from boards.facts import Facts, Uart
from boards.region import Region
from boards.timing import Core, Timing, with_arena, with_external
from dse_base.target import Target
from dse_base.units import format_hertz
from dse_base.validation import read_file

BUNDLED_FOLDER = Path(__file__).parent
FIRMWARE_FOLDER = BUNDLED_FOLDER / "firmware"
FACTS_FILE, PLATFORM_FILE = "board.yaml", "platform.repl"
MAPPING_FUNCTION = "board_map_memories"

# What the test firmware needs beside a model of up to about 150 layers.
FIRMWARE_SRAM_BYTES = 2 * 1024
FIRMWARE_FLASH_BYTES = 16 * 1024

MAX_BAUD_ERROR = 0.02

# The timing model's rules were compared with times measured on these: see docs/measuring.md.
WITH_EVIDENCE = ("nucleo-g0b1re", "nucleo-l4r5zi", "nucleo-u575zi", "disco-f746ng", "nucleo-h7a3zi")


@dataclass(frozen=True)
class Board:
    name: str
    folder: Path
    facts: Facts
    startup: str | None  # C source
    platform: str | None  # the chip's part of a Renode platform; None for silicon alone
    scripts: dict[str, str] = field(hash=False)  # those of probe.openocd that lie in its folder
    spare_bytes: int = 0  # what an emulator adds behind each memory, for the test firmware

    @property
    def core(self) -> Core:
        return self.facts.core

    @property
    def clock_hz(self) -> int:
        return self.facts.clock

    @property
    def regions(self) -> dict[str, Region]:
        """Where the arena may lie: the SRAMs, and then any external RAM."""
        external = self.facts.external.items()
        return {**self.facts.sram, **{name: each for name, each in external if each.writable}}

    @property
    def maps_memories(self) -> bool:
        """Whether its start-up code sets the external memories up, as a real board's must."""
        return MAPPING_FUNCTION in re.sub(r"(?s)/\*.*?\*/|//[^\n]*", "", self.startup or "")

    @property
    def why_unmapped(self) -> str:
        return (
            f"The start-up code of {self.name} does not map its external memory. Copy the board "
            f"with `dse boards new`, and define {MAPPING_FUNCTION}() in its clock.c. Or leave the "
            "farm out, to run in Renode."
        )

    @property
    def default_region(self) -> str:
        return next(iter(self.facts.sram))

    @property
    def uart(self) -> Uart:
        return self.facts.uarts[self.facts.serial.port]

    @property
    def timing(self) -> Timing:
        """Returns the chip's timing with every figure filled in."""
        timing, dtcm = self.facts.timing, self.facts.sram.get("dtcm")
        if dtcm and "dtcm" not in timing.model_fields_set:
            timing = timing.model_copy(update={"dtcm": dtcm.size})
        return timing.on(self.core)

    @property
    def rough(self) -> bool:
        """Whether its chip, as it is set up, is none that the model was compared with."""
        return _chip_of(self) not in _chips_with_evidence() or bool(self.untimed())

    @property
    def max_flash_bytes(self) -> int:
        return max(0, self.facts.flash.size - max(0, FIRMWARE_FLASH_BYTES - self.spare_bytes))

    def max_sram_bytes(self, region: str | None = None) -> int:
        return self.region(region).size - max(0, FIRMWARE_SRAM_BYTES - self.spare_bytes)

    @property
    def fingerprint(self) -> str:
        """Covers all that can change a measurement."""
        idle = {"description", "probe", "startup", "part", "cycle_energy"}
        # Stored runs hold the fingerprints of boards from before these keys.
        idle |= {key for key in ("timer", "external") if not getattr(self.facts, key)}
        facts = self.facts.model_dump_json(exclude=idle)
        return hashlib.sha256(repr((facts, self.startup)).encode()).hexdigest()[:16]

    def region(self, name: str | None) -> Region:
        if name is not None and name not in self.regions:
            raise BoardError(
                f"{self.name} has no SRAM called {name}: "
                f"set arena_region to {' or '.join(self.regions)}."
            )
        return self.regions[name or self.default_region]

    def untimed(self, region: str | None = None) -> str | None:
        """Why the timing model does not hold with the arena in this SRAM, or None if it does."""
        memories = {"flash": self.facts.flash, "arena's SRAM": self.region(region)}
        if region in self.facts.external and self.core == "cortex-m7":  # whose cache it is behind
            del memories["arena's SRAM"]
        outside = [f"its {n} at {m.origin:#010x}" for n, m in memories.items() if m.is_external]
        if not outside:
            return None
        return (
            f"{self.name} has {' and '.join(outside)}, outside the chip, "
            "and dse times such a memory only if it is listed under `external`, "
            "and holds weights or an M7's arena"
        )

    def check_timed(self, region: str | None = None) -> None:
        if reason := self.untimed(region):
            raise BoardError(
                f"{reason}. Measure on a real board with `farm`, or describe the chip's own "
                f"memories in its {FACTS_FILE}."
            )

    def wait_states(self, clock_hz: int | None = None) -> int:
        clock_hz = clock_hz or self.clock_hz
        if settings := self.clock_settings(clock_hz):
            return settings.flash_wait_states
        return (clock_hz - 1) // self.timing.wait_state_every

    def describe_timing(self, clock_hz: int | None = None) -> str:
        """The settings that its figures assume, which an application has to make too."""
        return self.timing.describe(self.core, self.wait_states(clock_hz))

    def chip(self, clock_hz: int | None = None) -> Target:
        """Its timing wherever the arena is: `coupled_bytes` is the whole DTCM."""
        settings = self.clock_settings(clock_hz or self.clock_hz)
        bus_divider = settings.ahb_divider if settings else 1
        chip = self.timing.target(
            self.core, self.wait_states(clock_hz), bus_divider, self.facts.fpu
        )
        return with_external(chip, self.facts.external, clock_hz or self.clock_hz, bus_divider)

    def target(self, clock_hz: int | None = None, region: str | None = None) -> Target:
        """What the compiler is told, by default for the board's own clock and first SRAM."""
        chip, sram = self.chip(clock_hz), self.region(region)
        return with_arena(chip, sram.origin, sram.size)

    def clock_settings(self, clock_hz: int) -> ClockSettings | None:
        try:
            return self.facts.clock_tree.settings(clock_hz) if self.facts.clock_tree else None
        except BoardError as error:
            raise BoardError(f"{self.name} {error}") from None

    def check_clock(self, clock_hz: int) -> None:
        if self.startup and not self.facts.clock_tree and clock_hz != self.clock_hz:
            raise BoardError(
                f"{self.name} has no clock_tree, so it runs only at {format_hertz(self.clock_hz)}. "
                f"Change its {FACTS_FILE} and start-up code, or leave clock out."
            )
        bus_hz = clock_hz / self._serial_bus_divider(self.clock_settings(clock_hz))
        baud = self.facts.serial.baud
        scale, least = (256, 0x300) if self.uart.kind == "lpuart" else (1, 16)
        divisor = scale * bus_hz / baud
        too_slow = divisor >= (1 << 20 if self.uart.kind == "lpuart" else 1 << 16)
        if divisor < least or too_slow or abs(round(divisor) / divisor - 1) > MAX_BAUD_ERROR:
            raise BoardError(
                f"{self.name} cannot make {baud} baud at {format_hertz(clock_hz)}: "
                f"change the clock, or serial.baud in its {FACTS_FILE}."
            )

    def facts_header(self, clock_hz: int) -> str:
        """board_facts.h, through which the firmware learns about the board."""
        facts, uart, settings = self.facts, self.uart, self.clock_settings(clock_hz)
        tree = facts.clock_tree
        macros = {
            "CLOCK_HZ": clock_hz,
            "OSCILLATOR_HZ": tree.oscillator if tree else clock_hz,
            "AFTER_RESET_HZ": (tree.after_reset or tree.oscillator) if tree else clock_hz,
            "SUPPLY_IS_SMPS": int(facts.supply == "smps"),
            "FLASH_PREFETCH": int(self.timing.prefetch),
            "CORE_HAS_CACHES": int(self.core == "cortex-m7"),
            "SERIAL_ADDRESS": uart.address,
            "SERIAL_BAUD": facts.serial.baud,
            "SERIAL_BUS_DIVIDER": self._serial_bus_divider(settings),
            "SERIAL_IS_LPUART": int(uart.kind == "lpuart"),
            "SERIAL_IS_USART_SR": int(uart.kind == "usart_sr"),
        }
        if settings:
            macros |= {name.upper(): value for name, value in asdict(settings).items()}
        if uart.enable is not None:
            macros |= {"SERIAL_ENABLE": uart.enable, "SERIAL_ENABLE_BIT": uart.bit}
        if timer := facts.timer:
            macros |= {"TIMER_ADDRESS": timer.address, "TIMER_ENABLE": timer.enable}
            macros["TIMER_ENABLE_BIT"] = timer.bit
        if facts.device_id:
            macros |= {"DEVICE_ID_ADDRESS": facts.device_id.address}
            macros |= {"DEVICE_ID": facts.device_id.value}
        if facts.gpio and facts.serial.tx and facts.serial.rx:
            macros |= {"GPIO_ADDRESS": facts.gpio.address, "GPIO_ENABLE": facts.gpio.enable}
            macros["SERIAL_AF"] = facts.serial.af or 0
            for role, pin in (("TX", facts.serial.tx), ("RX", facts.serial.rx)):
                macros[f"SERIAL_{role}_PORT"] = ord(pin[1]) - ord("A")
                macros[f"SERIAL_{role}_PIN"] = int(pin[2:])
        return "".join(f"#define {name} {value}u\n" for name, value in macros.items())

    def _serial_bus_divider(self, settings: ClockSettings | None) -> int:
        if settings is None:
            return 1
        on_apb1 = self.uart.bus == "apb1"
        return settings.ahb_divider * (settings.apb1_divider if on_apb1 else settings.apb2_divider)


def names() -> list[str]:
    """The bundled boards."""
    return sorted(path.parent.name for path in BUNDLED_FOLDER.glob(f"*/{FACTS_FILE}"))


def load(name_or_path: str | Path, relative_to: Path | None = None) -> Board:
    """A bundled board by name, or a user's by the path of its folder or of its board.yaml."""
    path = _locate(str(name_or_path), relative_to or Path())
    facts = read_file(path, Facts, BoardError)
    folder = path.resolve().parent
    has_platform = (folder / PLATFORM_FILE).exists()
    board = Board(
        name=folder.name,
        folder=folder,
        facts=facts,
        startup=_read_text(folder / facts.startup, path) if facts.startup else None,
        platform=_read_text(folder / PLATFORM_FILE, path) if has_platform else None,
        scripts={
            name: _read_text(folder / name, path)
            for name in facts.probe.openocd
            if os.path.isfile(folder / name)  # noqa: PTH113 (false, too, for an impossible name)
        },
    )
    try:
        board.check_clock(board.clock_hz)
    except BoardError as error:
        raise BoardError(f"{path}: clock: {error}") from None
    return board


def _chip_of(board: Board) -> tuple[int | None, Target]:
    """A copy of a bundled board is the same chip, until its core or its timing is changed."""
    device_id, timing = (
        board.facts.device_id,
        board.timing.model_copy(update={"single_bank": False}),
    )
    return device_id.value if device_id else None, timing.target(board.core, wait_states=0)


@cache
def _chips_with_evidence() -> frozenset[tuple[int | None, Target]]:
    return frozenset(_chip_of(load(name)) for name in WITH_EVIDENCE)


def _locate(name: str, relative_to: Path) -> Path:
    if name.lower() in names():
        return BUNDLED_FOLDER / name.lower() / FACTS_FILE
    try:
        path = relative_to / Path(name).expanduser()
        for candidate in (path / FACTS_FILE, path):
            if candidate.is_file():
                return candidate
    except (OSError, RuntimeError):
        pass  # too long for a path, or the home of nobody: no board either way
    close = get_close_matches(name.lower(), names(), n=1)
    cure = f"Did you mean {close[0]}?" if close else f"The boards are {', '.join(names())}."
    raise BoardError(
        f"{name} is neither a known board nor a folder with a {FACTS_FILE}. {cure} "
        "`dse boards new` describes a board of your own."
    )


def _read_text(path: Path, facts_path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise BoardError(
            f"{facts_path} needs {path}, which cannot be read ({error.strerror}): check the path."
        ) from None
