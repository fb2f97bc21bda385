"""What a trial costs, and whether that grows in a long run."""

import time
import uuid
from contextlib import nullcontext, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import psutil
from numpy.typing import NDArray

import codegen
import hil
from dse.runs.leaderboard import Row
from dse.study.progress import Progress, Status
from dse.study.proposer import Proposal, Proposer
from dse.study.runner import search
from dse.study.setup import Setup
from experiments.search_benchmark.replay import ReplayBoard, distorted, setup_for

THROUGHPUT_HEAD = ("", "elapsed s", "CPU s", "share of elapsed", "share of CPU")
SCALE_HEAD = ("trials", "a proposal, ms", "all the driver's work, ms", "memory, MB", "disk, kB")


def clocks() -> NDArray[np.float64]:
    """Seconds elapsed, and seconds of CPU in this process and all that it has started."""
    driver, cpu = psutil.Process(), 0.0
    for process in (driver, *driver.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            cpu += sum(process.cpu_times()[:4])  # its own, and its finished children's
    return np.array([time.monotonic(), cpu])


class Stopwatch(Progress):
    """Notes the clocks at the end of each trial."""

    def __init__(self) -> None:
        self.laps, self.driver = [clocks()], [time.process_time()]

    def update(self, status: Status, finished: Row | None = None) -> None:
        if finished:
            self.laps.append(clocks())
            self.driver.append(time.process_time())


def throughput(model: str, trials: int, out: Path | None) -> list[tuple[object, ...]]:
    cold = _cold_trial(model)
    setup, watch = _uncached_setup(model, trials), Stopwatch()
    with TemporaryDirectory() as folder:
        search(setup, out or Path(folder) / "run", watch)
    half = len(watch.laps) // 2
    warm = (watch.laps[-1] - watch.laps[half]) / len(watch.laps[half + 1 :])
    whole, driver = watch.laps[-1] - watch.laps[0], watch.driver[-1] - watch.driver[0]
    return [
        ("a cold trial", *cold.tolist(), "", ""),
        ("a warm trial", *warm.tolist(), *(f"{share:.1%}" for share in warm / cold)),
        (f"the search, {len(watch.laps) - 1} trials", *whole.tolist(), "", ""),
        ("its driver", "", driver, *(f"{share:.1%}" for share in driver / whole)),
    ]


def _cold_trial(model: str) -> NDArray[np.float64]:
    """A full build and a fresh Renode, with the machine to itself and no Ray to start."""
    setup = _uncached_setup(model, 1)
    plan, started = codegen.plan(setup.model.graph), clocks()
    with hil.Bench(setup.target) as bench:
        if error := bench.run(setup.check.job(plan)).error:
            raise RuntimeError(error)
        return clocks() - started


def _uncached_setup(model: str, trials: int) -> Setup:
    """A flag that no earlier build had misses the object cache, and leaves the user's alone."""
    return setup_for(model, cflags=[f"-DBENCHMARK_{uuid.uuid4().hex}"], trials=trials)


def scale(model: str, trials: int, sampler: str) -> list[tuple[int, int, int, int, float]]:
    """CPU time and disk for each trial, over the twentieth of the run that ends there."""
    setup = setup_for(model, trials=trials, sampler=sampler)
    board = ReplayBoard(distorted(lambda *_: 1.0, seed=0), setup.target.clock_hz)
    window, proposing, ask = max(trials // 20, 1), 0.0, Proposer.ask
    totals: dict[int, NDArray[np.float64]] = {}
    memory: dict[int, int] = {}

    def timed_ask(proposer: Proposer) -> Proposal | None:
        nonlocal proposing
        started = time.process_time()
        proposal = ask(proposer)
        proposing += time.process_time() - started
        return proposal

    class Meter(Progress):
        def update(self, status: Status, finished: Row | None = None) -> None:
            if finished and status.done % window == 0:
                disk = sum(entry.stat().st_size for entry in Path(folder).rglob("*"))
                totals[status.done] = np.array([proposing, time.process_time(), disk])
                memory[status.done] = psutil.Process().memory_info().rss >> 20

    with TemporaryDirectory() as folder, patch.object(Proposer, "ask", timed_ask):
        search(setup, Path(folder) / "run", Meter(), open_evaluator=lambda _: nullcontext(board))
    rows = []
    for end in (2 * window, max(totals)):
        proposal, work, disk = ((totals[end] - totals[end - window]) / window).tolist()
        rows.append((end, round(proposal * 1000), round(work * 1000), memory[end], disk / 1024))
    return rows
