"""The one process that may add trials to a run."""

import os
import socket
from abc import ABC, abstractmethod
from contextlib import ExitStack
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, Self

import optuna
from filelock import FileLock, Timeout
from optuna.distributions import BaseDistribution
from optuna.exceptions import DuplicatedStudyError
from optuna.trial import TrialState, create_trial

from dse.errors import InputError
from dse.results.runs.folder import STUDY_NAME, RunFolder
from dse.results.runs.records import ORIGINAL, Contents, Detail, Record, TrackKey
from dse.results.runs.storage import Storage, as_os_errors
from dse.search_spaces.fronts import Objectives
from dse.search_spaces.space import Space
from dse.study.agenda import Agenda
from dse.study.experiment import Experiment, dump_experiment
from dse.study.resuming import LOCK, check_unchanged, stored_contents
from dse.study.values import constraint_values, objective_values
from dse.tables import quoted
from dse_base.files import protect_inputs, write_atomically

_OWNER = ".owner"
_STATES = {"exact": TrialState.COMPLETE, "pruned": TrialState.PRUNED}

Point = tuple[dict[str, Any], dict[str, BaseDistribution]]


class Writer(ABC):
    """Holds the folder's lock. A trial enters the study whole, in one transaction, when it ends."""

    def __init__(self, folder: RunFolder, experiment: Experiment, contents: Contents) -> None:
        self.folder, self.contents, self._experiment = folder, contents, experiment
        self.models: dict[TrackKey, bytes] = {}
        self._originals: dict[Path, bytes] = {}  # where each of the experiment's models is kept
        self._exits = ExitStack()

    def __enter__(self) -> Self:
        folder = self.folder
        self._protect_inputs()
        folder.path.mkdir(parents=True, exist_ok=True)
        with ExitStack() as exits:
            self._lock(exits)
            self._check_folder()  # another run may have started and ended in between
            folder.remove_partial_files()
            self.next_trial = len(folder.read_records())
            self._write_description()
            with as_os_errors(folder.study):
                self._open_study(exits)
            self._exits = exits.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._exits.close()

    def add(self, record: Record, detail: Detail | None, log: str) -> None:
        if detail:
            self.folder.write_detail(record.trial, detail)
        write_atomically(self.folder.log(record.trial), log)
        exact, manifest = record.outcome == "exact", self.contents.of(record.candidate)
        params, distributions = self._point(record, detail)
        trial = create_trial(
            state=_STATES.get(record.outcome, TrialState.FAIL),
            values=objective_values(record, manifest) if exact else None,
            params=params,
            distributions=distributions,
            user_attrs=record.model_dump(exclude_none=True),
            constraints=constraint_values(record, manifest) if exact else None,
        )
        took = timedelta(seconds=record.build_seconds + record.run_seconds)
        trial.datetime_start = datetime.now() - took
        with as_os_errors(self.folder.study):
            self._storage.create_new_trial(self._study_id, trial)
        self.next_trial += 1

    @abstractmethod
    def _check_folder(self) -> None:
        """Refuses a folder whose trials would not compare with the new ones."""

    @abstractmethod
    def _write_description(self) -> None: ...

    @abstractmethod
    def _point(self, record: Record, detail: Detail | None) -> Point:
        """Returns the parameters that Optuna keeps of a trial, and their ranges."""

    def _protect_inputs(self) -> None:
        """A run may be resumed from its own experiment file, and from its own models."""
        experiment = self._experiment
        data = (experiment.calibration, experiment.inputs, experiment.evaluation)
        inputs = [
            *map(Path, experiment.references),
            *filter(None, [experiment.prices]),
            *(path for each in data if each for path in each.data),
        ]
        same = {p for p, data in self._originals.items() if p.is_file() and p.read_bytes() == data}
        outputs = {*self.folder.files, *self._originals} - same
        protect_inputs(sorted(outputs), (path for path in inputs if not path.is_dir()))

    def _lock(self, exits: ExitStack) -> None:
        path = self.folder.path
        try:
            exits.enter_context(FileLock(path / LOCK, timeout=0))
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
        objectives = Objectives(self.contents.objectives)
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


class RunWriter(Writer):
    """The writer of a run whose candidates are all known at its start."""

    def __init__(self, folder: RunFolder, agenda: Agenda) -> None:
        super().__init__(folder, agenda.study.experiment, agenda.contents)
        self.models, self._setups = agenda.models, agenda.setups
        self._whole_spaces: dict[TrackKey, Space] = {}
        sources = [model.source for model in agenda.study.models]
        self._originals = {
            folder.listed_model(s.sha256, s.name) if len(sources) > 1 else folder.model: s.data
            for s in sources
        }

    def _point(self, record: Record, detail: Detail | None) -> Point:
        """Parameters are those of the model's whole space, which no edit of `space` changes."""
        assert detail
        key = TrackKey(record.candidate, record.recipe)
        if key not in self._whole_spaces:
            self._whole_spaces[key] = self._setups[key].whole_space()
        space, manifest = self._whole_spaces[key], self.contents.of(record.candidate)
        # Another track's layers have other kernels, and Optuna gives a name one range.
        prefix = f"{key.candidate}: " * (manifest is not self.contents.first)
        prefix += f"{key.recipe}: " * (key.recipe != ORIGINAL)
        params = {prefix + name: value for name, value in space.encode(detail.config).items()}
        distributions = {prefix + name: each for name, each in space.distributions.items()}
        return params, distributions

    def _check_folder(self) -> None:
        stored = stored_contents(self.folder)
        today = {manifest.key: manifest for manifest in self.contents.candidates}
        for old in stored.candidates if stored else ():
            check_unchanged(self.folder, old, today.get(old.key, self.contents.first))

    def _write_description(self) -> None:
        folder, files = self.folder, dict(self._originals)
        for manifest in self.contents.candidates:
            for recipe in manifest.recipes[1:]:
                files[folder.model_of(recipe)] = self.models[TrackKey(manifest.key, recipe.label)]
        # The models come before run.json names them. Only model.tflite would stop a new start.
        last = {folder.model: files.pop(folder.model)} if folder.model in files else {}
        files |= {folder.manifest: self.contents.model_dump_json(indent=1).encode(), **last}
        for path, content in files.items():
            write_atomically(path, content, durable=True)
        kept = tuple(path.relative_to(folder.path).as_posix() for path in self._originals)
        stored = self._experiment.model_copy(update={"model": kept, "calibration": None})
        write_atomically(folder.experiment, dump_experiment(stored))
