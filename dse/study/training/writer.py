"""The writer of a run whose candidates come one by one."""

from collections.abc import Iterable
from typing import Any

from dse.errors import InputError
from dse.results.runs.folder import RunFolder
from dse.results.runs.records import (
    ORIGINAL,
    Absent,
    Contents,
    Detail,
    Manifest,
    Record,
    TrackKey,
)
from dse.study.candidates import Study
from dse.study.experiment import dump_experiment
from dse.study.resuming import check_unchanged, stored_contents
from dse.study.training.attempts import Attempt, Shelf
from dse.study.training.functions import Functions
from dse.study.writer import Point, Writer
from dse.tables import quoted
from dse_base.files import remove_partial_files, write_atomically


class TrainingWriter(Writer):
    def __init__(
        self, folder: RunFolder, study: Study, functions: Functions, origin: Manifest
    ) -> None:
        contents = Contents(candidates=(), absent=tuple(study.absent), training=origin)
        super().__init__(folder, study.experiment, contents)
        self.shelf = Shelf(folder, origin.model_name)
        self.attempts: dict[int, Attempt] = {}
        self._functions, self._unusable = functions, tuple(study.absent)

    def admit(self, manifest: Manifest, tflite: bytes) -> None:
        """Adds a trained model on a chip, before its trial."""
        self.models[TrackKey(manifest.key, ORIGINAL)] = tflite
        if manifest.key not in {each.key for each in self.contents.candidates}:
            path = self.folder.listed_model(manifest.identity.model_sha256, manifest.model_name)
            write_atomically(path, tflite, durable=True)
            self._change(candidates=(*self.contents.candidates, manifest))

    def list_absent(self, absent: Iterable[Absent]) -> None:
        self._change(absent=(*self._unusable, *absent))

    def _change(self, **changes: Any) -> None:
        kept = {key: getattr(self.contents, key) for key in Contents.model_fields}
        self.contents = Contents(**kept | changes)
        description = self.contents.model_dump_json(indent=1)
        write_atomically(self.folder.manifest, description, durable=True)

    def _check_folder(self) -> None:
        folder, new = self.folder, self.contents.origin
        if not folder.manifest.exists():
            stored_contents(folder)
            return
        stored = folder.read_contents()
        if not stored.training:
            raise InputError(
                f"{folder.path} holds a run of finished models. Choose a new folder with --out."
            )
        self.attempts = self.shelf.read()
        if not stored.candidates and all(a.outcome != "trained" for a in self.attempts.values()):
            self._start_afresh()
            return
        if stored.training.identity.model_sha256 != new.identity.model_sha256:
            names = " or ".join(path.name for path in self._functions.texts)
            raise InputError(
                f"{names} has changed since {folder.path} began, so its models would not compare "
                f"with new ones. Restore the copy in {self.shelf.path}, or choose a new folder "
                f"with --out. There, --from {quoted(folder.path)} starts with this front's "
                "parameters."
            )
        check_unchanged(folder, stored.training, new, may_list_both=False)
        today = {"limits": new.limits, "power": new.power}
        candidates = tuple(
            old.model_copy(update=today | {"limits": new.limits.within_period(period)})
            for old in stored.candidates
            for period in [old.identity.input.period]
        )
        self.contents = Contents(candidates=candidates, absent=stored.absent, training=new)

    def _start_afresh(self) -> None:
        """With no model there is nothing to lose, as after a first try with a mistake in it."""
        self.folder.forget_trials()
        for number in self.attempts:
            for suffix in ("json", "log"):
                (self.shelf.path / f"{number}.{suffix}").unlink(missing_ok=True)
        self.attempts = {}

    def _write_description(self) -> None:
        self._change()
        write_atomically(self.folder.experiment, dump_experiment(self._experiment))
        remove_partial_files(self.shelf.path)
        for path, text in self._functions.texts.items():
            write_atomically(self.shelf.path / path.name, text)

    def _point(self, record: Record, detail: Detail | None) -> Point:
        """Optuna's plots of this study are about the user's parameters."""
        assert record.trained
        attempt = self.attempts[record.trained.number]
        return attempt.parameters, attempt.distributions
