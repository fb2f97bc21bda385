"""Each model on each chip at each clock, checked before anything is written."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import boards
import hil
from codegen.schedule.regions import regions_named
from dse import parts
from dse.compiling.chip import Hardware, draw_of, load_hardware, part_of
from dse.compiling.room import usual_room, whole_room
from dse.energy import Draw
from dse.errors import InputError, NoResultError
from dse.fitting.prices import Prices, read_prices
from dse.limits import Limits
from dse.results.runs.captions import describe_absent
from dse.results.runs.records import Absent, Cause, candidate_key, platform_key
from dse.study.experiment import Experiment
from dse.study.models import StudiedModel, load_models
from dse.verify.platform import board_of
from dse_base.target import Target

_MOST_CANDIDATES = 20_000


@dataclass(frozen=True, eq=False)
class Platform:
    """A chip at a clock, as this experiment may use it."""

    board: boards.Board
    clock_hz: int
    timing: hil.Timing
    regions: tuple[str, ...]
    """The SRAMs to try the arena in."""
    rooms: dict[str, Limits]
    """What the chip has for a model, by the arena's region."""
    draw: Draw | None
    price: float | None

    @property
    def rough(self) -> bool:
        return self.board.rough and self.timing != "measured"

    @property
    def key(self) -> str:
        return platform_key(self.board.name, self.clock_hz)

    def target(self, region: str | None = None) -> Target:
        """Returns what the planner is told. A real board has only the memories that it maps."""
        target = self.board.target(self.clock_hz, region or self.regions[0])
        if self.timing == "measured" and not self.board.maps_memories:
            return target.model_copy(update={"outside": ()})
        return target

    def absent(self, model: str, cause: Cause, reason: str) -> Absent:
        board, clock_hz = self.board.name, self.clock_hz
        return Absent(model=model, board=board, clock_hz=clock_hz, cause=cause, reason=reason)


@dataclass(frozen=True, eq=False)
class Candidate:
    model: StudiedModel
    platform: Platform

    @property
    def key(self) -> str:
        platform = self.platform
        return candidate_key(self.model.source.sha256, platform.board.name, platform.clock_hz)

    def absent(self, cause: Cause, reason: str) -> Absent:
        return self.platform.absent(self.model.source.name, cause, reason)


@dataclass(frozen=True)
class Study:
    experiment: Experiment
    models: list[StudiedModel]
    """There are none yet where the experiment trains its own."""
    platforms: list[Platform]
    candidates: list[Candidate]
    absent: list[Absent]
    toolchain: hil.Toolchain
    farm: "hil.Farm | None"
    confirming_farm: "hil.Farm | None"
    confirmable: frozenset[str]
    """The boards that the confirming farm has."""
    notes: tuple[str, ...]

    @property
    def is_choice(self) -> bool:
        """Whether the experiment lists more than one candidate."""
        return len(self.candidates) + len(self.absent) > 1


class _Unusable(InputError):
    def __init__(self, cause: Cause, reason: str) -> None:
        super().__init__(reason)
        self.cause = cause


def prepare(experiment: Experiment) -> Study:
    """Lists the candidates. A lone one that is unusable is refused, and one of many is absent."""
    chips, clocks = _chips(experiment.board), list(dict.fromkeys(experiment.clock or [0]))
    if (count := len(experiment.references) * len(chips) * len(clocks)) > _MOST_CANDIDATES:
        raise InputError(
            f"The lists make {count:,} candidates, and a study takes {_MOST_CANDIDATES:,}. "
            "Name fewer families or clocks."
        )
    farm = hil.load_farm(experiment.farm) if experiment.farm else None
    prices = read_prices(experiment.prices) if experiment.prices else Prices({}, ())
    platforms, unusable = [], []
    for chip in chips:
        for clock_hz in (clock or chip.clock_hz for clock in clocks):
            try:
                platforms.append(_platform(experiment, chip, clock_hz, farm, prices))
            except _Unusable as why:
                if len(chips) == len(clocks) == 1:
                    raise InputError(str(why)) from None
                unusable.append((chip.name, clock_hz, why))
    confirming_farm = hil.load_farm(experiment.confirm.farm) if experiment.confirm else None
    confirmable = frozenset[str]()
    if experiment.confirm and confirming_farm:
        confirmable = _confirmable(chips, confirming_farm, experiment.confirm.farm)
    experiment, models = (experiment, []) if experiment.training else load_models(experiment)
    experiment.power.check(experiment.input.period)
    absent = [
        Absent(model=model, board=name, clock_hz=hertz, cause=why.cause, reason=str(why))
        for model in [each.source.name for each in models] or [experiment.name]
        for name, hertz, why in unusable
    ]
    if not platforms:
        raise InputError(f"No chip in the list can be used.\n{describe_absent(absent)}")
    return Study(
        experiment,
        models,
        platforms,
        [Candidate(model, platform) for model in models for platform in platforms],
        absent,
        hil.Toolchain.find(experiment.toolchain.path, experiment.toolchain.cflags),
        farm,
        confirming_farm,
        confirmable,
        prices.notes,
    )


