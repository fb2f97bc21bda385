"""The one process that may add trials to a run."""

import os
import socket
from collections.abc import Mapping
from contextlib import ExitStack
from datetime import datetime, timedelta
from pathlib import Path
from typing import Self

import optuna
from filelock import FileLock, Timeout
from optuna.exceptions import DuplicatedStudyError
from optuna.trial import TrialState, create_trial

from dse.errors import InputError
from dse.results.runs.folder import STUDY_NAME, RunFolder
from dse.results.runs.leaderboard import row_of
from dse.results.runs.records import ORIGINAL, Detail, Manifest, Record
from dse.results.runs.storage import Storage, as_os_errors
from dse.search_spaces.fronts import Objectives
from dse.search_spaces.space import Space
from dse.study.experiment import Experiment, dump_experiment
from dse.tables import quoted
from dse_base.files import protect_inputs, write_atomically

_LOCK, _OWNER = ".lock", ".owner"
_DIFFERENCES = {
    "model_sha256": "another model",
    "board": "another board",
    "has_wait_states": "an earlier dse's cycles, which have no wait states",
    "board_fingerprint": "an earlier version of this board's files",
    "timing": "another kind of timing",
    "clock_hz": "another clock",
    "targets": "another model of the chip's timing",
    "compiler": "another compiler",
    "cflags": "other compiler flags",
    "input": "other input options",
    "prune": "another setting of prune",
    "objectives": "other objectives",
    "evaluation": "other evaluation data",
    "generator": "another version of the code generator",  # last: its digest covers the others
}
_TOO_LONG_TO_SHOW = ("has_wait_states", "targets", "evaluation")


def objective_values(record: Record, manifest: Manifest) -> list[float]:
    return Objectives(manifest.identity.objectives).values(row_of(record, manifest))


def build_values(record: Record, manifest: Manifest) -> list[float]:
    """What a sampler is told."""
    return Objectives(manifest.identity.objectives).of_builds().values(row_of(record, manifest))


def constraint_values(record: Record, manifest: Manifest) -> dict[str, float]:
    """Optuna's constraints, which are met at zero or less."""
    excess = manifest.limits_for(record.arena_region).excess(row_of(record, manifest))
    # A confirming measurement stays off the front of the modelled trials around it.
    other_timing = record.timing != manifest.identity.timing
    return {"limits": max(excess.values()), "other_timing": float(other_timing)}


def check_folder(folder: RunFolder, new: Manifest) -> Manifest | None:
    """Refuse a folder that holds anything else. Gives the run in it, if that has trials."""
    path = folder.path
    if not folder.manifest.exists():
        names = {entry.name for entry in path.iterdir()} if path.is_dir() else set()
        if _LOCK in names:
            names.discard("models")  # a run that was killed as it began had got that far
        if path.is_file() or any(name[0] != "." for name in names):
            raise InputError(f"{path} exists and is not a run: choose a new folder with --out.")
        return None
    old = folder.read_manifest()
    if not folder.read_records():
        return None  # nothing to mix with, as after a first attempt with a mistyped flag
    for field, difference in _DIFFERENCES.items():
        before, now = getattr(old.identity, field), getattr(new.identity, field)
        if before == now:
            continue
        if field == "model_sha256":
            before, now = (f"{m.model_name} {m.identity.model_sha256[:8]}" for m in (old, new))
        elif field == "input":
            before, now = (", ".join(map(str, o.model_dump().values())) for o in (before, now))
        elif field == "clock_hz":
            before, now = (f"{hertz / 1e6:g} MHz" for hertz in (before, now))
        elif isinstance(before, tuple):
            before, now = (" ".join(words) or "none" for words in (before, now))
        values = "" if field in _TOO_LONG_TO_SHOW else f" ({before}; now {now})"
        hint = f" Add --from {quoted(path)} to start from what it found."
        raise InputError(
            f"{path} holds a run with {difference}{values}, "
            "and the two cannot share a front. Choose a new folder with --out."
            + (hint if old.architecture == new.architecture else "")
        )
    return old


