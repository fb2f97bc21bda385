"""`dse run`, from an experiment to a finished RUN folder."""

import contextlib
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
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
from dse.results.runs.records import ORIGINAL, Record
from dse.search_spaces.fronts import Objectives
from dse.search_spaces.guided import GuidedSampler
from dse.search_spaces.samplers import blind_sampler
from dse.study import starting_points
from dse.study.confirm import confirm, trials_to_confirm
from dse.study.evaluator import Evaluator, Workshop
from dse.study.experiment import Experiment, load_experiment
from dse.study.journal import Journal
from dse.study.loop import SearchLoop
from dse.study.progress import PlainProgress, Progress
from dse.study.proposer import Proposer
from dse.study.setup import Setup, for_recipe, prepare
from dse.study.tracks import Proposers, Track, open_tracks
from dse.study.writer import RunWriter, check_folder
from dse_base.units import format_size

OpenEvaluator = Callable[["hil.Farm | None"], AbstractContextManager[Evaluator]]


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
    name = experiment.model.removeprefix("zoo:") if isinstance(source, Mapping) else source
    return Path("runs") / Path(name).stem


def search(
    setup: Setup,
    path: Path,
    progress: Progress,
    start_from: Path | None = None,
    open_evaluator: OpenEvaluator | None = None,
) -> Finished:
    experiment, manifest = setup.experiment, setup.manifest
    earlier = load_run(start_from) if start_from else None
    if earlier:
        starting_points.check_start(earlier, manifest)
    folder = RunFolder(path)
    setup, models = _with_recipes(setup, folder, progress)
    tracks = open_tracks(setup, models, progress.say)
    # A recipe that is no longer searched can still have trials to confirm.
    setups = {label: track.setup for label, track in tracks.items()}
    if experiment.confirm:
        setups = {label: for_recipe(setup, label, models[label]) for label in models}
    checks = {label: own.check for label, own in setups.items()}
    workers = experiment.search.workers
    opener = open_evaluator or Workshop(setup.target, checks, path, workers, progress).open
    with _quiet_optuna(), RunWriter(folder, setup.manifest, experiment, models) as writer:
        for remark in (*setup.model.notes, *setup.model.remarks):
            progress.say(remark)
        records = folder.read_records()
        if records:
            progress.say(f"Resuming {path}, which has {len(records)} finished trials.")
        journal = Journal(writer, {k: own.whole_space for k, own in setups.items()}, records)
        proposers = _start(tracks, folder, records, earlier)
        del records
        loop = SearchLoop(proposers, journal, experiment.search, progress)
        try:
            if loop.has_work():
                with opener(setup.farm) as evaluator:
                    loop.run(evaluator, in_order=workers == 1 or evaluator.capacity <= 2)
            run = Run(path)
            if experiment.confirm and (
                trials := trials_to_confirm(
                    run.rows(), experiment.objectives, experiment.confirm.neighbours
                )
            ):
                with opener(setup.confirming_farm) as evaluator:
                    confirm(run, trials, evaluator, journal, progress)
        except BaseException:
            with contextlib.suppress(OSError):  # a full disk must not hide why the run stopped
                journal.refresh_views(force=True)
            raise
        journal.refresh_views(force=True)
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


def _with_recipes(
    setup: Setup, folder: RunFolder, progress: Progress
) -> tuple[Setup, dict[str, bytes]]:
    """Returns the setup with its recipes scored, and their models by label."""
    if setup.evaluation is None:
        return setup, {ORIGINAL: setup.model.data}
    resumed = check_folder(folder, setup.manifest)  # before the slow part
    scored = setup.evaluation.scored(
        folder, resumed.recipes if resumed else (), setup.experiment.trades_accuracy, progress.say
    )
    manifest = setup.manifest.model_copy(update={"recipes": tuple(recipe for recipe, _ in scored)})
    return replace(setup, manifest=manifest), {recipe.label: model for recipe, model in scored}


def _start(
    tracks: Mapping[str, Track], folder: RunFolder, records: Sequence[Record], earlier: Run | None
) -> Proposers:
    proposers = {}
    for label, track in tracks.items():
        setup = track.setup
        proposer = make_proposer(setup, partial(codegen.generate, notes=setup.model.notes))
        own = [record for record in records if record.recipe == label]
        starting_points.resume(proposer, folder, setup.manifest, own)
        if label == ORIGINAL and earlier:
            starting_points.start_from(proposer, earlier)
        elif label == ORIGINAL:
            starting_points.enqueue_standard_builds(proposer)
        for params in track.planned:
            proposer.enqueue("planned", params)
        proposers[label] = proposer
    return Proposers(proposers, records)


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
