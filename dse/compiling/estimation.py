"""`dse.estimate`: the figures of `dse.compile`, quickly and with nothing written."""

import gc
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dse.compiling.chip import load_hardware
from dse.compiling.clock import parse_clock
from dse.compiling.planning import plan_model
from dse.energy import Power
from dse.limits import Limits
from dse.models.sources import ModelSource, file_of, load_model
from dse.results.export import Figures
from dse.tflite.input_shapes import InputShapes
from dse.updates import input_options

_SRAM_RESOLUTION = 0.04


def estimate(
    model: Any,
    *,
    board: str | Path | None = None,
    clock: int | str | None = None,
    updates: Mapping[str, Any] | None = None,
    max_sram: int | str | None = None,
    max_flash: int | str | None = None,
    power: Mapping[str, Any] | None = None,
    example_inputs: Any = None,
    input_shapes: InputShapes | None = None,
) -> Figures:
    """Predicts the fastest build of a path, a .tflite's bytes, or a PyTorch or Keras model.

    A float model needs no training and no data. Its figures count on no dead filter.
    """
    asked, updates = (
        Limits.from_options(max_sram=max_sram, max_flash=max_flash),
        dict(updates or {}),
    )
    named = None if board is None else load_hardware(board)
    with _no_collections():
        state = input_options(updates).get("state")
        source = untrained_source(model, example_inputs, input_shapes, state)
        updates |= {"prune": False} if source.converted else {}
        planned = plan_model(
            source, None, updates, asked, named, parse_clock(clock), _SRAM_RESOLUTION
        )
        return planned.figures(Power.of(power))


def untrained_source(
    model: Any, example_inputs: Any, input_shapes: InputShapes | None, state: Any
) -> ModelSource:
    """Returns an int8 model as it is, and of any other a sketch, which is `converted`."""
    is_file = isinstance(model, str | Path | bytes)
    file = file_of(model) if is_file else None
    if is_file and not (file and file.needs_conversion(calibrated=True)):
        return load_model(model, input_shapes=input_shapes)
    from dse.convert.sketch import sketch

    data = sketch(file or model, example_inputs, input_shapes or {}, state)
    return ModelSource("the model", data, converted=True)


@contextmanager
def _no_collections() -> Iterator[None]:
    """Planning makes millions of small objects, and collecting takes a quarter of its time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
