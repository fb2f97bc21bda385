"""From a model, a stored Config and a command's options to a Plan, for `compile` and `verify`."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import inf
from pathlib import Path
from typing import Any

import codegen
from codegen.config import Config
from codegen.kernels import PORTABLE
from dse.compiling.chip import Chip, Hardware, choose_chip, stored_board
from dse.compiling.clock import SLOWEST, Clock, slowest_clock
from dse.compiling.deadline import check_deadline
from dse.compiling.memories import is_placeable, way_out_of_flash, with_sram_unnamed
from dse.compiling.room import MEMORIES, explain_limit, limits_on, usual_room, whole_room
from dse.compiling.thrift import thrifty, what_more_buys
from dse.energy import Power
from dse.errors import InputError, NoResultError
from dse.limits import Limits, wanted_headroom
from dse.models.sources import ModelSource
from dse.parts import Part
from dse.results.export import Figures
from dse.results.export.config_file import ConfigFile, carry_over, read_config
from dse_base.target import Target

# Of a board's SRAM, the limits in configs that releases stored left this to the test firmware.
_FIRST_RESERVE_BYTES = 6 * 1024


@dataclass(frozen=True)
class Planned:
    graph: codegen.Graph
    knobs: Config  # as asked for, with the open ones still open
    chip: Chip
    limits: Limits  # all that held: those asked for, or stored, and the board's
    plan: codegen.Plan
    fastest: codegen.Plan  # within the limits; `plan` may be smaller in SRAM or flash
    stored: ConfigFile
    remarks: tuple[str, ...]

    def figures(self, power: Power) -> Figures:
        plan, chip = self.plan, self.chip
        (cycles, latency_ms), draw = chip.time_of(plan.cycles), chip.draw(power)
        power.check(period := plan.config.input.period)
        energy_uj = draw.microjoules(cycles or 0) if draw else None
        return Figures(
            timing="predicted",
            cycles=cycles,
            sram_bytes=plan.sram_bytes,
            flash_bytes=plan.flash_bytes,
            latency_ms=latency_ms,
            board=chip.name,
            clock_hz=chip.clock_hz,
            rough=chip.rough,
            assumes=chip.assumes,
            untimed=chip.untimed,
            energy_uj=energy_uj,
            draw=draw,
            life=power.life(energy_uj, latency_ms or 0, period),
        )

    def for_any_board(self) -> codegen.Plan:
        """The same C, without the arena's region, which means nothing on another chip."""
        return replace(self.plan, config=self.plan.config.model_copy(update={"arena_region": None}))


def plan_model(
    source: ModelSource,
    config: str | Path | Config | None,
    updates: Mapping[str, Any],
    asked: Limits,
    board: Hardware | None = None,
    clock: Clock | None = None,
    resolution: float = codegen.FINEST_RESOLUTION,
) -> Planned:
    """The fastest build within the limits; if only a latency is asked for, the smallest.

    A limit, a board or a clock that is given replaces the stored one.
    """
    graph, clock_hz = source.graph, clock if isinstance(clock, int) else None
    if clock == SLOWEST:
        at_top = plan_model(source, config, updates, asked, board, None, resolution)
        clock_hz = _slowest_clock(at_top)
    if isinstance(config, str | Path):
        stored = read_config(Path(config), source)
    else:
        stored = ConfigFile(config or Config())
    knobs, remarks = source.configured(stored.config, updates), stored.remarks
    chip = choose_chip(board, clock_hz, knobs.arena_region, stored)
    if chip.target.instruction_set != (stored.target or Target()).instruction_set:
        pins = _for_any_core(stored.config) if stored.predicted else stored.config
        carried, more = carry_over(pins, graph, chip.target, "this core")
        if pins != stored.config:
            more = ("The stored kernels were those of another core, and were chosen afresh.",)
        knobs, remarks = source.configured(carried, updates), remarks + more
    if stored.predicted and not is_placeable(stored.config, chip.target):
        knobs = source.configured(knobs.replace(weights_region=None), updates)
        remarks += (f"{chip.name} lacks the memory that the config has weights in.",)
    knobs = with_sram_unnamed(knobs, chip.board)
    if stored.made_for.board and not chip.name:
        remarks += (
            f"The config was made for {stored.made_for.board}: give its folder as --board "
            "to have that board's timing.",
        )
    given = limits = asked.over(_own_limits(stored, chip, knobs.arena_region))
    if chip.board:
        limits = limits_on(chip.board, knobs.arena_region, given)
    explained = _explain_limits(chip, knobs.arena_region, given)
    remarks += tuple(words for memory, words in explained.items() if getattr(given, memory))

    def plan_within(flash: int | None) -> codegen.Plan:
        return codegen.plan(
            graph, knobs, limits.sram, flash, target=chip.target, resolution=resolution
        )

    try:
        plan = fastest = plan_within(limits.flash)
    except codegen.NoFitError as error:
        why = explained.get("sram" if error.least_sram_bytes else "flash")
        way_out = way_out_of_flash(knobs, chip) if error.least_flash_bytes else None
        raise NoResultError("\n".join(filter(None, [str(error), why, way_out]))) from None
    chip = chip.running(fastest)
    check_deadline(fastest, chip, limits)
    in_time = limits.within_period(knobs.input.period)
    if chip.board and not given.flash:
        leaner, flash = thrifty(fastest, chip.board, plan_within)
        if chip.latency_ms(leaner.cycles) <= _allowed_ms(chip.running(leaner), in_time):
            plan, in_time = leaner, in_time.tightened(None, flash)
    if asked.latency and not (asked.sram or asked.flash or clock == SLOWEST):
        plan = _smallest_in_time(graph, knobs, chip, in_time) or plan
    elif plan.cycles > fastest.cycles:
        remarks += (what_more_buys(plan, fastest, chip),)
    if floats := plan.graph.float_operators:
        remarks += (
            f"This build computes in float32, in operators {', '.join(map(str, floats))}, which "
            "the converter left with no integer form. That is slow on a core with no FPU.",
        )
    return Planned(graph, knobs, chip.running(plan), limits, plan, fastest, stored, remarks)


