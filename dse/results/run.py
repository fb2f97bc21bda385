"""A run, finished or in progress, as `dse` and notebooks read it."""

import math
import warnings
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

import codegen
from codegen.config import Config
from codegen.emit.renaming import renamed
from dse.errors import InputError, ModelledLatencyWarning, NoResultError
from dse.limits import Limits, tightness, with_limit_keywords
from dse.models.sources import ModelSource
from dse.objectives import objective_named
from dse.results.export import Figures, Library, write_export
from dse.results.export.image import with_image
from dse.results.export.name import DEFAULT_NAME, check_name
from dse.results.runs import choosing, leaderboard
from dse.results.runs.folder import STUDY_NAME, RunFolder
from dse.results.runs.leaderboard import Row
from dse.results.runs.records import ORIGINAL, Absent, Manifest
from dse.tables import quoted

if TYPE_CHECKING:
    import optuna

_CURES = {
    "accuracy": "Search with labelled samples as `evaluation`, and with accuracy among the "
    "objectives.",
    "energy": "Give your chip's figure as `power: {cycle_energy: 45uA/MHz}`, and run it again.",
    "price": "Add `prices: FILE` to the experiment, and run it again.",
}


def load_run(path: str | Path) -> "Run":
    """Open a RUN folder. It needs no toolchain, and the run may still be going."""
    return Run(Path(path))


