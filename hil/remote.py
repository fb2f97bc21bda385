"""A board from Python, in the manner of TFLite's interpreter."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

import boards
from hil.build.toolchain import BuildTarget, Toolchain
from hil.errors import BuildFault, HilError
from hil.export import Export, TensorDetails, read_export
from hil.farm.bench import Bench
from hil.farm.file import Farm, load_farm
from hil.farm.station import Order, order_for
from hil.job import Measurement, Timing
from hil.stimuli import Explicit

DEFAULT_BOARD = "nucleo-l4r5zi"


@dataclass(frozen=True)
class RunTiming:
    cycles: int
    latency_ms: float
    clock_hz: int
    kind: Timing
    rough: bool
    station: str


class RemoteBoard:
    """Made by `connect`. The board is this object's alone until it is closed."""

    def __init__(self, bench: Bench) -> None:
        self._bench = bench
        self._loaded: tuple[Export, Order] | None = None
        self._inputs: dict[int, bytes] = {}
        self._last: Measurement | None = None
        self._steps_done: int | None = 0  # None if a step failed, so that the state is unknown

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._bench.close()

    def load(self, folder: str | Path) -> None:
        """Build an export. The first `invoke` flashes it, and later ones do not."""
        export, target = read_export(Path(folder)), self._bench.target
        if export.job.arena_region not in target.board.regions:  # It was tuned on another board.
            export = replace(export, job=replace(export.job, arena_region=None))
        try:
            image = self._bench.build(export.job, target)
        except BuildFault as fault:
            raise HilError(f"{folder} cannot run on {target.board.name}: {fault}.") from None
        self._loaded = export, order_for(target, export.job, image, single_run=True)
        self._inputs, self._last, self._steps_done = {}, None, 0

    @property
    def inputs(self) -> tuple[TensorDetails, ...]:
        return self._require_loaded()[0].inputs

    @property
    def outputs(self) -> tuple[TensorDetails, ...]:
        return self._require_loaded()[0].outputs

    def set_input(self, index: int | str, values: ArrayLike) -> None:
        """`index` is a position or a name.

        Values are already quantised, and stay set for later runs.
        """
        tensor, array = _choose(self.inputs, index, "input"), np.asarray(values)
        same_shape = array.shape == tensor.shape or (1, *array.shape) == tensor.shape
        if array.dtype != tensor.dtype or not same_shape:
            raise HilError(
                f"Input {tensor.name} is {tensor.dtype} of shape {tensor.shape}, "
                f"and the values are {array.dtype} of shape {array.shape}."
            )
        self._inputs[tensor.index] = array.tobytes()

    def reset(self) -> None:
        """The next `invoke` starts a new sequence. A model with no state needs none."""
        self._require_loaded()
        self._steps_done = 0

    def invoke(self) -> None:
        """One run or, for a model with state, the next step."""
        export, order = self._require_loaded()
        if (step := self._steps_done) is None:
            raise HilError("The last step failed, so the model's state is unknown: call reset.")
        for tensor in export.inputs:
            if tensor.index not in self._inputs:
                raise HilError(f"Input {tensor.name} has no values: call set_input first.")
        self._last = None
        stimulus = Explicit(tuple(self._inputs[tensor.index] for tensor in export.inputs))
        job = replace(order.job, stimuli=(stimulus,), first_step=step)
        self._steps_done = None if export.keeps_state else 0
        measurement = self._bench.carry_out(replace(order, job=job))
        if not measurement.ok:
            raise HilError(f"The model failed on {measurement.station}: {measurement.error}.")
        self._last, self._steps_done = measurement, step + export.keeps_state

    def get_output(self, index: int | str = 0) -> NDArray[Any]:
        tensor = _choose(self.outputs, index, "output")
        data = self._require_run().results[0].outputs[tensor.index]
        return np.frombuffer(data, tensor.dtype).reshape(tensor.shape).copy()

    def timing(self) -> RunTiming:
        """The timing of the last `invoke` alone, with no warm-up and without the transfer of its
        data.
        """
        last = self._require_run()
        return RunTiming(
            last.cycles, last.latency_ms, last.clock_hz, last.timing, last.rough, last.station
        )

    def _require_loaded(self) -> tuple[Export, Order]:
        if self._loaded is None:
            raise HilError("No model is loaded: call load with an export's folder first.")
        return self._loaded

    def _require_run(self) -> Measurement:
        if self._last is None:
            raise HilError("There is no result yet: call invoke first.")
        return self._last


def connect(
    farm: str | Path | Farm | None = None,
    board: str | Path | None = None,
    *,
    clock_hz: int | None = None,
    toolchain: Toolchain | None = None,
) -> RemoteBoard:
    """Take a board of a farm or, with no farm, start Renode here.

    `board` is the name of one board in the farm file, or a kind, of which any free one will do.
    By default it is the kind of the farm's first enabled board.
    """
    farm = farm if farm is None or isinstance(farm, Farm) else load_farm(farm)
    slots = farm.settings.boards if farm else ()
    named = next((slot for slot in slots if slot.name == board), None)
    if named and not named.enabled:
        raise HilError(f"{board} is disabled: set `enabled: true` if its flash may be erased.")
    first = None if board else next((slot for slot in slots if slot.enabled), None)
    slot = named or first
    try:
        kind = farm.board_of(slot) if farm and slot else boards.load(board or DEFAULT_BOARD)
        target = BuildTarget(kind, toolchain or Toolchain.find(), clock_hz)
    except boards.BoardError as error:
        names = ", ".join(slot.name for slot in slots)
        raise HilError(f"{error} The farm has {names}." if names else str(error)) from None
    bench = Bench(target, farm, slot=named)
    try:
        bench.take_board()
    except BaseException:
        bench.close()
        raise
    return RemoteBoard(bench)


def _choose(tensors: tuple[TensorDetails, ...], key: int | str, side: str) -> TensorDetails:
    for tensor in tensors:
        if key in (tensor.index, tensor.name):
            return tensor
    known = ", ".join(f"{tensor.index} ({tensor.name})" for tensor in tensors)
    raise HilError(f"The model has no {side} {key!r}. It has {known}.")
