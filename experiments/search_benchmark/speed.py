"""What a trial costs, and whether that grows in a long run."""

import os
import time
from contextlib import nullcontext
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from unittest.mock import patch

import psutil

from dse.runs.leaderboard import Row
from dse.study.progress import Progress, Status
from dse.study.runner import search
from experiments.search_benchmark.replay import ReplayBoard, distorted, setup_for

SCALE_HEAD = ("trials", "driver's CPU a trial, ms", "driver's memory, MB", "disk a trial, kB")


class Stopwatch(Progress):
    """Notes the clocks at the end of each trial."""

    def __init__(self) -> None:
        self.wall, self.cpu = [time.monotonic()], [time.process_time()]

    def update(self, status: Status, finished: Row | None = None) -> None:
        if finished:
            self.wall.append(time.monotonic())
            self.cpu.append(time.process_time())


def throughput(model: str, trials: int) -> list[tuple[str, str]]:
    setup = setup_for(model, trials=trials)
    with (
        TemporaryDirectory() as folder,
        patch.dict(os.environ, DSE_OBJECT_CACHE=f"{folder}/objects"),
    ):
        watch = Stopwatch()
        rows = search(setup, Path(folder) / "run", watch).run.rows()
        whole, driver = time.monotonic() - watch.wall[0], time.process_time() - watch.cpu[0]
    cold = watch.wall[1] - watch.wall[0]
    half = len(rows) // 2
    warm = (watch.wall[-1] - watch.wall[half]) / (len(rows) - half)
    return [
        ("trials", f"{len(rows)} in {whole:.0f} s, {sum(r['pareto'] for r in rows)} on the front"),
        ("cold trial", f"{cold:.1f} s, of which compiling {rows[0]['build_seconds']:.1f} s"),
        ("warm trial", f"{warm:.1f} s, {warm / cold:.0%} of a cold one"),
        ("  compiling", f"{median(row['build_seconds'] for row in rows[half:]):.1f} s"),
        ("  running", f"{median(row['run_seconds'] for row in rows[half:]):.1f} s"),
        ("driver's CPU", f"{driver:.1f} s, {driver / whole:.1%} of the run"),
    ]


def scale(model: str, trials: int, sampler: str) -> list[tuple[int, int, int, float]]:
    """Each figure is taken over the twentieth of the run that ends there."""
    setup = setup_for(model, trials=trials, sampler=sampler)
    board = ReplayBoard(distorted(lambda *_: 1.0, seed=0), setup.target.clock_hz)
    window = trials // 20
    samples: dict[int, tuple[float, int, int]] = {}
    with TemporaryDirectory() as folder:

        class Meter(Progress):
            def update(self, status: Status, finished: Row | None = None) -> None:
                if finished and status.done % window == 0:
                    disk = sum(path.stat().st_size for path in Path(folder).rglob("*"))
                    memory = psutil.Process().memory_info().rss
                    samples[status.done] = time.process_time(), memory, disk

        search(setup, Path(folder) / "run", Meter(), open_evaluator=lambda _: nullcontext(board))
    return [
        (
            end,
            round((samples[end][0] - samples[end - window][0]) / window * 1000),
            samples[end][1] >> 20,
            (samples[end][2] - samples[end - window][2]) / window / 1024,
        )
        for end in (2 * window, max(samples))
    ]
