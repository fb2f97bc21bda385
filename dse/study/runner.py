"""`dse run`, from an experiment to a finished RUN folder."""

import contextlib
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import optuna
from optuna.samplers import BaseSampler

import codegen
import hil
from dse.errors import NoResultError
from dse.results.run import Run, load_run
from dse.results.runs.folder import RunFolder
from dse.results.runs.records import ORIGINAL, Record, TrackKey
from dse.search_spaces.fronts import Objectives
from dse.search_spaces.guided import GuidedSampler
from dse.search_spaces.samplers import blind_sampler
from dse.study import starting_points
from dse.study.agenda import Agenda, draw_up
from dse.study.candidates import Study, prepare
from dse.study.confirm import confirm, to_confirm
from dse.study.evaluator import Evaluator, Workshop
from dse.study.experiment import Experiment, load_experiment
from dse.study.journal import Journal
from dse.study.loop import SearchLoop
from dse.study.progress import PlainProgress, Progress
from dse.study.proposer import Proposer
from dse.study.setup import Setup
from dse.study.tracks import Proposers
from dse.study.training.search import search_architectures
from dse.study.writer import RunWriter
from dse_base.units import format_size

OpenEvaluator = Callable[["hil.Farm | None", Iterable[TrackKey]], AbstractContextManager[Evaluator]]


@dataclass(frozen=True)
class Finished:
    run: Run
    reason: str  # why the search ended


def run(
    experiment: str | Path | Mapping[str, Any],
    updates: Mapping[str, Any] | None = None,
    *,
    out: str | Path | None = None,
    start_from: str | Path | None = None,
    progress: bool = True,
) -> Run:
    """Search, or resume, as `dse run` does. `updates` has the dotted keys of `-u`."""
    loaded = load_experiment(experiment, updates)
    folder = Path(out) if out else default_folder(experiment, loaded)
    watcher = PlainProgress() if progress else Progress()
    finished = search(prepare(loaded), folder, watcher, Path(start_from) if start_from else None)
    watcher.say(f"The search ended: {finished.reason}.")
    return finished.run


def default_folder(source: str | Path | Mapping[str, Any], experiment: Experiment) -> Path:
    return Path("runs") / (experiment.name if isinstance(source, Mapping) else Path(source).stem)


def search(
    study: Study,
    path: Path,
    progress: Progress,
    start_from: Path | None = None,
    open_evaluator: OpenEvaluator | None = None,
) -> Finished:
    options, folder = study.experiment.search, RunFolder(path)
    earlier = load_run(start_from) if start_from else None
    if study.experiment.training:
        with _quiet_optuna():
            reason = search_architectures(study, path, progress, earlier)
        return Finished(Run(path), reason)
    if earlier:
        starting_points.check_start(earlier, [model.source.data for model in study.models])
    agenda = draw_up(study, folder, progress.say)
    opener = open_evaluator or Workshop(agenda.setups, path, options.workers, progress).open
    with _quiet_optuna(), RunWriter(folder, agenda) as writer:
        for remark in _remarks(study):
            progress.say(remark)
        records = folder.read_records()
        if records:
            progress.say(f"Resuming {path}, which has {len(records)} finished trials.")
        journal, proposers = Journal(writer, records), _start(agenda, folder, records, earlier)
        del records
        loop = SearchLoop(proposers, journal, options, progress)
        with journal.keeping_views():
            if loop.has_work():
                order = dict.fromkeys([*(key for key, _ in agenda.offers), *agenda.tracks])
                with opener(study.farm, filter(agenda.tracks.get, order)) as evaluator:
                    loop.run(evaluator, in_order=options.workers == 1 or evaluator.capacity <= 2)
            run = Run(path)
            if trials := to_confirm(study, run):
                with opener(study.confirming_farm, trials.values()) as evaluator:
                    confirm(run, list(trials), evaluator, journal, progress)
    reason = loop.end_reason() or ""
    if not journal.searched and proposers.nearest_unfit:
        misses = [
            f"  SRAM {format_size(miss.sram_bytes)}, flash about {format_size(miss.flash_bytes)}"
            for miss in proposers.nearest_unfit
        ]
        raise NoResultError(
            "\n".join([f"Nothing was built: {reason}. The nearest misses:", *misses])
        )
    return Finished(run, reason)


def _remarks(study: Study) -> Iterator[str]:
    yield from study.notes
    for source in (model.source for model in study.models):
        whose = f"{source.name}: " * (len(study.models) > 1)
        yield from (whose + remark for remark in (*source.notes, *source.remarks))


def _start(
    agenda: Agenda, folder: RunFolder, records: Sequence[Record], earlier: Run | None
) -> Proposers:
    proposers, keys = {}, [agenda.contents.track_of(record) for record in records]
    # One chip's tracks take their turns together, which spares Renode many restarts.
    for key, track in sorted(
        agenda.tracks.items(), key=lambda each: each[1].setup.target.board.name
    ):
        setup = track.setup
        proposer = make_proposer(setup, partial(codegen.generate, notes=setup.model.notes))
        own = [record for record, its in zip(records, keys, strict=True) if its == key]
        starting_points.resume(proposer, folder, setup.manifest, own)
        if key.recipe == ORIGINAL and earlier:
            if old := starting_points.counterpart(earlier, setup.manifest):
                starting_points.start_from(proposer, earlier, old)
        elif key.recipe == ORIGINAL and not agenda.study.is_choice:
            starting_points.enqueue_standard_builds(proposer)
        for params in track.planned:
            proposer.enqueue("planned", params)
        proposers[key] = proposer
    past = zip(keys, (record.origin for record in records), strict=True)
    return Proposers(proposers, agenda.offers, past)


def make_proposer(setup: Setup, generate: Callable[[codegen.Plan], dict[str, str]]) -> Proposer:
    identity, options = setup.manifest.identity, setup.experiment.search
    objectives = Objectives(identity.objectives).of_builds()
    sampler: BaseSampler
    if options.sampler == "guided":
        sampler = GuidedSampler(
            setup.space,
            setting=identity.setting(identity.timing),
            seed=options.seed,
            budget=options.trial_budget,
            objectives=objectives,
        )
    else:
        sampler = blind_sampler(options.sampler, setup.space, options.seed)
    return Proposer(
        setup.space,
        sampler,
        name=options.sampler,
        objectives=objectives,
        generate=generate,
    )


@contextlib.contextmanager
def _quiet_optuna() -> Iterator[None]:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        with warnings.catch_warnings(
            action="ignore", category=optuna.exceptions.ExperimentalWarning
        ):
            yield
    finally:
        optuna.logging.set_verbosity(verbosity)
