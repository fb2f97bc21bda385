"""A small model, and a board that takes no time, for testing all that lies around the real one."""

import random
from contextlib import nullcontext
from functools import cache

import hil
from dse.models.make import Network
from dse.results.runs.leaderboard import COLUMNS
from dse.study.candidates import prepare
from dse.study.evaluator import Result
from dse.study.experiment import load_experiment
from dse.study.progress import Progress
from dse.study.runner import search

PLAIN_ROW = dict.fromkeys(COLUMNS) | {
    "state": "ok",
    "timing": "modelled",
    "recipe": "original",
    "model": "m",
    "clock_hz": 1,
    "latency_ms": 1,
    "sram_bytes": 1000,
    "flash_bytes": 1000,
}
SIX_POINTS = {
    "n_patches": [1, 2, 3],
    "split_index": 2,
    "inplace": [True, False],
    "kernels": "auto",
    "streams": "none",
}


@cache
def small_model(seed=0, width=24, name=None):
    """Two inverted residual blocks and a classifier. Another seed is a retrained model."""
    net = Network(seed)
    x = net.conv(net.input((1, 24, 24, 3)), 8, kernel=3, activation="relu6", name=name)
    for stride, channels in ((2, 8), (1, 8)):
        y = net.conv(x, width, activation="relu6")
        y = net.conv(net.depthwise(y, stride=stride, activation="relu6"), channels)
        x = y if stride == 2 else net.add(x, y)
    return net.build(net.fully_connected(net.mean(net.conv(x, 16, activation="relu6")), 4))


def write_model(folder, file="small.tflite", **options):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / file).write_bytes(small_model(**options))
    return folder / file


def distortion(spread, seed=0):
    """A fixed factor between 1 / spread and spread for each layer and variant."""
    return lambda index, variant, mode: (
        spread ** random.Random(f"{seed} {index} {variant}").uniform(-1, 1)
    )


class SimulatedBoard:
    """Takes the predicted time of each layer, times `factor`.

    `trouble` maps a submission's number to "build", "farm", "mismatch" or an exception to raise.
    """

    capacity = 2

    def __init__(
        self, factor=None, trouble=None, timing="modelled", newest_first=False, unused_stack=0
    ):
        self.unused_stack = unused_stack
        self.factor = factor or distortion(1)
        self.trouble, self.timing, self.newest_first = trouble or {}, timing, newest_first
        self.plans, self.sources, self._waiting = [], [], []

    def submit(self, plan, sources, track):
        self.plans.append(plan)
        self.sources.append(dict(sources))
        self._waiting.append(len(self.plans) - 1)
        return self._waiting[-1]

    def wait(self):
        ticket = self._waiting.pop(-1 if self.newest_first else 0)
        plan, trouble = self.plans[ticket], self.trouble.get(ticket)
        if isinstance(trouble, BaseException):
            raise trouble
        if trouble in ("build", "farm"):
            error = f"hard fault at {0x8000000 + ticket:#x}" if trouble == "build" else "no reply"
            return [(ticket, Result(hil.Measurement(self.timing, 1, error=error, fault=trouble)))]
        layers = [round(x.cycles * self.factor(x.index, x.variant, x.mode)) for x in plan.layers]
        measurement = hil.Measurement(
            self.timing,
            120_000_000,
            cycles=1 if trouble else sum(layers),  # a wrong build would win, if it ranked
            layer_cycles=tuple(layers),
            stack_bytes=plan.stack_bytes - self.unused_stack,
            sram_bytes=plan.sram_bytes - self.unused_stack,
            flash_bytes=plan.flash_bytes,
            station="simulated",
        )
        return [
            (ticket, Result(measurement, trouble and "=layer 2 <b>differs</b> from the oracle"))
        ]


def simulate(folder, updates=None, *, board=None, farm=None, model=None, start_from=None):
    """Search into `folder / "run"`. `farm` is the board that a farm file stands for."""
    experiment = {"model": model or write_model(folder), "search": {"trials": 8}}
    board = board or SimulatedBoard()
    return search(
        prepare(load_experiment(experiment, updates)),
        folder / "run",
        Progress(),
        start_from,
        lambda farm_file, tracks: nullcontext(farm if farm_file else board),
    )
