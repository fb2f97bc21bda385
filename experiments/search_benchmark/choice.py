"""How much of the exhaustive front a study over several candidates finds, and how quickly."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import codegen
from dse.errors import NoResultError
from dse.results.runs.folder import RunFolder
from dse.results.runs.leaderboard import Row
from dse.results.runs.records import ORIGINAL, TrackKey
from dse.search_spaces.fronts import Objectives, hypervolume, reference_of
from dse.study.candidates import Study, prepare
from dse.study.evaluator import Workshop
from dse.study.experiment import load_experiment
from dse.study.journal import Work
from dse.study.loop import evaluate_all
from dse.study.progress import PlainProgress, Progress
from dse.study.reach import planned_builds
from dse.study.runner import OpenEvaluator, search
from dse.study.scores import score_models
from dse.study.setup import Setup, set_up
from experiments.figures import Section


def compare(experiment: Path, out: Path | None) -> Section:
    started = time.monotonic()
    study = prepare(load_experiment(experiment))
    with TemporaryDirectory() as folder:
        rows = search(study, out or Path(folder) / "run", PlainProgress()).run.rows()
        minutes = (time.monotonic() - started) / 60
        everything = build_everything(study, Path(folder))
    share = share_of_front(rows, everything, study.experiment.objectives)
    row = {
        "experiment": experiment.name,
        "candidates": len(study.candidates) + len(study.absent),
        "exhaustive builds": len(everything),
        "trials": len(rows),
        "share of the hypervolume": f"{share:.1%}",
        "minutes": round(minutes, 1),
    }
    return {experiment.stem: row}


def share_of_front(
    found: Sequence[Row], everything: Sequence[Row], objectives: Sequence[str]
) -> float:
    """The whole front is that of both sets, on the scales that the objectives declare."""
    own, others = (
        Objectives(objectives).costs([row for row in rows if row["state"] == "ok"])
        for rows in (found, everything)
    )
    reference = reference_of(whole := np.vstack([own, others]))
    return hypervolume(own, reference) / hypervolume(whole, reference)


def build_everything(study: Study, folder: Path, opener: OpenEvaluator | None = None) -> list[Row]:
    """Runs every candidate's fastest build and, where SRAM is an objective, its whole front."""
    scores = score_models(study, RunFolder(folder), None, lambda _: None)
    in_order = sorted(study.candidates, key=lambda each: each.platform.board.name)
    setups = {TrackKey(each.key, ORIGINAL): set_up(study, each) for each in in_order}
    works = (
        (Work(key, "planned", plan, codegen.generate(plan), "", ""), setup.candidate)
        for key, setup in setups.items()
        for plan in _plans(setup)
    )
    rows = []
    with (opener or Workshop(setups, folder, None, Progress()).open)(None, setups) as evaluator:
        for _, candidate, result in evaluate_all(
            evaluator, lambda _: next(works, None), lambda: None
        ):
            measured, platform = result.measurement, candidate.platform
            if problem := measured.error or result.difference:
                raise RuntimeError(f"{candidate.key}: {problem}")
            row = {
                "latency_ms": round(measured.cycles / platform.clock_hz * 1000, 6),
                "sram_bytes": measured.sram_bytes,
                "flash_bytes": measured.flash_bytes,
                "energy_uj": platform.draw and platform.draw.microjoules(measured.cycles),
                "price": platform.price,
                "accuracy": scores[candidate.model][0][0].accuracy if scores else None,
            }
            rows.append(row | {"state": study.experiment.held_limits.describe_excess(row) or "ok"})
    return rows


def _plans(setup: Setup) -> Iterator[codegen.Plan]:
    space = setup.space
    try:
        yield from filter(None, map(space.plan, planned_builds(space)))
    except NoResultError:
        return
    if "sram" in setup.experiment.objectives:
        template = space.base.model_copy(update=space.choices.usual_build)
        front = codegen.front(space.graph, template, target=space.target(template))
        room = space.bounds.max_sram(template) or 0, space.bounds.flash_bytes or 0
        yield from (p for p in front if p.sram_bytes <= room[0] and p.flash_bytes <= room[1])
