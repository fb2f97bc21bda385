"""Measuring a modelled front, and the trials just behind it, on real boards."""

from collections.abc import Sequence

import numpy as np

import codegen
from dse.errors import InputError
from dse.results.run import Run
from dse.results.runs.leaderboard import Row, front_of
from dse.results.runs.records import TrackKey
from dse.search_spaces.fronts import Objectives
from dse.study.candidates import Study
from dse.study.evaluator import Evaluator
from dse.study.journal import Journal, Work
from dse.study.loop import evaluate_all
from dse.study.progress import Progress, Status

_TIMED = ("latency", "energy")  # the objectives that silicon can change


def to_confirm(study: Study, run: Run) -> dict[int, TrackKey]:
    """Returns the trials to measure, of those chips for which the farm has a board."""
    if not (options := study.experiment.confirm):
        return {}
    rows = run.rows()
    trials = trials_to_confirm(rows, run.contents.objectives, options.neighbours)
    chosen = (rows[trial] for trial in trials if rows[trial]["board"] in study.confirmable)
    return {row["trial"]: TrackKey(row["candidate"], row["recipe"]) for row in chosen}


def trials_to_confirm(rows: Sequence[Row], objectives: Sequence[str], neighbours: int) -> list[int]:
    """The modelled front and its nearest neighbours, less those that have been measured."""
    modelled = [row for row in rows if row["timing"] == "modelled" and row["state"] == "ok"]
    front = front_of(modelled, objectives)
    fixed = Objectives(name for name in objectives if name not in _TIMED)
    timed = Objectives(name for name in objectives if name in _TIMED)

    def lag(row: Row) -> float:
        """How much faster the trial would have to be on silicon to reach the front."""
        is_rival = (fixed.costs(front) <= fixed.costs([row])).all(axis=1)
        leads = (timed.costs([row]) - timed.costs(front)).min(axis=1, initial=np.inf)
        return float(leads[is_rival].max(initial=0))

    behind = sorted((row for row in modelled if row not in front), key=lag)[:neighbours]
    measured = {row["confirms"] for row in rows}
    return [row["trial"] for row in [*front, *behind] if row["trial"] not in measured]


def confirm(
    run: Run, trials: Sequence[int], evaluator: Evaluator, journal: Journal, progress: Progress
) -> None:
    records = run.folder.read_records()
    waiting, done = list(trials), 0

    def supply(_in_flight: int) -> tuple[Work, None] | None:
        while waiting:
            record = records[waiting.pop(0)]
            manifest = run.contents.of(record.candidate)
            try:
                detail = run.folder.read_detail(record.trial)
                model = run.model_of(record.recipe, manifest)
                sources = run.folder.read_sources(detail.sources)
            except InputError as damage:
                progress.say(f"Trial {record.trial} is not confirmed: {damage}")
                continue
            target = manifest.identity.target(detail.config)
            plan = codegen.plan(model.graph, detail.config, target=target)
            keys = (record.config_key, record.code_key)
            track = run.contents.track_of(record)
            return Work(track, "confirm", plan, sources, *keys, record.trial, record.trained), None
        return None

    def status() -> Status:
        front = tuple(row for row in journal.front if row["timing"] == "measured")
        return Status("confirming", done, len(trials), None, front, run.contents.is_choice)

    for work, _, result in evaluate_all(evaluator, supply, lambda: progress.update(status())):
        _, row = journal.add(work, result)
        done += 1
        progress.update(status(), row)
        journal.refresh_views()
