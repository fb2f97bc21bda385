"""Timing every kernel of every layer once on Renode, and answering trials from those times."""

import json
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import codegen
import hil
from codegen.errors import ConfigError
from dse.results.runs.records import TrackKey
from dse.search_spaces.draft import Draft
from dse.study.candidates import Study, prepare
from dse.study.evaluator import Result
from dse.study.experiment import load_experiment
from dse.study.setup import Setup, set_up
from dse.study.values import scaled_layer_cycles
from dse_base.files import write_atomically

Factor = Callable[[int, str, str], float]  # a layer's true cycles over its predicted ones


def study_of(model: str, *, cflags: Sequence[str] = (), **search: Any) -> Study:
    experiment = {"model": model, "search": search, "toolchain": {"cflags": cflags}}
    return prepare(load_experiment(experiment))


def setup_of(study: Study) -> Setup:
    return set_up(study, study.candidates[0])


def layer_times(setup: Setup, work: Path) -> Factor:
    identity = setup.manifest.identity
    path = work / f"{setup.model.name}-{identity.model_sha256[:8]}-{identity.generator}.json"
    if not path.exists():
        write_atomically(path, json.dumps(_record(setup)))
    factors: dict[str, float] = json.loads(path.read_text())
    # A layer that no schedule streams or patches is still asked about in those modes.
    return lambda index, variant, mode: (
        factors.get(f"{index} {variant} {mode}") or factors.get(f"{index} {variant} whole", 1.0)
    )


def distorted(factor: Factor, seed: int) -> Factor:
    """A board on which each variant of each layer takes between half and twice as long."""
    return cache(
        lambda index, variant, mode: (
            factor(index, variant, mode)
            * 2 ** random.Random(f"{seed} {index} {variant}").uniform(-1, 1)
        )
    )


def replayed_cycles(draft: Draft, factor: Factor) -> list[float]:
    layers = zip(draft.kernels, draft.layer_cycles.tolist(), strict=True)
    return [cycles * factor(k.layer, k.variant, k.mode) for k, cycles in layers]


class ReplayBoard:
    """An Evaluator that builds nothing."""

    capacity = 2

    def __init__(self, factor: Factor, clock_hz: int) -> None:
        self._factor, self._clock_hz = factor, clock_hz
        self._waiting: list[tuple[int, codegen.Plan]] = []
        self._tickets = 0

    def submit(self, plan: codegen.Plan, sources: Mapping[str, str], track: TrackKey) -> int:
        self._tickets += 1
        self._waiting.append((self._tickets, plan))
        return self._tickets

    def wait(self) -> list[tuple[int, Result]]:
        ticket, plan = self._waiting.pop(0)
        layers = tuple(map(round, replayed_cycles(Draft.of(plan.config, plan), self._factor)))
        measurement = hil.Measurement(
            "modelled",
            self._clock_hz,
            cycles=sum(layers),
            layer_cycles=layers,
            sram_bytes=plan.sram_bytes,
            flash_bytes=plan.flash_bytes,
        )
        return [(ticket, Result(measurement))]


def _record(setup: Setup) -> dict[str, float]:
    factors: dict[str, float] = {}
    # The largest variants of every layer at once need not fit a real chip.
    roomy = setup_of(prepare(setup.experiment.model_copy(update={"board": ("virtual-m4",)})))
    with hil.Bench(roomy.target) as bench:
        for plan in _covering_plans(roomy):
            keys = [f"{layer.index} {layer.variant} {layer.mode}" for layer in plan.layers]
            if all(key in factors for key in keys):
                continue
            measurement = bench.run(roomy.check.job(plan))
            if problem := measurement.error or roomy.check.difference(plan, measurement):
                raise RuntimeError(f"{plan.config}: {problem}")
            cycles = scaled_layer_cycles(measurement.layer_cycles, measurement.cycles)
            for key, layer, found in zip(keys, plan.layers, cycles, strict=True):
                factors.setdefault(key, found / max(layer.cycles, 1))
    return factors


def _covering_plans(setup: Setup) -> Iterator[codegen.Plan]:
    """Every variant of every layer: whole, streamed, and in patches."""
    knobs = setup.space.knobs
    streams = [[run[0], run[-1]] for run in knobs.streamable]
    deepest = max(knobs.splits, default=0)
    schedules: list[dict[str, Any]] = [
        {"n_patches": 1, "streams": "none"},
        {"n_patches": 1, "streams": streams or "none"},
        {"n_patches": 2, "split_index": deepest, "streams": "none"},
    ]
    for schedule in schedules:
        for turn in range(max(map(len, knobs.kernels.values()))):
            kernels = {index: names[turn % len(names)] for index, names in knobs.kernels.items()}
            config = codegen.Config.from_dict(schedule | {"kernels": kernels, "inplace": False})
            try:
                yield codegen.plan(setup.model.graph, config)
            except ConfigError:
                break
