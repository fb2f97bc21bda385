"""The known-good build, which tells a bad board from a bad build."""

import time
from pathlib import Path

import numpy as np

from dse_base.tensors import TensorSpec
from dse_base.units import format_hertz
from hil.build.toolchain import BuildTarget
from hil.errors import BoardFault, BuildFault, HilError
from hil.job import Job, Measurement
from hil.link.session import DEAD_COUNTER, Session
from hil.stimuli import checksum

CLOCK_TOLERANCE = 0.05  # an internal oscillator is within 1% at room temperature, 4% when hot

_FOLDER = Path(__file__).parent / "known_good"
_INPUT = TensorSpec("pixels", (1, 8, 8, 4), "int8")


def self_test_job(tag: str = "") -> Job:
    """Each `tag` gives another build id, by which one board can be told from the next."""
    files = {path.name: path.read_text() for path in _FOLDER.glob("*.[ch]")}
    files["model.c"] += f"/* {tag.encode().hex()} */\n"
    return Job(files, (_INPUT,), expected_cycles=2000, label="self-test")


def check_self_test(job: Job, measurement: Measurement) -> None:
    for stimulus, result in zip(job.stimuli, measurement.results, strict=True):
        (values,) = stimulus.arrays(job.inputs)
        expected = (values.astype(np.int32) @ [1, 3, 5, 7]).astype(np.uint8)
        if result.output_checksums != (checksum(expected),):
            raise BoardFault("the self-test computed a wrong result")


def check_clock(session: Session, claimed_hz: int, seconds: float = 1.0) -> float:
    """The board's clock by the host's. The link's delays widen the bounds, so none can fail it."""
    first_asked = time.monotonic()
    first = session.read_clock()
    first_known = time.monotonic()
    time.sleep(seconds)
    second_asked = time.monotonic()
    cycles = (session.read_clock() - first) % 2**32
    slowest, fastest = (
        cycles / (time.monotonic() - first_asked),
        cycles / (second_asked - first_known),
    )
    if cycles == 0:
        raise BoardFault(DEAD_COUNTER)
    hertz = (slowest + fastest) / 2
    if fastest < claimed_hz * (1 - CLOCK_TOLERANCE) or slowest > claimed_hz * (1 + CLOCK_TOLERANCE):
        raise BoardFault(
            f"wrong clock: it counts about {format_hertz(round(hertz, -6))}, "
            f"not {format_hertz(claimed_hz)}"
        )
    return hertz


def unbuildable(target: BuildTarget, fault: BuildFault) -> HilError:
    """If even the self-test does not build, the fault is in the user's flags or board files."""
    return HilError(
        f"The test firmware for {target.board.name} {fault}. Check toolchain.cflags, the board's "
        "own files if it is yours, and `dse doctor`."
    )