def nothing_left(absent: Sequence[Absent]) -> NoResultError:
    return NoResultError(f"No candidate is left, so nothing was built.\n{describe_absent(absent)}")


def _chips(names: Sequence[str]) -> list[Hardware]:
    chips: dict[str, Hardware] = {}
    for chip in (chip for name in names for chip in _named_by(name)):
        if chips.setdefault(chip.name, chip) != chip:
            raise InputError(f"board: two of them are called {chip.name}. Rename one's folder.")
    return list(chips.values())


def _named_by(name: str) -> Sequence[Hardware]:
    """Returns a board, a part, or all the parts of a family such as G0 or STM32H72."""
    return parts.select([name]) if parts.is_family(name) else [load_hardware(name)]


def _platform(
    experiment: Experiment, chip: Hardware, clock_hz: int, farm: "hil.Farm | None", prices: Prices
) -> Platform:
    part, draw = part_of(chip), draw_of(chip, experiment.power)
    price = prices.by_part.get(part.bare_name) if part else None
    if experiment.needs("energy") and not draw:
        raise _Unusable(
            "energy",
            f"The energy of {chip.name} is not known. Give your own figure, as in "
            f"`power: {{cycle_energy: {{{chip.name}: 45uA/MHz}}}}`.",
        )
    if experiment.needs("price") and not price:
        cure = f"Add {part.bare_name} to it." if part else "Name the `part` in its board.yaml."
        raise _Unusable("price", f"{experiment.prices} has no price for {chip.name}. {cure}")
    cause: Cause = "farm"
    try:
        board = board_of(chip, on_farm=bool(farm))
        timing = hil.timing_of(board, farm)
        cause = "clock"
        if experiment.clock:
            board.check_clock(clock_hz)
        cause = "region"
        regions = _regions(experiment, board, timing)
    except InputError as error:
        raise _Unusable(cause, str(error).replace("--clock", "the clock")) from None
    rooms = {region: _room(chip, region, experiment.limits) for region in board.regions}
    return Platform(board, clock_hz, timing, regions, rooms, draw, price.amount if price else None)


def _confirmable(chips: Sequence[Hardware], farm: "hil.Farm", path: Path) -> frozenset[str]:
    refusals: list[InputError] = []

    def measured() -> Iterator[str]:
        for chip in chips:
            try:
                if hil.timing_of(board_of(chip, on_farm=True), farm) == "measured":
                    yield chip.name
            except InputError as refusal:
                refusals.append(refusal)

    if names := frozenset(measured()):
        return names
    if len(refusals) == len(chips):
        raise refusals[0]
    raise InputError(
        f"confirm: {path} has only Renode instances, which measure nothing. "
        "Name a farm of real boards, or give this one as `farm`."
    )


def _regions(experiment: Experiment, board: boards.Board, timing: hil.Timing) -> tuple[str, ...]:
    """Return the SRAMs to try the arena in. External RAM is tried only where it is asked for."""
    for region in experiment.space.arena_region or ():
        if region not in board.regions:
            raise InputError(
                f"space.arena_region cannot be {region}: "
                f"{board.name} has {', '.join(board.regions)}."
            )
    if timing == "measured":
        _check_mapped(experiment, board)
        return experiment.space.arena_region or tuple(board.facts.sram)
    timed = tuple(region for region in board.facts.sram if not board.untimed(region))
    regions = experiment.space.arena_region or timed or (board.default_region,)
    for region in regions:
        board.check_timed(region)
    return regions


def _check_mapped(experiment: Experiment, board: boards.Board) -> None:
    asked = list(experiment.space.arena_region or ())
    for setting in experiment.space.weights_region or ():
        asked += regions_named(setting)
    if board.facts.external.keys() & asked and not board.maps_memories:
        raise InputError(board.why_unmapped)


def _room(hardware: Hardware, region: str, limits: Limits) -> Limits:
    """A bare part keeps enough to boot, except in a memory for which the user sets the limit."""
    whole, usual = whole_room(hardware, region), usual_room(hardware, region)
    return Limits.model_construct(
        sram=(whole if limits.sram else usual).sram, flash=(whole if limits.flash else usual).flash
    )
