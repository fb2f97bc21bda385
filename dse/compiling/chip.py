"""The chip that a build is planned for: a named board, a stored one, or the default's timing."""

import os
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import boards
import codegen
from boards.board import FACTS_FILE
from dse import parts
from dse.energy import Draw, Power
from dse.errors import InputError
from dse.results.export.config_file import ConfigFile
from dse.results.export.library import DEFAULT_BOARD
from dse_base.target import Target

Hardware = boards.Board | parts.Part


@dataclass(frozen=True)
class Chip:
    name: str | None  # None where no board was named, and the timing is the default board's
    clock_hz: int
    target: Target
    rough: bool
    assumes: str | None  # the wait states and caches, in words
    board: Hardware | None = None  # whose memories are limits, if its files are at hand
    untimed: str | None = None  # why its cycles are unknown, if they are

    @classmethod
    def of(cls, board: Hardware, clock_hz: int | None, region: str | None) -> Self:
        if clock_hz:
            board.check_clock(clock_hz)
        clock_hz = clock_hz or board.clock_hz
        target, assumes = board.target(clock_hz, region), board.describe_timing(clock_hz)
        untimed = board.untimed(region) if isinstance(board, boards.Board) else None
        rough = board.rough or bool(untimed)
        return cls(board.name, clock_hz, target, rough, assumes, board, untimed)

    def __str__(self) -> str:
        return f"{self.name or DEFAULT_BOARD} at {self.clock_hz / 1e6:g} MHz"

    def running(self, plan: codegen.Plan) -> Self:
        """The timing of external memory is rough on any chip."""
        return replace(self, rough=self.rough or plan.uses_outside)

    def draw(self, power: Power) -> Draw | None:
        """With no board named, only a figure that the user gives for any chip applies."""
        if self.untimed:
            return None
        return draw_of(self.board, power) if self.board else power.draw(self.name or "", None)

    def latency_ms(self, cycles: float) -> float:
        return round(cycles / self.clock_hz * 1000, 6)

    def time_of(self, cycles: float) -> tuple[int, float] | tuple[None, None]:
        """The cycles and milliseconds that may be shown to a user."""
        return (None, None) if self.untimed else (round(cycles), self.latency_ms(round(cycles)))


def part_of(hardware: Hardware) -> parts.Part | None:
    if isinstance(hardware, parts.Part):
        return hardware
    return parts.find(hardware.facts.part) if hardware.facts.part else None


def draw_of(hardware: Hardware, power: Power) -> Draw | None:
    """Returns what a cycle takes on this board or part, if anything is known of that."""
    if isinstance(hardware, parts.Part):
        return power.draw(hardware.name, hardware.line)
    facts, part = hardware.facts, part_of(hardware)
    if facts.cycle_energy:
        own = Power.of({**dict(power), "cycle_energy": facts.cycle_energy})
        return power.draw(hardware.name, None) or own.draw(hardware.name, None)
    own_first = power.draw(hardware.name, None)
    return own_first or (power.draw(part.name, part.line, facts.supply) if part else None)


def clocks_of(hardware: Hardware) -> list[int]:
    """Returns the whole numbers of megahertz that it can run at, rising."""
    return [hz for hz in range(10**6, hardware.clock_hz + 1, 10**6) if not refusal_of(hardware, hz)]


def refusal_of(hardware: Hardware, clock_hz: int) -> str | None:
    try:
        hardware.check_clock(clock_hz)
    except InputError as error:
        return str(error)
    return None


def load_hardware(name: str | Path) -> Hardware:
    """What `--board` names where nothing has to run: a board, its folder, or a bare part."""
    is_file = os.path.exists(name)  # noqa: PTH110 (never raises)
    if parts.looks_like_part(str(name)) and not (is_file and _holds_board(Path(name))):
        return parts.find(str(name))
    return boards.load(name)


def choose_chip(
    board: Hardware | None, clock_hz: int | None, region: str | None, stored: ConfigFile
) -> Chip:
    """What the options leave open is as `stored` has it."""
    made_for = stored.made_for
    if board := board or stored_board(stored):
        kept_clock = made_for.clock_hz if board.name == made_for.board else None
        return Chip.of(board, clock_hz or kept_clock, region)
    if made_for.board and stored.target and clock_hz not in (None, made_for.clock_hz):
        raise InputError(
            f"The config was made for {made_for.board}, whose wait states at another clock only "
            "its board.yaml knows: give that folder as --board too."
        )
    default = boards.load(DEFAULT_BOARD)
    if made_for.board and stored.target:
        clock_hz = made_for.clock_hz or default.clock_hz
        doubts = made_for.model_dump(include={"rough", "assumes", "untimed"})
        return Chip(made_for.board, clock_hz, stored.target, **doubts)
    kept_clock = None if made_for.board else made_for.clock_hz
    chip = replace(Chip.of(default, clock_hz or kept_clock, None), name=None, board=None)
    if stored.target and stored.target != chip.target and clock_hz is None:
        return replace(chip, target=stored.target, rough=True, assumes=None)  # edited by hand
    return chip


def stored_board(stored: ConfigFile) -> Hardware | None:
    """The board that a config names, unless it was a user's own and only shares the name."""
    made_for = stored.made_for
    with suppress(InputError):
        if made_for.board and not made_for.untimed:
            board = load_hardware(made_for.board)
            targets = [board.target(made_for.clock_hz, region) for region in board.regions]
            if stored.target is None or any(_agree(stored.target, each) for each in targets):
                return board
    return None


def _agree(stored: Target, target: Target) -> bool:
    """A Target that an earlier release stored lacks the keys that were added since."""
    known = stored.model_fields_set
    return stored.model_dump(include=known) == target.model_dump(include=known)


def _holds_board(path: Path) -> bool:
    """An export may well be named after its part."""
    return path.is_file() or (path / FACTS_FILE).exists()
