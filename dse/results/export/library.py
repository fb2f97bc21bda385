"""Everything that an export is written from, whether `dse compile` or a run made it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import codegen
from codegen.config import Config
from dse.energy import Draw, Life
from dse.limits import Limits
from dse.models.sources import ModelSource
from dse.results.export.layout import Layout
from dse.results.export.usage import SelfTests, Usage
from dse.stepping import Feeding
from dse_base.target import Outside, Target

DEFAULT_BOARD = "nucleo-l4r5zi"


@dataclass(frozen=True)
class Figures:
    """What a library takes, and how that is known. Only `predicted` figures need no build."""

    timing: Literal["predicted", "modelled", "measured"]
    cycles: int | None  # None if `untimed`
    sram_bytes: int
    flash_bytes: int
    latency_ms: float | None = None
    board: str | None = None
    clock_hz: int | None = None
    rough: bool = False  # no measurement on silicon bears out this chip's model
    assumes: str | None = None  # the wait states, prefetch and caches, in words
    compiler: str | None = None
    cflags: tuple[str, ...] | None = None
    trial: int | None = None
    untimed: str | None = None  # why no time can be given
    energy_uj: float | None = None
    draw: Draw | None = None  # what that energy rests on
    life: Life | None = None


@dataclass(frozen=True)
class Library:
    name: str  # the prefix of files, functions and macros
    sources: Mapping[str, str]  # the generated C, by file name
    config: Config  # fully pinned
    target: Target | None  # None for a trial of the first release, which had none
    layout: Layout
    figures: Figures
    limits: Limits
    model: ModelSource
    architecture: tuple[str, ...]
    plan: codegen.Plan | None  # None for a trial, unless it stored too little and was planned again
    stored_usage: Usage | None = None
    stored_selftest: Mapping[str, str] | None = None
    srams: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    """The origin and size of each region that an arena can lie in, the usual one first."""
    image: bytes | None = None

    @property
    def external(self) -> list[Outside]:
        """The memories outside the chip that it uses."""
        used = (*self.layout.moved_bytes, self.config.arena_region)
        return [each for each in (self.target or Target()).outside if each.name in used]

    @cached_property
    def usage(self) -> Usage:
        return self.stored_usage or Usage.of(self._any_plan)

    @cached_property
    def selftest(self) -> Mapping[str, str]:
        """Its file by name, or nothing if the reference runtime cannot run the model."""
        if self.stored_selftest:
            return self.stored_selftest
        plan = self._any_plan
        selftests = SelfTests(self.model.data, Feeding.of(plan))
        return selftests.files(plan, self.name, outputs_only=not self.checks_every_tensor)

    @property
    def checks_every_tensor(self) -> bool:
        """Only the generator that wrote the C knows where the tensors between its layers lie."""
        return bool(self.plan or self.stored_selftest)

    @cached_property
    def _any_plan(self) -> codegen.Plan:
        """A Plan with this library's inputs and outputs, whichever generator made its C."""
        return self.plan or codegen.plan(self.model.graph, Config(input=self.config.input))