def _for_any_core(exported: Config) -> Config:
    """A variant may have the same name on two cores, and be the best on only one."""
    if not isinstance(exported.kernels, dict) or set(exported.kernels.values()) <= {PORTABLE}:
        return exported
    return exported.replace(kernels="auto")


def _slowest_clock(at_top: Planned) -> int:
    knobs, limits = at_top.knobs, at_top.limits
    if at_top.chip.board is None:
        raise InputError(f"--clock {SLOWEST} needs the chip's own clocks. Name it with --board.")

    def cycles_on(target: Target) -> float:
        return codegen.plan(at_top.graph, knobs, limits.sram, limits.flash, target=target).cycles

    deadline = limits.within_period(knobs.input.period).latency
    return slowest_clock(at_top.chip.board, knobs.arena_region, deadline, cycles_on)


def _own_limits(stored: ConfigFile, chip: Chip, region: str | None) -> Limits:
    """The stored limits, less those that were only its board's and must not follow it elsewhere."""
    board, limits, was = stored_board(stored), stored.limits, stored.config.arena_region
    if board is None or was not in (None, *board.regions) or (board, was) == (chip.board, region):
        return limits
    rooms: tuple[Limits, ...] = whole_room(board, was), usual_room(board, was)
    if not isinstance(board, Part):
        rooms += (Limits.model_construct(sram=board.region(was).size - _FIRST_RESERVE_BYTES),)
    of_board = (m for m in MEMORIES if getattr(limits, m) in (getattr(room, m) for room in rooms))
    return limits.model_copy(update=dict.fromkeys(of_board))


def _explain_limits(chip: Chip, region: str | None, given: Limits) -> dict[str, str]:
    board = chip.board
    reasons = {m: explain_limit(board, region, given, m) for m in MEMORIES} if board else {}
    return {memory: reason for memory, reason in reasons.items() if reason}


def _allowed_ms(chip: Chip, limits: Limits) -> float:
    """The deadline, less the prediction's error."""
    return (limits.latency or inf) * 1000 / (1 + wanted_headroom("predicted", chip.rough))


def _smallest_in_time(
    graph: codegen.Graph, knobs: Config, chip: Chip, limits: Limits
) -> codegen.Plan | None:
    """Returns None if no build leaves the prediction's error as headroom."""
    allowed_ms = _allowed_ms(chip, limits)
    for point in codegen.front(graph, knobs, target=chip.target):
        if chip.latency_ms(point.cycles) > allowed_ms:
            continue
        if limits.sram and point.sram_bytes > limits.sram:
            break
        try:  # the front is blind to flash
            plan = codegen.plan(graph, knobs, point.sram_bytes, limits.flash, target=chip.target)
        except codegen.NoFitError:
            continue
        if chip.latency_ms(plan.cycles) <= allowed_ms:
            return plan
    return None