class Run:
    """Every call reads the folder afresh, so a Run in a notebook follows a run in progress."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.folder = RunFolder(path)
        self.contents = self.folder.read_contents()

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r})"

    def rows(self) -> list[Row]:
        self.contents, records = self.folder.read()
        return leaderboard.rows_of(records, self.contents)

    def leaderboard(self, *, all: bool = False) -> pd.DataFrame:
        """The front, fastest first; or every trial, in order."""
        rows = self.rows()
        objectives = self.contents.objectives
        return leaderboard.frame_of(rows if all else leaderboard.front_of(rows, objectives))

    def absent(self) -> pd.DataFrame:
        """The candidates that got no trial, each with its cause and the reason in words."""
        self.contents = self.folder.read_contents()
        return pd.DataFrame(map(dict, self.contents.absent), columns=list(Absent.model_fields))

    def study(self) -> "optuna.Study":
        """The Optuna study, for its plots and importances. Only `dse run` may add trials to it."""
        import optuna

        from dse.results.runs.storage import Storage

        self.folder.read_records()  # Optuna would make a damaged file look like an empty study
        return optuna.load_study(study_name=STUDY_NAME, storage=Storage(self.folder.study))

    def config(self, trial: int) -> Config:
        """Every choice that a trial made."""
        if (row := self._row(trial))["origin"] == "training":
            raise InputError(f"Trial {trial} was never built: {row['error']}")
        return self.folder.read_detail(trial).config

    @with_limit_keywords
    def pick(
        self,
        *,
        minimize: str | None = None,
        require_measured: bool = False,
        **limits: float | str | None,
    ) -> dict[str, Any]:
        """The leaderboard row of the best trial within the limits, as `dse pick` chooses it.

        `minimize` names the objective that decides. Where a candidate has measured trials, only
        those count. Of modelled ones, those come first that leave headroom before a deadline.
        """
        asked, goal = Limits.from_options(**limits), objective_named(minimize) if minimize else None
        rows = self.rows()
        if not (ranked := choosing.best_timed(rows)):
            listing = f"dse leaderboard {quoted(self.path)} --all"
            cure = f"`{listing}` says why." if rows else "Run it first."
            raise NoResultError(f"{self.path} has no exact trial to choose from. {cure}")
        for name, cure in _CURES.items():
            objective = objective_named(name)
            is_asked = getattr(asked, name) or objective is goal
            if is_asked and all(row[objective.column] is None for row in ranked):
                purpose = "to choose by" if objective is goal else f"for {objective.flag} to limit"
                raise InputError(f"{self.path} has no {name} {purpose}. {cure}")
        if require_measured:
            ranked = [row for row in ranked if row["timing"] == "measured"] or ranked
        self._check_timing(ranked[0], require_measured)
        row = choosing.pick(ranked, asked, self.contents.limits, self.contents.objectives, goal)
        self._warn_if_tight(row, asked)
        return row

    @with_limit_keywords
    def export(
        self,
        out: str | Path,
        *,
        trial: int | None = None,
        minimize: str | None = None,
        require_measured: bool = False,
        name: str = DEFAULT_NAME,
        image: bool = False,
        force: bool = False,
        **limits: float | str | None,
    ) -> dict[str, Any]:
        """Write the C library of a trial, or of what `pick` gives, and return its row."""
        asked = Limits.from_options(**limits)
        if trial is None:
            row = self.pick(minimize=minimize, require_measured=require_measured, **limits)
        elif minimize:
            raise InputError("Give --trial or --minimize, not both.")
        elif asked:
            raise InputError("Give --trial or limits, not both.")
        else:
            row = self._row(trial)
            self._check_timing(row, require_measured)
            if row["state"] in leaderboard.EXACT:
                self._warn_if_tight(row, asked)
        if row["state"] not in leaderboard.EXACT:
            raise InputError(
                f"Trial {trial} is `{row['state']}` ({row['error']}), and only exact trials are "
                f"exported. Choose one from `dse leaderboard {quoted(self.path)}`."
            )
        library = self._library(row, check_name(name), asked)
        library = with_image(library) if image else library
        inputs = (
            *self.folder.files,
            *self.path.glob("models/**/*.tflite"),
            *self.path.glob("architectures/*"),
        )
        write_export(library, Path(out), force=force, inputs=inputs)
        return row

    def report(self) -> Path:
        """Rebuild `report.html`, `pareto.png` and `leaderboard.csv`; return the first."""
        from dse.results.report import write_views

        write_views(self.folder)
        return self.folder.report

    def model_of(self, label: str, manifest: Manifest) -> ModelSource:
        """Returns a candidate's model, or the one that a recipe made of it."""
        if label != ORIGINAL and (recipe := manifest.recipe(label)):
            return manifest.model_source(label, self.folder.read_model(recipe))
        sha256 = manifest.identity.model_sha256
        path = self.folder.listed_model(sha256, manifest.model_name)
        if not path.is_file() and self.folder.model.exists():
            path = self.folder.model
        model = manifest.model_source(ORIGINAL, path.read_bytes() if path.is_file() else b"")
        if model.sha256 != sha256:
            shown = path if self.contents.is_choice else self.folder.model
            raise InputError(f"{shown} is not the model that was searched: restore that file.")
        return model

    def _row(self, trial: int) -> Row:
        rows = self.rows()
        if not 0 <= trial < len(rows):
            have = f"its trials are 0 to {len(rows) - 1}" if rows else "it has none yet"
            raise InputError(f"{self.path} has no trial {trial}: {have}.")
        return rows[trial]

    def _check_timing(self, row: Row, require_measured: bool) -> None:
        if require_measured and row["timing"] != "measured":
            raise NoResultError(
                f"The latency in {self.path} is modelled, and --require-measured refuses that. "
                "Measure on a board: add `confirm: farm.yaml` to the experiment and run it again."
            )

    def _warn_if_tight(self, row: Row, asked: Limits) -> None:
        limit = asked.over(self.contents.limits).latency
        message = tightness(row["latency_ms"], limit, choosing.headroom_for(row))
        if limit and row["no_wait_states"]:
            doubt = "was modelled with no wait states, and silicon is slower."
            message = f"{doubt} It {message}" if message else doubt
        if message:
            warnings.warn(f"Trial {row['trial']} {message}", ModelledLatencyWarning, stacklevel=3)

    def _library(self, row: Row, name: str, asked: Limits) -> Library:
        detail, manifest = self.folder.read_detail(row["trial"]), self.contents.of(row["candidate"])
        sources = self.folder.read_sources(detail.sources)
        model = self.model_of(row["recipe"], manifest)
        if self.contents.training:
            model = replace(model, parameters=leaderboard.parameters_of(row))
        selftest = self.folder.read_sources(detail.selftest)
        plan = None if selftest else _replan(manifest, model, detail.config, sources)
        if name != DEFAULT_NAME:
            sources, selftest = renamed(sources, name), renamed(selftest, name, sources)
        # The limits that a retrained model has to meet again. A trial's own figures can lie a
        # little under the planned ones, and the export must always rebuild on its own weights.
        identity, layout = manifest.identity, detail.layout
        held = asked.over(manifest.limits).tightened(
            manifest.sram_by_region.get(row["arena_region"]), manifest.board_flash_bytes
        )
        seconds = math.ceil(layout.cycles / identity.clock_hz * 1e6) / 1e6
        limits = Limits.model_construct(
            sram=held.sram and max(held.sram, layout.sram_bytes),
            flash=held.flash and max(held.flash, layout.flash_bytes),
            latency=max(held.latency, seconds) if held.latency and identity.targets else None,
        )
        shared = ("timing", "cycles", "sram_bytes", "flash_bytes", "latency_ms", "board")
        figures = Figures(
            **{key: row[key] for key in (*shared, "clock_hz", "compiler", "trial", "energy_uj")},
            draw=manifest.draw,
            cflags=identity.cflags,
            rough=row["rough"],
            assumes=manifest.assumes,
        )
        return Library(
            name=name,
            sources=sources,
            config=detail.config,
            target=identity.target(detail.config) if identity.targets else None,
            layout=detail.layout,
            figures=figures,
            limits=limits,
            model=model,
            architecture=manifest.architecture,
            plan=plan,
            stored_usage=detail.usage,
            stored_selftest=selftest,
            srams=manifest.srams,
        )


def _replan(
    manifest: Manifest, model: ModelSource, config: Config, sources: dict[str, str]
) -> codegen.Plan | None:
    """The Plan of a trial that stored no self-test, if the generator still writes its C."""
    try:
        plan = codegen.plan(model.graph, config, target=manifest.identity.target(config))
    except codegen.CodegenError:
        return None
    return plan if codegen.generate(plan, notes=model.notes) == sources else None
