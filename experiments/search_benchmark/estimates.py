"""How much quicker `dse.estimate` is than `dse.compile`, and how far their figures differ."""

import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import dse
from dse.models.make import Network
from dse.results.export import Figures
from experiments.figures import Section

_FIGURES = ("cycles", "sram_bytes", "flash_bytes")


def compare(model: str) -> Section:
    """Each call has a process of its own, since the planner remembers a model."""
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        (slow, exact), (quick, estimate) = pool.map(_timed, [model] * 2, (True, False))
    difference = max(abs(getattr(estimate, key) / getattr(exact, key) - 1) for key in _FIGURES)
    name = Path(model.removeprefix("zoo:")).stem
    row = {
        "model": name,
        "`dse.compile`, s": round(slow, 2),
        "`dse.estimate`, s": round(quick, 2),
        "difference": f"{difference:.1%}",
    }
    return {name: row}


def _timed(model: str, compiling: bool) -> tuple[float, Figures]:
    net = Network(0)
    other = net.build(net.depthwise(net.conv(net.input((1, 8, 8, 4)), 8, kernel=3)))
    with TemporaryDirectory() as folder:
        for each in (other, model):
            started = time.process_time()
            figures = dse.compile(each, folder).figures if compiling else dse.estimate(each)
        return time.process_time() - started, figures
