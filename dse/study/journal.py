"""Turns results into recorded trials, and keeps the front and the views of the run current."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import codegen
from dse.results.export import Layout
from dse.results.export.usage import SelfTests, Usage
from dse.results.report import write_views
from dse.results.runs.leaderboard import Row, front_of, row_of, rows_of
from dse.results.runs.records import Contents, Detail, Record, TrackKey, Trained
from dse.stepping import Feeding
from dse.study.evaluator import Result
from dse.study.writer import Writer

_VIEW_SHARE = 0.02  # of the run's time, at most, goes into refreshing the report
_LEAST_VIEW_SECONDS = 5.0


@dataclass(frozen=True)
class Work:
    """A Plan on its way to a board."""

    track: TrackKey
    origin: str
    plan: codegen.Plan
    sources: dict[str, str]
    config_key: str
    code_key: str
    confirms: int | None = None
    trained: Trained | None = None


class Journal:
    def __init__(self, writer: Writer, records: Sequence[Record]) -> None:
        self._writer = writer
        self.searched = sum(record.confirms is None for record in records)
        self.front = self._front_of(rows_of(records, self.contents))
        self._started = time.monotonic() - (records[-1].elapsed_seconds if records else 0)
        self._views_due = 0.0
        self._selftests: dict[tuple[bytes, Feeding], SelfTests] = {}

    @property
    def contents(self) -> Contents:
        return self._writer.contents

    @property
    def elapsed_seconds(self) -> float:
        return time.monotonic() - self._started

    def add(self, work: Work, result: Result, log: str = "") -> tuple[Record, Row]:
        """`log` is what came before the build."""
        config, measurement = work.plan.config, result.measurement
        ran = measurement.ok
        figures = ("cycles", "cycles_spread", "instructions", "sram_bytes", "flash_bytes")
        record = Record(
            trial=self._writer.next_trial,
            outcome="failed" if not ran else "mismatch" if result.difference else "exact",
            origin=work.origin,
            candidate=work.track.candidate,
            recipe=work.track.recipe,
            confirms=work.confirms,
            trained=work.trained,
            timing=measurement.timing,
            **{name: getattr(measurement, name) for name in (*figures, "stack_bytes") if ran},
            arena_bytes=work.plan.arena_bytes,
            predicted_cycles=round(work.plan.cycles),
            **dict[str, Any](config.cells()),
            uses_outside=work.plan.uses_outside,
            station=measurement.station,
            error=" ".join((measurement.error or result.difference or "").split())[:500],
            config_key=work.config_key,
            code_key=work.code_key,
            build_seconds=round(measurement.build_seconds, 3),
            run_seconds=round(measurement.run_seconds, 3),
            elapsed_seconds=round(self.elapsed_seconds, 3),
        )
        exact = record.outcome == "exact"
        detail = Detail(
            config=config,
            layout=Layout.of(work.plan),
            layer_cycles=measurement.layer_cycles if ran else (),
            sources=self._writer.folder.write_sources(work.sources),
            usage=Usage.of(work.plan) if exact else None,
            selftest=self._writer.folder.write_sources(self._selftest(work)) if exact else {},
        )
        verdict = measurement.error or result.difference or "exact"
        return self._enter(record, detail, f"{log}{measurement.log}\n{verdict}\n")

    def add_unbuilt(
        self, trained: Trained, is_pruned: bool, error: str, log: str
    ) -> tuple[Record, Row]:
        """Records a training that gave nothing to build."""
        blanks: dict[str, Any] = dict.fromkeys(
            ("arena_region", "station", "config_key", "code_key"), ""
        )
        blanks |= dict.fromkeys(
            ("arena_bytes", "predicted_cycles", "build_seconds", "run_seconds"), 0
        )
        record = Record(
            trial=self._writer.next_trial,
            outcome="pruned" if is_pruned else "failed",
            origin="training",
            trained=trained,
            timing=self.contents.origin.identity.timing,
            error=" ".join(error.split())[:500],
            elapsed_seconds=round(self.elapsed_seconds, 3),
            **blanks,
        )
        return self._enter(record, None, log)

    @contextmanager
    def keeping_views(self) -> Iterator[None]:
        """Leaves the views up to date, however the work inside ends."""
        try:
            yield
        except BaseException:
            with suppress(OSError):  # a full disk must not hide why the run stopped
                self.refresh_views(force=True)
            raise
        self.refresh_views(force=True)

    def _enter(self, record: Record, detail: Detail | None, log: str) -> tuple[Record, Row]:
        self._writer.add(record, detail, log)
        self.searched += record.confirms is None
        row = row_of(record, self.contents.of(record.candidate))
        self.front = self._front_of([*self.front, row])
        row["pareto"] = any(member is row for member in self.front)
        return record, row

    def refresh_views(self, *, force: bool = False) -> None:
        started = time.monotonic()
        if force or started >= self._views_due:
            write_views(self._writer.folder, running=not force)
            pause = (time.monotonic() - started) / _VIEW_SHARE
            self._views_due = time.monotonic() + max(pause, _LEAST_VIEW_SECONDS)

    def _selftest(self, work: Work) -> dict[str, str]:
        key = self._writer.models[work.track], Feeding.of(work.plan)
        if key not in self._selftests:
            self._selftests[key] = SelfTests(*key)
        return self._selftests[key].files(work.plan)

    def _front_of(self, rows: Sequence[Row]) -> list[Row]:
        return front_of(rows, self.contents.objectives)
