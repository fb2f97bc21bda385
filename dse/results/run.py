"""A run, finished or in progress, as `dse` and notebooks read it."""

import math
import warnings
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

import codegen
from codegen.config import Config
from codegen.emit.renaming import renamed
from dse.errors import InputError, ModelledLatencyWarning, NoResultError
from dse.limits import Limits, tightness
from dse.models.sources import ModelSource
from dse.results.export import Figures, Library, write_export
from dse.results.export.name import DEFAULT_NAME, check_name
from dse.results.runs import leaderboard
from dse.results.runs.folder import STUDY_NAME, RunFolder
from dse.results.runs.leaderboard import Row
from dse.results.runs.records import ORIGINAL
from dse.tables import quoted

if TYPE_CHECKING:
    import optuna


def load_run(path: str | Path) -> "Run":
    """Open a RUN folder. It needs no toolchain, and the run may still be going."""
    return Run(Path(path))


class Run:
    """Every call reads the folder afresh, so a Run in a notebook follows a run in progress."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.folder = RunFolder(path)
        self.manifest = self.folder.read_manifest()

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r})"

    def rows(self) -> list[Row]:
        self.manifest = self.folder.read_manifest()
        return leaderboard.rows_of(self.folder.read_records(), self.manifest)

    def leaderboard(self, *, all: bool = False) -> pd.DataFrame:
        """The front, fastest first; or every trial, in order."""
        rows = self.rows()
        objectives = self.manifest.identity.objectives
        return leaderboard.frame_of(rows if all else leaderboard.front_of(rows, objectives))

    def study(self) -> "optuna.Study":
        """The Optuna study, for its plots and importances. Only `dse run` may add trials to it."""
        import optuna

        from dse.results.runs.storage import Storage

        self.folder.read_records()  # Optuna would make a damaged file look like an empty study
        return optuna.load_study(study_name=STUDY_NAME, storage=Storage(self.folder.study))

    def config(self, trial: int) -> Config:
        """Every choice that a trial made."""
        return self.folder.read_detail(self._row(trial)["trial"]).config

    def pick(
        self,
        *,
        require_measured: bool = False,
        **limits: float | str | None,
    ) -> dict[str, Any]:
        """The leaderboard row of the fastest trial within the limits.

        With only `max_latency` it is the smallest, and with no limit the knee. Where a run has
        measured trials, only those count. Of modelled ones, those come first that leave the
        model's error as headroom before a latency limit.
        """
        asked = Limits.from_options(**limits)
        rows = self.rows()
        if asked.accuracy and not self.manifest.recipes:
            raise InputError(
                f"{self.path} has no accuracy for --min-accuracy to limit. Search with labelled "
                "samples as `evaluation`, and with accuracy among the objectives."
            )
        exact = [row for row in rows if row["state"] in leaderboard.EXACT]
        if not exact:
            listing = f"dse leaderboard {quoted(self.path)} --all"
            cure = f"`{listing}` says why." if rows else "Run it first."
            raise NoResultError(f"{self.path} has no exact trial to choose from. {cure}")
        ranked = [row for row in exact if row["timing"] == "measured"] or exact
        self._check_timing(ranked[0], require_measured)
        headroom = leaderboard.headroom_for(ranked[0])
        row = leaderboard.pick(ranked, asked, self.manifest.limits, headroom)
        self._warn_if_tight(row, asked)
        return row

    def export(
        self,
        out: str | Path,
        *,
        trial: int | None = None,
        require_measured: bool = False,
        name: str = DEFAULT_NAME,
        force: bool = False,
        **limits: float | str | None,
    ) -> dict[str, Any]:
        """Write the C library of a trial, or of what `pick` gives, and return its row."""
        asked = Limits.from_options(**limits)
        if trial is None:
            row = self.pick(require_measured=require_measured, **limits)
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
        inputs = (*self.folder.files, *map(self.folder.model_of, self.manifest.recipes))
        write_export(library, Path(out), force=force, inputs=inputs)
        return row

    def report(self) -> Path:
        """Rebuild `report.html`, `pareto.png` and `leaderboard.csv`; return the first."""
        from dse.results.report import write_views

        write_views(self.folder)
        return self.folder.report

    @cached_property
    def model(self) -> ModelSource:
        manifest, path = self.manifest, self.folder.model
        data = path.read_bytes() if path.is_file() else b""
        model = manifest.model_source(ORIGINAL, data)
        if model.sha256 != manifest.identity.model_sha256:
            raise InputError(f"{path} is not the model that was searched: restore that file.")
        return model

    def model_of(self, label: str) -> ModelSource:
        """The model that a recipe made."""
        recipe = self.manifest.recipe(label)
        if recipe is None or label == ORIGINAL:
            return self.model
        return self.manifest.model_source(label, self.folder.read_model(recipe))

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
        limit = asked.over(self.manifest.limits).latency
        message = tightness(row["latency_ms"], limit, leaderboard.headroom_for(row))
        if limit and row["no_wait_states"]:
            doubt = "was modelled with no wait states, and silicon is slower."
            message = f"{doubt} It {message}" if message else doubt
        if message:
            warnings.warn(f"Trial {row['trial']} {message}", ModelledLatencyWarning, stacklevel=3)

    def _library(self, row: Row, name: str, asked: Limits) -> Library:
        detail, manifest = self.folder.read_detail(row["trial"]), self.manifest
        sources = self.folder.read_sources(detail.sources)
        model = self.model_of(row["recipe"])
        selftest = self.folder.read_sources(detail.selftest)
        plan = None if selftest else self._replan(model, detail.config, sources)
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
            **{key: row[key] for key in (*shared, "clock_hz", "compiler", "trial")},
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
        )

    def _replan(
        self, model: ModelSource, config: Config, sources: dict[str, str]
    ) -> codegen.Plan | None:
        """The Plan of a trial that stored no self-test, if the generator still writes its C."""
        try:
            plan = codegen.plan(model.graph, config, target=self.manifest.identity.target(config))
        except codegen.CodegenError:
            return None
        return plan if codegen.generate(plan, notes=model.notes) == sources else None
