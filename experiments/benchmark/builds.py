"""Which builds of a model are measured. Each function yields rows of one section, by their keys."""

from collections.abc import Iterator
from contextlib import suppress

import codegen
from dse.errors import NoResultError
from experiments.benchmark.measure import Subject, compiled_for
from experiments.figures import Row

Rows = Iterator[tuple[str, Row]]

_FRONT_POINTS, _SLOWEST, _COLOURS = 4, 1.25, 3
# A model is shown without pruning too if that takes this much longer.
_PRUNING_MATTERS = 1.05
# It is shown within the size of its file too if it takes this much more flash.
_GROWTH_MATTERS = 1.5
_DRAWN = ("mcunet-vww1", "mcunet-detection", "mlperf-vww", "mlperf-ic", "mlperf-kws")
_BY_ROWS = codegen.Config(input=codegen.InputOptions(delivery="rows"))


def on_chip(subject: Subject, board: str) -> Rows:
    """`dse compile --board`, and the same without what its speed rests on."""
    try:
        plan = compiled_for(subject.model, board)
    except NoResultError:
        return
    plans, file_bytes = {"": plan}, len(subject.model)
    with suppress(NoResultError):
        unpruned = compiled_for(subject.model, board, updates={"prune": False})
        if unpruned.cycles > _PRUNING_MATTERS * plan.cycles:
            plans["not pruned"] = unpruned
    with suppress(NoResultError):
        if plan.flash_bytes > _GROWTH_MATTERS * file_bytes:
            plans["in its file's size"] = compiled_for(subject.model, board, max_flash=file_bytes)
    for build, plan in plans.items():
        row = subject.measure(plan, board=board)
        about = {"model": subject.name, "build": build, "board": board, "file_bytes": file_bytes}
        shown = {key: row[key] for key in ("cycles", "prediction", "sram_bytes", "flash_bytes")}
        yield ", ".join(filter(None, (f"{subject.name} on {board}", build))), about | shown


def fastest(subject: Subject) -> Rows:
    plan = codegen.plan(subject.graph)
    yield subject.name, subject.measure(plan, watch_data=True)
    unpruned = codegen.plan(subject.graph, codegen.Config(prune=False))
    if unpruned.cycles > _PRUNING_MATTERS * plan.cycles:
        yield f"{subject.name}, not pruned", subject.measure(unpruned, watch_data=True)


def smallest(subject: Subject) -> Rows:
    plans = {subject.name: _lean(subject.front)}
    if subject.graph.inputs[0].channels == _COLOURS:
        by_rows = _lean(codegen.front(subject.graph, _BY_ROWS))
        if by_rows.sram_bytes < plans[subject.name].sram_bytes:
            plans[f"{subject.name}, input by rows"] = by_rows
    for label, plan in plans.items():
        row = {key: value for key, value in subject.measure(plan).items() if key != "families"}
        yield label, row | {"input_bytes": plan.graph.inputs[0].nbytes}


def front(subject: Subject) -> Rows:
    """Measures the points for the picture."""
    if subject.name in _DRAWN:
        plans = [_lean(subject.front), *_spread(subject.front), codegen.plan(subject.graph)]
        points = {(row["sram_bytes"], row["cycles"]) for row in map(subject.measure, plans)}
        sram_bytes, cycles = zip(*sorted(points), strict=True)
        yield subject.name, {"sram_bytes": sram_bytes, "cycles": cycles}


def _lean(front: list[codegen.Plan]) -> codegen.Plan:
    """The smallest build that is at most a quarter slower than the fastest."""
    return next(plan for plan in front if plan.cycles <= _SLOWEST * front[-1].cycles)


def _spread(front: list[codegen.Plan]) -> list[codegen.Plan]:
    """Evenly chosen points, without those that pay several times the cycles for a few bytes."""
    plans = [plan for plan in front if plan.cycles <= 2 * front[-1].cycles]
    chosen = {(len(plans) - 1) * point // _FRONT_POINTS for point in range(_FRONT_POINTS)}
    return [plans[index] for index in sorted(chosen)]
