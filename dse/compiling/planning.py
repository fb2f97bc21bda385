"""From a model, a stored Config and a command's options to a Plan, for `compile` and `verify`."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import codegen
from codegen.config import Config
from dse.compiling.chip import Chip, Hardware, choose_chip, stored_board
from dse.compiling.deadline import check_deadline
from dse.compiling.room import MEMORIES, explain_limit, limits_on, usual_room, whole_room
from dse.errors import NoResultError
from dse.limits import Limits, wanted_headroom
from dse.models.sources import ModelSource
from dse.results.export.config_file import ConfigFile, carry_over, read_config
from dse.updates import apply_updates
from dse_base.target import Target


@dataclass(frozen=True)
class Planned:
    graph: codegen.Graph
    knobs: Config  # as asked for, with the open ones still open
    chip: Chip
    limits: Limits  # all that held: those asked for, or stored, and the board's
    plan: codegen.Plan
    fastest: codegen.Plan  # within the limits; only a deadline makes `plan` another
    stored: ConfigFile
    remarks: tuple[str, ...]

    def for_any_board(self) -> codegen.Plan:
        """The same C, without the arena's region, which means nothing on another chip."""
        return replace(self.plan, config=self.plan.config.model_copy(update={"arena_region": None}))


def plan_model(
    source: ModelSource,
    config: str | Path | Config | None,
    updates: Mapping[str, Any],
    asked: Limits,
    board: Hardware | None = None,
    clock_hz: int | None = None,
) -> Planned:
    """The fastest build within the limits; if only a latency is asked for, the smallest.

    A limit, a board or a clock that is given replaces the stored one.
    """
    graph = source.graph
    if isinstance(config, str | Path):
        stored = read_config(Path(config), source)
    else:
        stored = ConfigFile(config or Config())
    knobs, remarks = _updated(stored.config, updates), stored.remarks
    chip = choose_chip(board, clock_hz, knobs.arena_region, stored)
    if chip.target.instruction_set != (stored.target or Target()).instruction_set:
        carried, more = carry_over(stored.config, graph, chip.target, "this core")
        knobs, remarks = _updated(carried, updates), remarks + more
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
    try:
        plan = fastest = codegen.plan(graph, knobs, limits.sram, limits.flash, target=chip.target)
    except codegen.NoFitError as error:
        why = explained.get("sram" if error.least_sram_bytes else "flash")
        raise NoResultError(f"{error}\n{why}" if why else str(error)) from None
    check_deadline(fastest, chip, limits)
    if asked.latency and not (asked.sram or asked.flash):
        in_time = limits.within_period(knobs.input.period)
        plan = _smallest_in_time(graph, knobs, chip, in_time) or fastest
    if floats := plan.graph.float_operators:
        remarks += (
            f"This build computes in float32, in operators {', '.join(map(str, floats))}, which "
            "the converter left with no integer form. That is slow on a core with no FPU.",
        )
    return Planned(graph, knobs, chip, limits, plan, fastest, stored, remarks)


def _updated(config: Config, updates: Mapping[str, Any]) -> Config:
    return Config.from_dict(apply_updates(config.to_dict(), updates))


def _own_limits(stored: ConfigFile, chip: Chip, region: str | None) -> Limits:
    """The stored limits, less those that were only its board's and must not follow it elsewhere."""
    board, limits, was = stored_board(stored), stored.limits, stored.config.arena_region
    if board is None or was not in (None, *board.regions) or (board, was) == (chip.board, region):
        return limits
    rooms = whole_room(board, was), usual_room(board, was)
    of_board = (m for m in MEMORIES if getattr(limits, m) in (getattr(room, m) for room in rooms))
    return limits.model_copy(update=dict.fromkeys(of_board))


def _explain_limits(chip: Chip, region: str | None, given: Limits) -> dict[str, str]:
    board = chip.board
    reasons = {m: explain_limit(board, region, given, m) for m in MEMORIES} if board else {}
    return {memory: reason for memory, reason in reasons.items() if reason}


def _smallest_in_time(
    graph: codegen.Graph, knobs: Config, chip: Chip, limits: Limits
) -> codegen.Plan | None:
    """Returns None if no build leaves the prediction's error as headroom."""
    allowed_ms = (limits.latency or 0) * 1000 / (1 + wanted_headroom("predicted", chip.rough))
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