class RunWriter:
    """Holds the folder's lock. A trial enters the study whole, in one transaction, when it ends."""

    def __init__(
        self,
        folder: RunFolder,
        manifest: Manifest,
        experiment: Experiment,
        models: Mapping[str, bytes],
    ) -> None:
        """`models` are by their recipes' labels."""
        self.folder, self.manifest = folder, manifest
        self._experiment, self.models = experiment, models
        self._exits = ExitStack()

    def __enter__(self) -> Self:
        folder = self.folder
        check_folder(folder, self.manifest)
        self._protect_inputs()
        folder.path.mkdir(parents=True, exist_ok=True)
        with ExitStack() as exits:
            self._lock(exits)
            check_folder(folder, self.manifest)  # another run may have started and ended in between
            folder.remove_partial_files()
            self.next_trial = len(folder.read_records())
            for recipe in self.manifest.recipes[1:]:  # before run.json names them
                write_atomically(folder.model_of(recipe), self.models[recipe.label], durable=True)
            write_atomically(folder.manifest, self.manifest.model_dump_json(indent=1), durable=True)
            write_atomically(folder.model, self.models[ORIGINAL], durable=True)
            stored = self._experiment.model_copy(
                update={"model": folder.model.name, "calibration": None}
            )
            write_atomically(folder.experiment, dump_experiment(stored))
            with as_os_errors(folder.study):
                self._open_study(exits)
            self._exits = exits.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._exits.close()

    def add(self, record: Record, detail: Detail, log: str, whole_space: Space) -> None:
        """Parameters are those of the model's whole space, which no edit of `space` changes."""
        self.folder.write_detail(record.trial, detail)
        write_atomically(self.folder.log(record.trial), log)
        exact = record.outcome == "exact"
        params, distributions = whole_space.encode(detail.config), dict(whole_space.distributions)
        if record.recipe != ORIGINAL:  # its layers have other kernels, and a name has one range
            params = {f"{record.recipe}: {name}": value for name, value in params.items()}
            distributions = {f"{record.recipe}: {name}": d for name, d in distributions.items()}
        trial = create_trial(
            state=TrialState.COMPLETE if exact else TrialState.FAIL,
            values=objective_values(record, self.manifest) if exact else None,
            params=params,
            distributions=distributions,
            user_attrs=record.model_dump(exclude_none=True),
            constraints=constraint_values(record, self.manifest) if exact else None,
        )
        took = timedelta(seconds=record.build_seconds + record.run_seconds)
        trial.datetime_start = datetime.now() - took
        with as_os_errors(self.folder.study):
            self._storage.create_new_trial(self._study_id, trial)
        self.next_trial += 1

    def _protect_inputs(self) -> None:
        """A run may be resumed from its own experiment file, and from its own model."""
        folder, experiment = self.folder, self._experiment
        data = (experiment.calibration, experiment.inputs, experiment.evaluation)
        inputs = [Path(experiment.model), *(path for each in data if each for path in each.data)]
        same = folder.model.is_file() and folder.model.read_bytes() == self.models[ORIGINAL]
        outputs = [file for file in folder.files if not (same and file == folder.model)]
        protect_inputs(outputs, (path for path in inputs if not path.is_dir()))

    def _lock(self, exits: ExitStack) -> None:
        path = self.folder.path
        try:
            exits.enter_context(FileLock(path / _LOCK, timeout=0))
        except Timeout:
            owner = (path / _OWNER).read_text() if (path / _OWNER).exists() else "another process"
            raise InputError(
                f"{path} is in use by {owner}. "
                f"Watch it with `dse leaderboard {quoted(path)}`, "
                "stop it, or choose another folder with --out."
            ) from None
        write_atomically(path / _OWNER, f"process {os.getpid()} on {socket.gethostname()}")
        exits.callback((path / _OWNER).unlink, missing_ok=True)

    def _open_study(self, exits: ExitStack) -> None:
        if not self.next_trial:
            self.folder.study.unlink(missing_ok=True)  # a kill can leave its tables half made
        self._storage = Storage(self.folder.study)
        exits.callback(self._storage.engine.dispose)
        objectives = Objectives(self.manifest.identity.objectives)
        try:
            study = optuna.create_study(
                storage=self._storage,
                study_name=STUDY_NAME,
                directions=objectives.directions,
            )
            study.set_metric_names(list(objectives.columns))
        except DuplicatedStudyError:
            pass
        self._study_id = self._storage.get_study_id_from_name(STUDY_NAME)
