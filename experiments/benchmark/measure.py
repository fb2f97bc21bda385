"""Builds a Plan, checks every tensor against the oracle, and counts it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import codegen
import dse
import hil
from dse import oracle
from dse.errors import NoResultError
from dse.verify import Check
from experiments.benchmark.ruler import DEFAULT_BOARD, Ruler

_MOST_CYCLES_WATCHED = 50_000_000


@dataclass(frozen=True, eq=False)
class Subject:
    """One model on the bench. The ruler's counts, if it is given, replace Renode's."""

    name: str
    model: bytes
    bench: "hil.Bench"
    ruler: Ruler | None = None
    may_watch_data: bool = False
    _rows: dict[tuple[str, str | None], dict[str, Any]] = field(default_factory=dict)

    @cached_property
    def graph(self) -> codegen.Graph:
        return codegen.load(self.model)

    @cached_property
    def front(self) -> list[codegen.Plan]:
        return codegen.front(self.graph)

    @cached_property
    def _check(self) -> Check:
        return Check(self.model)

    def measure(
        self, plan: codegen.Plan, *, board: str | None = None, watch_data: bool = False
    ) -> dict[str, Any]:
        """With `board`, the ruler counts that chip's cycles, and else those with no wait states,
        which is how the open peers were counted. Renode always counts the bench's chip.
        """
        key = plan.config.model_dump_json(), board
        if key not in self._rows:
            watch_data &= self.may_watch_data and plan.cycles < _MOST_CYCLES_WATCHED
            self._rows[key] = self._count(plan, board, watch_data)
        return self._rows[key]

    def _count(self, plan: codegen.Plan, board: str | None, watch_data: bool) -> dict[str, Any]:
        run = self.bench.run(self._check.job(plan))
        if problem := run.error or self._check.difference(plan, run):
            raise NoResultError(f"{self.name}: {problem}")
        row: dict[str, Any] = {
            "model": self.name,
            "cycles": run.cycles,
            "sram_bytes": run.sram_bytes,
            "flash_bytes": run.flash_bytes,
        }
        on_chip = run.cycles
        if self.ruler:
            sample = sample_of(self.model)
            counted = self.ruler.count(
                plan, *sample, board=board or DEFAULT_BOARD, watch_data=watch_data
            )
            on_chip = counted["chip_cycles"]
            row |= {
                "cycles": on_chip if board else counted["m4_cycles"],
                "sram_bytes": counted["ram_bytes"],
                "flash_bytes": counted["flash_bytes"],
                "code_missed": counted["icache_miss_share"],
                "constants_missed": counted.get("flash_missed_bytes"),
            }
        row["prediction"] = round(plan.cycles / on_chip - 1, 4)
        return row | {"families": _by_family(plan, run.layer_cycles)}


def _by_family(plan: codegen.Plan, layer_cycles: Sequence[int]) -> dict[str, float]:
    """Cycles a MAC; for a family that multiplies nothing, cycles an element."""
    totals: dict[str, tuple[int, int]] = {}
    for planned, layer, cycles in zip(plan.layers, plan.graph.layers, layer_cycles, strict=True):
        work = planned.macs or max(tensor.size for tensor in (layer.input, layer.output))
        spent, done = totals.get(planned.family, (0, 0))
        totals[planned.family] = spent + cycles, done + work
    return {family: round(spent / done, 2) for family, (spent, done) in totals.items()}


def compiled_for(model: bytes, board: str, **options: Any) -> codegen.Plan:
    """The very plan of `dse compile --board`."""
    with TemporaryDirectory() as name:
        (path := Path(name) / "model.tflite").write_bytes(model)
        plan = dse.compile(path, Path(name) / "library", board=board, **options).library.plan
    assert plan
    return plan


def sample_of(model: bytes) -> tuple[bytes, bytes]:
    """A seeded input, and the oracle's first output for it."""
    (tensor,) = codegen.load(model).inputs
    values = np.random.default_rng(0).integers(*tensor.limits, tensor.shape).astype(tensor.dtype)
    return values.tobytes(), oracle.run(model, [values]).outputs[0].tobytes()
