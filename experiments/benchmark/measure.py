"""Builds a Plan, checks every tensor against the oracle, and counts it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

import codegen
import hil
from dse import oracle
from dse.errors import NoResultError
from dse.verify import Check
from experiments.benchmark.ruler import Ruler


@dataclass(frozen=True)
class Figures:
    plan: codegen.Plan
    cycles: int
    sram_bytes: int
    flash_bytes: int
    layer_cycles: tuple[int, ...]
    icache_miss_share: float | None = None
    flash_missed_bytes: int | None = None

    @property
    def by_family(self) -> Mapping[str, float]:
        """Cycles a MAC; for a family that multiplies nothing, cycles an element."""
        totals: dict[str, tuple[int, int]] = {}
        layers = zip(self.plan.layers, self.plan.graph.layers, self.layer_cycles, strict=True)
        for planned, layer, cycles in layers:
            work = planned.macs or max(tensor.size for tensor in (layer.input, layer.output))
            spent, done = totals.get(planned.family, (0, 0))
            totals[planned.family] = spent + cycles, done + work
        return {family: spent / done for family, (spent, done) in totals.items()}


@dataclass(frozen=True, eq=False)
class Subject:
    """One model on the bench. The ruler's counts, if it is given, replace Renode's."""

    name: str
    model: bytes
    bench: "hil.Bench"
    ruler: Ruler | None

    @cached_property
    def graph(self) -> codegen.Graph:
        return codegen.load(self.model)

    @cached_property
    def _check(self) -> Check:
        return Check(self.model)

    def measure(self, plan: codegen.Plan, *, watch_data: bool = False) -> Figures:
        run = self.bench.run(self._check.job(plan))
        if problem := run.error or self._check.difference(plan, run):
            raise NoResultError(f"{self.name}: {problem}")
        figures = Figures(plan, run.cycles, run.sram_bytes, run.flash_bytes, run.layer_cycles)
        if self.ruler is None:
            return figures
        counted = self.ruler.count(plan, *sample_of(self.model), watch_data=watch_data)
        return replace(
            figures,
            cycles=counted["m4_cycles"],
            sram_bytes=counted["ram_bytes"],
            flash_bytes=counted["flash_bytes"],
            icache_miss_share=counted["icache_miss_share"],
            flash_missed_bytes=counted.get("flash_missed_bytes"),
        )


def sample_of(model: bytes) -> tuple[bytes, bytes]:
    """A seeded input, and the oracle's first output for it."""
    (tensor,) = codegen.load(model).inputs
    values = np.random.default_rng(0).integers(*tensor.limits, tensor.shape).astype(tensor.dtype)
    return values.tobytes(), oracle.run(model, [values]).outputs[0].tobytes()
