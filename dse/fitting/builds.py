"""The build that each part gets. Hundreds of parts share a few dozen plans."""

import gc
import os
import signal
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from multiprocessing import get_context
from typing import Self

import codegen
from codegen.config import Config
from dse.compiling.clock import slowest_clock
from dse.parts import Part
from dse_base.target import Pipeline, Target

# Planning for fewer layers than this, over all the Targets, is done before processes have started.
_LAYERS_WORTH_PROCESSES = 250


@dataclass(frozen=True)
class Build:
    cycles: int
    sram_bytes: int
    flash_bytes: int
    external_bytes: int

    @classmethod
    def of(cls, plan: codegen.Plan) -> Self:
        external = sum(plan.moved_bytes[memory.name] for memory in plan.outside_flash)
        return cls(round(plan.cycles), plan.sram_bytes, plan.flash_bytes, external)


@dataclass(frozen=True)
class Shortage:
    """The least that any build takes, as far as it is known."""

    sram_bytes: int = 0
    flash_bytes: int = 0


@dataclass(frozen=True)
class Room:
    """What a part leaves to the model."""

    part: Part
    whole_sram_bytes: int
    sram_bytes: int
    flash_bytes: int
    clock_hz: int

    @classmethod
    def of(cls, part: Part, region: str | None, reserved_sram: int, reserved_flash: int) -> Self:
        whole, flash_bytes = part.max_sram_bytes(region), part.flash_bytes - reserved_flash
        return cls(part, whole, whole - reserved_sram, flash_bytes, part.clock_hz)

    @property
    def reserved_sram_bytes(self) -> int:
        return self.whole_sram_bytes - self.sram_bytes

    @property
    def reserved_flash_bytes(self) -> int:
        return self.part.flash_bytes - self.flash_bytes


@dataclass(frozen=True)
class Fit:
    room: Room
    build: Build

    @property
    def rough(self) -> bool:
        return self.room.part.rough or bool(self.build.external_bytes)

    @property
    def latency_ms(self) -> float:
        return round(self.build.cycles / self.room.clock_hz * 1000, 6)


@dataclass(frozen=True)
class Miss:
    room: Room
    least: Shortage


class Fitter:
    """Gives each part the plan that `dse compile` makes for it."""

    def __init__(self, model: bytes, config: Config, graph: codegen.Graph) -> None:
        self._model, self.config, self.graph = model, config, graph
        self._unlimited: dict[Target, tuple[Build, Build]] = {}
        self._limited: dict[tuple[Target, int | None, int | None], Build | Shortage] = {}
        # What a layer takes at the least follows from the core, whatever its memories' timing.
        held = sum(tensor.nbytes for tensor in graph.inputs) * (config.input.delivery == "whole")
        self._least: dict[Pipeline, Shortage] = defaultdict(lambda: Shortage(sram_bytes=held))

    def fit(self, room: Room) -> Fit | Miss:
        return self._fit(room, room.part.target(room.clock_hz, self.config.arena_region))

    def slowed(self, fit: Fit, deadline: float | None) -> Fit:
        """Returns the part's build at the slowest clock that meets the deadline."""

        def cycles_on(target: Target) -> float:
            found = self._fit(fit.room, target)
            return (found if isinstance(found, Fit) else fit).build.cycles

        hertz = slowest_clock(fit.room.part, self.config.arena_region, deadline, cycles_on)
        slower = self.fit(replace(fit.room, clock_hz=hertz))
        return slower if isinstance(slower, Fit) else fit

    def _fit(self, room: Room, target: Target) -> Fit | Miss:
        if target.pipeline not in self._least:  # quickly found, and it dismisses the smallest parts
            self._within(target, None, 1)
        least = self._least[target.pipeline]
        if room.sram_bytes < least.sram_bytes or room.flash_bytes < least.flash_bytes:
            return Miss(room, least)
        if target not in self._unlimited:
            plans = (self._plan(target, slack=0), self._plan(target))
            self._unlimited[target] = Build.of(plans[0]), Build.of(plans[1])
        unlimited = self._unlimited[target]
        # A limit above both the fastest plan and its leaner twin changes nothing.
        sram, flash = room.sram_bytes, room.flash_bytes
        if all(sram >= each.sram_bytes and flash >= each.flash_bytes for each in unlimited):
            return Fit(room, unlimited[1])
        found = self._within(target, sram, flash)
        return Fit(room, found) if isinstance(found, Build) else Miss(room, found)

    def fit_all(self, rooms: Sequence[Room]) -> list[Fit | Miss]:
        """Returns a build for each room.

        Each kind of core may get a process, as they share no routines.
        """
        region = self.config.arena_region
        by_target: dict[Target, list[Room]] = defaultdict(list)
        for room in rooms:
            by_target[room.part.target(room.clock_hz, region)].append(room)
        by_core: dict[Pipeline, list[Room]] = defaultdict(list)
        for target, together in by_target.items():
            by_core[target.pipeline] += together
        # Cores with assembly routines take the longest, and so start first.
        batches = [by_core[pipeline] for pipeline in reversed(Pipeline) if pipeline in by_core]
        processes = min(os.cpu_count() or 1, len(batches))
        if processes < 2 or len(by_target) * len(self.graph.layers) < _LAYERS_WORTH_PROCESSES:
            results: Iterable[Fit | Miss] = map(self.fit, chain(*batches))
        else:
            with get_context("spawn").Pool(processes, _start_worker) as pool:
                jobs = [(self._model, self.config, batch) for batch in batches]
                results = chain(*pool.starmap(_fit_batch, jobs, chunksize=1))
        by_name = {result.room.part.name: result for result in results}
        return [by_name[room.part.name] for room in rooms]

    def least(self, part: Part) -> Shortage:
        """Returns the least of each memory, with as much of the other as it takes."""
        target = part.target(region=self.config.arena_region)
        self._within(target, None, 1)
        self._within(target, 1, None)
        return self._least[target.pipeline]

    def needs(self, room: Room) -> Shortage:
        """The least SRAM, and the least flash in this room, where layers may have to stream."""
        least = self.least(room.part)
        target = room.part.target(region=self.config.arena_region)
        found = self._within(target, max(room.sram_bytes, least.sram_bytes), 1)
        return Shortage(least.sram_bytes, found.flash_bytes)

    def _within(self, target: Target, sram: int | None, flash: int | None) -> Build | Shortage:
        key = target, sram, flash
        if key not in self._limited:
            try:
                self._limited[key] = Build.of(self._plan(target, sram, flash))
            except codegen.NoFitError as error:
                self._limited[key] = self._learn(target, sram, error)
        return self._limited[key]

    def _learn(self, target: Target, sram: int | None, error: codegen.NoFitError) -> Shortage:
        known = self._least[target.pipeline]
        if error.least_sram_bytes:
            known = Shortage(round(error.least_sram_bytes), known.flash_bytes)
            self._least[target.pipeline] = known
            return known
        shortage = Shortage(known.sram_bytes, round(error.least_flash_bytes or 0))
        if sram is None:  # streaming takes flash, so a roomier part may need less
            self._least[target.pipeline] = shortage
        return shortage

    def _plan(
        self, target: Target, sram: int | None = None, flash: int | None = None, **options: float
    ) -> codegen.Plan:
        return codegen.plan(self.graph, self.config, sram, flash, None, target=target, **options)


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    gc.set_threshold(100_000)  # Plans are many small objects, which took a tenth of the time.


def _fit_batch(model: bytes, config: Config, rooms: list[Room]) -> list[Fit | Miss]:
    return list(map(Fitter(model, config, codegen.load(model)).fit, rooms))
