"""Builds a generated library and runs it on a board.

Importing this package is light and works on any system. Ray starts with a Pool, or on a cluster.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dse_base.seeded_inputs import Seeded
from hil.build.toolchain import BuildTarget, Toolchain
from hil.errors import FarmExhausted, HilError, WorkerLost
from hil.farm.events import Event, summarise_events
from hil.farm.file import Farm, load_farm, timing_of
from hil.job import Job, Measurement, StimulusResult, Timing
from hil.stimuli import Explicit, Stimulus, checksum, seeded_stimuli

if TYPE_CHECKING:
    from hil.farm.bench import Bench, run_job
    from hil.farm.hosts.workers import Worker
    from hil.farm.pool import Pool
    from hil.remote import RemoteBoard, connect

_POSIX_ONLY = {
    "Bench": "farm.bench",
    "run_job": "farm.bench",
    "Pool": "farm.pool",
    "Worker": "farm.hosts.workers",
    "RemoteBoard": "remote",
    "connect": "remote",
}

__all__ = [
    "Bench",
    "BuildTarget",
    "Event",
    "Explicit",
    "Farm",
    "FarmExhausted",
    "HilError",
    "Job",
    "Measurement",
    "Pool",
    "RemoteBoard",
    "Seeded",
    "Stimulus",
    "StimulusResult",
    "Timing",
    "Toolchain",
    "Worker",
    "WorkerLost",
    "checksum",
    "connect",
    "load_farm",
    "run_job",
    "seeded_stimuli",
    "summarise_events",
    "timing_of",
]


def __getattr__(name: str) -> Any:
    if name not in _POSIX_ONLY:
        raise AttributeError(f"module 'hil' has no attribute {name!r}")
    try:
        return getattr(import_module(f"hil.{_POSIX_ONLY[name]}"), name)
    except ModuleNotFoundError as error:
        if error.name not in ("fcntl", "termios"):
            raise
        raise HilError("Running on a board needs Linux. On Windows, use WSL 2.") from None
