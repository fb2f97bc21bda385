"""What a trial costs, and whether that grows in a long run."""

import time
import uuid
from collections.abc import Iterable
from contextlib import nullcontext, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import psutil
from numpy.typing import NDArray

import codegen
import hil
from dse.results.runs.leaderboard import Row
from dse.study.candidates import Study
from dse.study.progress import Progress, Status
from dse.study.proposer import Proposal, Proposer
from dse.study.runner import search
from experiments.figures import Section
from experiments.search_benchmark.replay import ReplayBoard, distorted, setup_of, study_of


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


def throughput(model: str, trials: int, out: Path | None) -> Section:
    cold = _cold_trial(model)
    study, watch = _uncached_study(model, trials), Stopwatch()
    with TemporaryDirectory() as folder:
        search(study, out or Path(folder) / "run", watch)
    half = len(watch.laps) // 2
    warm = (watch.laps[-1] - watch.laps[half]) / len(watch.laps[half + 1 :])
    whole, driver = watch.laps[-1] - watch.laps[0], watch.driver[-1] - watch.driver[0]

    def row(
        what: str, seconds: Iterable[float | None], shares: Iterable[float] = ()
    ) -> dict[str, object]:
        elapsed, cpu = (None if value is None else round(float(value), 1) for value in seconds)
        heads = ("share of elapsed", "share of CPU")
        percentages = {head: f"{share:.0%}" for head, share in zip(heads, shares, strict=False)}
        return {"what": what, "elapsed, s": elapsed, "CPU, s": cpu, **percentages}

    return {
        "cold": row("a cold trial", cold),
        "warm": row("a warm trial, against the cold one", warm, warm / cold),
        "search": row(f"a search of {len(watch.laps) - 1} trials", whole),
        "driver": row("its driver, against the search", (None, driver), driver / whole),
    }


def _cold_trial(model: str) -> NDArray[np.float64]:
    """A full build and a fresh Renode, with the machine to itself and no Ray to start."""
    setup = setup_of(_uncached_study(model, 1))
    plan, started = codegen.plan(setup.model.graph), clocks()
    with hil.Bench(setup.target) as bench:
        if error := bench.run(setup.check.job(plan)).error:
            raise RuntimeError(error)
        return clocks() - started


def _uncached_study(model: str, trials: int) -> Study:
    """A flag that no earlier build had misses the object cache, and leaves the user's alone."""
    return study_of(model, cflags=[f"-DBENCHMARK_{uuid.uuid4().hex}"], trials=trials)


def scale(model: str, trials: int, sampler: str) -> Section:
    """CPU time and disk for each trial, over the twentieth of the run that ends there."""
    study = study_of(model, trials=trials, sampler=sampler)
    board = ReplayBoard(distorted(lambda *_: 1.0, seed=0), study.candidates[0].platform.clock_hz)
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
        search(study, Path(folder) / "run", Meter(), open_evaluator=lambda *_: nullcontext(board))
    rows = {}
    for key, end in (("early", 2 * window), ("late", max(totals))):
        proposal, work, disk = ((totals[end] - totals[end - window]) / window).tolist()
        rows[key] = {
            "at trial": end,
            "a proposal, CPU ms": round(proposal * 1000),
            "all the driver's work a trial, CPU ms": round(work * 1000),
            "the driver's memory, MB": memory[end],
            "disk a trial, kB": round(disk / 1024, 1),
        }
    return rows
