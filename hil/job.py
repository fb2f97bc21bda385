"""What is asked of a board, and what comes back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from dse_base.tensors import TensorSpec
from hil.errors import HilError
from hil.stimuli import Explicit, Stimulus, seeded_stimuli

Timing = Literal["measured", "modelled"]


@dataclass(frozen=True)
class Job:
    """A model library, and the inputs to run it on. The first stimulus is the one that is timed."""

    files: Mapping[str, str] = field(repr=False)
    inputs: tuple[TensorSpec, ...]
    stimuli: tuple[Stimulus, ...] = seeded_stimuli()
    opt_level: str = "O2"
    arena_region: str | None = None
    expected_cycles: float | None = None
    keep_outputs: bool = False
    label: str = ""
    name: str = "model"
    steps: int = 1  # for a model with state, in a seeded stimulus
    timed: bool = True  # if not, the stimuli are only run, and every figure of time is 0
    first_step: int = 0  # 0 starts with a reset; any other goes on from the board's last step

    def __post_init__(self) -> None:
        if not self.stimuli:
            raise HilError("A job needs at least one stimulus.")
        for stimulus in self.stimuli:
            if isinstance(stimulus, Explicit):
                stimulus.arrays(self.inputs)

    @property
    def traced(self) -> bool:
        return f"{self.name}_traced.h" in self.files

    def steps_of(self, stimulus: Stimulus) -> int:
        return stimulus.steps if isinstance(stimulus, Explicit) else self.steps

    @property
    def cycle_limit(self) -> int:
        """A run or a step that takes longer has hung."""
        if self.expected_cycles is None:
            return 40_000_000_000
        return int(20 * self.expected_cycles) + 100_000_000


@dataclass(frozen=True)
class StimulusResult:
    """Tensors are checksummed in the traced build, outputs in the timed one.

    Checksums cover all the steps of a sequence, and `outputs` are the last step's.
    """

    tensor_checksums: tuple[int, ...]
    output_checksums: tuple[int, ...]
    outputs: tuple[bytes, ...] = ()


@dataclass(frozen=True)
class Measurement:
    """With an `error`, `fault` says whether the code or the farm is to blame; figures are 0."""

    timing: Timing
    clock_hz: int
    rough: bool = False
    error: str | None = None
    fault: Literal["build", "farm"] | None = None
    cycles: int = 0  # the median of the repeats
    cycles_spread: int = 0  # the slowest repeat less the fastest
    instructions: int | None = None
    layer_cycles: tuple[int, ...] = ()
    arena_bytes: int = 0
    state_bytes: int = 0
    stack_bytes: int = 0
    sram_bytes: int = 0
    flash_bytes: int = 0
    guards_intact: bool = True
    results: tuple[StimulusResult, ...] = ()
    station: str = ""
    build_id: str = ""
    build_seconds: float = 0.0
    run_seconds: float = 0.0
    log: str = field(default="", repr=False)

    @property
    def ok(self) -> bool:
        return self.error is None

    @property
    def latency_ms(self) -> float:
        return 1000 * self.cycles / self.clock_hz
