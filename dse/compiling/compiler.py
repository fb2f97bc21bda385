"""`dse compile`: a C library with no search, toolchain or board."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import codegen
from codegen.config import Config
from dse.compiling.chip import load_hardware
from dse.compiling.clock import parse_clock
from dse.compiling.growth import changes_of, check_growth, parse_growth
from dse.compiling.planning import Planned, plan_model
from dse.energy import Power
from dse.errors import ModelledLatencyWarning
from dse.limits import Limits, tightness, wanted_headroom
from dse.models.sources import Data, load_model
from dse.results.export import Figures, Layout, Library, write_export
from dse.results.export.architecture import architecture_of
from dse.results.export.config_file import Predicted
from dse.results.export.image import with_image
from dse.results.export.name import DEFAULT_NAME, check_name
from dse.results.export.sections import srams_of
from dse.tflite.input_shapes import InputShapes
from dse.updates import input_options


@dataclass(frozen=True)
class Compiled:
    """What `compile` wrote."""

    folder: Path
    library: Library
    planned: Planned
    remarks: tuple[str, ...]

    @property
    def config(self) -> Config:
        return self.library.config

    @property
    def previous(self) -> Predicted | None:
        """The figures in the config file that it was rebuilt from."""
        return self.planned.stored.predicted

    @property
    def figures(self) -> Figures:
        return self.library.figures


def compile(
    model: str | Path | bytes,
    out: str | Path,
    *,
    config: str | Path | Config | None = None,
    updates: Mapping[str, Any] | None = None,
    max_sram: int | str | None = None,
    max_flash: int | str | None = None,
    max_latency: str | None = None,
    max_growth: str | float | None = None,
    board: str | Path | None = None,
    clock: int | str | None = None,
    power: Mapping[str, Any] | None = None,
    name: str | None = None,
    calibration: str | Path | Sequence[Path] | Mapping[str, Any] | Data | None = None,
    input_shapes: InputShapes | None = None,
    accept_loss: bool = False,
    image: bool = False,
    force: bool = False,
) -> Compiled:
    """Write the library with the fastest predicted Config within the limits.

    With only `max_latency` it is the smallest. `config` is an export's `config.yaml`, whose board,
    clock and limits hold again unless others are given. `updates` has the dotted keys of `-u`.
    """
    asked = Limits.from_options(max_sram=max_sram, max_flash=max_flash, max_latency=max_latency)
    allowed_growth = None if max_growth is None else parse_growth(max_growth)
    named, rate = None if board is None else load_hardware(board), parse_clock(clock)
    samples = Data.of(calibration, "calibration")
    source = load_model(
        model,
        samples,
        input_shapes=input_shapes,
        options=input_options(updates or {}),
        accept_loss=accept_loss,
    )
    planned = plan_model(source, config, updates or {}, asked, named, rate)
    plan, limits, chip = planned.plan, planned.limits, planned.chip
    source = replace(source, notes=source.notes or planned.stored.notes)
    name = check_name(name or planned.stored.name or DEFAULT_NAME)
    if allowed_growth is not None:
        check_growth(changes_of(planned), allowed_growth)
    figures = planned.figures(Power.of(power))
    library = Library(
        name=name,
        sources=codegen.generate(plan, name=name, notes=source.notes),
        config=plan.config,
        target=plan.target,
        layout=Layout.of(plan),
        figures=figures,
        limits=limits,
        model=source,
        architecture=architecture_of(source.data),
        plan=plan,
        srams=srams_of(chip.board),
    )
    library = with_image(library) if image else library
    inputs = [
        *([] if isinstance(model, bytes) else [Path(model)]),
        *(samples.data if samples else ()),
    ]
    if isinstance(config, str | Path) and Path(config).is_file():
        inputs.append(Path(config))
    paths = write_export(library, Path(out), force=force, inputs=inputs)
    deadline = limits.within_period(plan.config.input.period).latency
    if tight := tightness(
        figures.latency_ms or 0, deadline, wanted_headroom("predicted", chip.rough)
    ):
        warnings.warn(f"This build {tight}", ModelledLatencyWarning, stacklevel=2)
    remarks = (*source.notes, *source.remarks, *planned.remarks)
    if Power.of(power).idle_current and not figures.draw:
        remarks += (
            f"No power is given, since the energy of {chip.name or 'an unnamed chip'} is unknown. "
            "Give your own figure, as in --cycle-energy 45uA/MHz.",
        )
    if not paths.usual:
        remarks += (
            f"{out} holds another library too, so this one's README is {paths.readme} and its "
            f"config is {paths.config}.",
        )
    return Compiled(Path(out), library, planned, remarks)
