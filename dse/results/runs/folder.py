"""The files of a RUN folder. No path in them points outside it, so it can be moved."""

import gzip
import hashlib
import json
import sqlite3
import zlib
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from itertools import groupby
from pathlib import Path

from dse.errors import InputError
from dse.results.runs.records import FORMAT, Contents, Detail, Record, Scored
from dse_base.files import remove_partial_files, write_atomically
from dse_base.validation import check_format

STUDY_NAME = "dse"

# Optuna's own reader would load every per-layer parameter too, which is slow in a long run.
_RECORDS = """
    SELECT number, key, value_json FROM trials
    JOIN studies USING (study_id) JOIN trial_user_attributes USING (trial_id)
    WHERE study_name = ? ORDER BY number
"""


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.manifest = path / "run.json"
        self.experiment = path / "experiment.yaml"
        self.model = path / "model.tflite"
        self.study = path / "study.db"
        self.leaderboard = path / "leaderboard.csv"
        self.report = path / "report.html"
        self.picture = path / "pareto.png"
        self._trials = path / "trials"

    @property
    def files(self) -> tuple[Path, ...]:
        """The files at the top of the folder."""
        views = self.leaderboard, self.report, self.picture
        return self.manifest, self.experiment, self.model, self.study, *views

    def remove_partial_files(self) -> None:
        models = self.path / "models"
        for folder in (self.path, self._trials, self.path / "code", models, *models.glob("*/")):
            remove_partial_files(folder)

    def forget_trials(self) -> None:
        """It is for trials that left nothing but a log. Their traces go before the study does."""
        for trial in self.read_records():
            self.log(trial.trial).unlink(missing_ok=True)
        with suppress(OSError):
            self._trials.rmdir()
        for path in (self.leaderboard, self.study):
            path.unlink(missing_ok=True)

    def log(self, trial: int) -> Path:
        return self._trials / f"{trial}.log"

    def read(self) -> tuple[Contents, list[Record]]:
        """A resume adds a candidate before its trials, so the trials are read first."""
        self.read_contents()
        records, contents = self.read_records(), self.read_contents()
        known = {"", *(manifest.key for manifest in contents.candidates)}
        if any(record.candidate not in known for record in records):
            raise _damage(self.manifest)
        return contents, records

    def read_contents(self) -> Contents:
        if not self.manifest.is_file():
            inside = sorted(self.path.glob("*/run.json")) if self.path.is_dir() else []
            cure = "Give the folder that `dse run` wrote, such as runs/vww."
            if inside:
                cure = f"Did you mean {' or '.join(str(run.parent) for run in inside[:3])}?"
            problem = "is not a run: it has no run.json" if self.path.exists() else "does not exist"
            raise InputError(f"{self.path} {problem}. {cure}")
        with undamaged(self.manifest):
            values = dict(json.loads(self.manifest.read_bytes()))
            check_format(values, FORMAT, self.path)
            return Contents.read(values)

    def read_records(self) -> list[Record]:
        """Every finished trial, also while a run is adding more."""
        finished = self._least_finished()  # counted first, since a run may be going on
        records = self._stored_records()
        if records is None and (finished or self._has_traces_of_trials()):
            raise _damage(self.study)
        records = records or []
        if len(records) < finished or any(r.trial != n for n, r in enumerate(records)):
            raise InputError(
                f"{self.study} lacks trials whose files are in the folder: restore it from the "
                "latest copy of the run, or search again into another folder."
            )
        return records

    def _stored_records(self) -> list[Record] | None:
        """Returns None if there is no study, or one without its tables."""
        if not self.study.is_file():
            return None
        # Not read-only: after a crash, SQLite has to roll the last transaction back.
        with undamaged(self.study), closing(sqlite3.connect(self.study, timeout=60)) as database:
            tables = "SELECT 1 FROM sqlite_master WHERE name = 'trial_user_attributes'"
            if not database.execute(tables).fetchone():
                return None
            return [
                Record.model_validate({key: json.loads(value) for _, key, value in attributes})
                for _, attributes in groupby(
                    database.execute(_RECORDS, [STUDY_NAME]), lambda r: r[0]
                )
            ]

    def _least_finished(self) -> int:
        """A trial's files are written before its record, so the last may never have got one."""
        numbers = (path.name.removesuffix(".json.gz") for path in self._trials.glob("*.json.gz"))
        return max((int(number) for number in numbers if number.isdecimal()), default=0)

    def _has_traces_of_trials(self) -> bool:
        listed = self.leaderboard.read_bytes() if self.leaderboard.is_file() else b""
        return self._trials.is_dir() or len(listed.strip().splitlines()) > 1

    def listed_model(self, sha256: str, name: str) -> Path:
        """Returns where one of several models is kept. The file's name is the model's."""
        return self.path / "models" / sha256[:16] / f"{name}.tflite"

    def model_of(self, recipe: Scored) -> Path:
        return self.path / "models" / f"{recipe.model_sha256[:16]}.tflite"

    def read_model(self, recipe: Scored) -> bytes:
        """Returns the model of a recipe other than the original."""
        with undamaged(path := self.model_of(recipe)):
            if hashlib.sha256(data := path.read_bytes()).hexdigest() != recipe.model_sha256:
                raise ValueError(path)
            return data

    def read_detail(self, trial: int) -> Detail:
        with undamaged(path := self._detail(trial)):
            return Detail.model_validate_json(gzip.decompress(path.read_bytes()))

    def surviving_detail(self, trial: int) -> Detail | None:
        """Gives None if its file is missing or damaged, for work that can do without one trial."""
        try:
            return self.read_detail(trial)
        except InputError:
            return None

    def write_detail(self, trial: int, detail: Detail) -> None:
        packed = gzip.compress(detail.model_dump_json().encode(), mtime=0)
        write_atomically(self._detail(trial), packed, durable=True)

    def read_sources(self, digests: Mapping[str, str]) -> dict[str, str]:
        sources = {}
        for name, digest in digests.items():
            with undamaged(path := self._source(digest)):
                content = gzip.decompress(path.read_bytes())
                if hashlib.sha256(content).hexdigest() != digest or Path(name).name != name:
                    raise ValueError(name)
                sources[name] = content.decode()
        return sources

    def write_sources(self, sources: Mapping[str, str]) -> dict[str, str]:
        """Store each file once by content, and return its digest by name."""
        digests = digests_of(sources)
        for name, digest in digests.items():
            if not self._holds(digest):
                packed = gzip.compress(sources[name].encode(), compresslevel=1, mtime=0)
                write_atomically(self._source(digest), packed, durable=True)
        return digests

    def _holds(self, digest: str) -> bool:
        """A damaged file is written again, or it would spoil each new trial that shares it."""
        try:
            return bool(self.read_sources({"file": digest}))
        except InputError:
            return False

    def _detail(self, trial: int) -> Path:
        return self._trials / f"{trial}.json.gz"

    def _source(self, digest: str) -> Path:
        return self.path / "code" / f"{digest[:32]}.gz"


def digests_of(sources: Mapping[str, str]) -> dict[str, str]:
    return {name: hashlib.sha256(text.encode()).hexdigest() for name, text in sources.items()}


@contextmanager
def undamaged(path: Path) -> Iterator[None]:
    try:
        yield
    except (
        *(ValueError, TypeError, EOFError, FileNotFoundError),
        *(gzip.BadGzipFile, zlib.error, sqlite3.DatabaseError),
    ):
        raise _damage(path) from None


def _damage(path: Path) -> InputError:
    return InputError(
        f"{path} is {'damaged' if path.exists() else 'missing'}: restore it from a copy of "
        "the run, or search again into another folder."
    )
