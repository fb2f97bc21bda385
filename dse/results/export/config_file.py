"""`config.yaml`: a Config, with what it was made for and what it took."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict
from ruamel.yaml.comments import CommentedMap, CommentedSeq

import codegen
from codegen.config import Config
from codegen.errors import ConfigError
from dse.errors import InputError
from dse.limits import Limits
from dse.models.sources import ModelSource
from dse.results.export.architecture import architecture_of, first_difference
from dse.results.export.exported import ambiguity, libraries_in
from dse.results.export.library import Library
from dse.results.export.paths import USUAL
from dse.results.export.usage import Port, Usage
from dse.search_spaces.choices import with_todays_variants
from dse_base.target import Target
from dse_base.validation import Hertz, check_format, validate
from dse_base.yaml_file import dump_yaml, read_yaml

FORMAT = 1
_HEAD = """\
# Rebuild this library, on these weights or on retrained ones:
#     dse compile MODEL --config {file} -o DIR
# Per-layer keys are the model file's operator indices. A knob that you delete is chosen afresh.
"""


class Predicted(BaseModel):
    sram_bytes: int
    flash_bytes: int
    cycles: int | None = None


class MadeFor(BaseModel):
    """What a rebuild takes from the stored figures."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    board: str | None = None
    clock_hz: Hertz | None = None
    rough: bool = False
    assumes: str | None = None
    untimed: str | None = None


class _Model(BaseModel):
    name: str
    sha256: str
    notes: tuple[str, ...] = ()
    architecture: tuple[str, ...]


class _Record(BaseModel):
    """The keys beside the Config's own. A hand-written file needs none of them."""

    model_config = ConfigDict(extra="forbid")

    format: int = FORMAT
    name: str | None = None
    limits: Limits = Limits()
    target: Target | None = None
    predicted: Predicted | None = None
    figures: MadeFor = MadeFor()
    interface: dict[str, Any] | None = None  # for `hil.connect`
    model: _Model | None = None


@dataclass(frozen=True)
class ConfigFile:
    config: Config
    name: str | None = None
    limits: Limits = Limits()  # noqa: RUF009 (frozen)
    predicted: Predicted | None = None
    remarks: tuple[str, ...] = ()
    target: Target | None = None
    made_for: MadeFor = MadeFor()  # noqa: RUF009 (frozen)
    notes: tuple[str, ...] = ()  # what the export said of the model, if this is the very same


def dump_config(library: Library, file: str) -> str:
    layout, model = library.layout, library.model
    config = library.config.to_dict()
    if isinstance(config["streams"], list):
        on_one_line = CommentedSeq(config["streams"])
        on_one_line.fa.set_flow_style()
        config["streams"] = on_one_line
    known = vars(library.figures) | {"draw": None, "life": None}
    figures = {key: value for key, value in known.items() if value is not None}
    values = {
        "format": FORMAT,
        "name": library.name,
        "figures": figures,
        "limits": library.limits.model_dump(mode="json", exclude_none=True),
        **config,
        **({"target": library.target.model_dump(mode="json")} if library.target else {}),
        "predicted": {
            "sram_bytes": layout.sram_bytes,
            "flash_bytes": layout.flash_bytes,
            **({} if library.figures.untimed else {"cycles": round(layout.cycles)}),
        },
        "interface": _interface(library.usage),
        "model": {
            "name": model.name,
            "sha256": model.sha256,
            **({"notes": list(model.notes)} if model.notes else {}),
            **({"parameters": dict(model.parameters)} if model.parameters else {}),
            "architecture": list(library.architecture),
        },
    }
    return _HEAD.format(file=file) + dump_yaml(values)


def _interface(usage: Usage) -> dict[str, list[CommentedMap]]:
    def entry(port: Port) -> CommentedMap:
        on_one_line = CommentedMap(port.spec)
        on_one_line.fa.set_flow_style()
        return on_one_line

    return {"inputs": list(map(entry, usage.inputs)), "outputs": list(map(entry, usage.outputs))}


def config_in(path: Path, model: ModelSource) -> Path:
    """The config file that `path` stands for. Of a folder's libraries, it is that of `model`."""
    if not path.is_dir():
        return path
    found = libraries_in(path)
    if len(found) < 2:
        return found[0].config if found else path / USUAL.config
    made_from = [(each, _model_in(each.config)) for each in found if each.config.is_file()]
    wanted = {"sha256": model.sha256, "architecture": list(architecture_of(model.data))}
    for key, value in wanted.items():
        if len(matching := [each for each, made in made_from if made.get(key) == value]) == 1:
            return matching[0].config
    raise ambiguity(found)


def _model_in(path: Path) -> Mapping[str, Any]:
    model = read_yaml(path).get("model")
    return model if isinstance(model, Mapping) else {}


def read_config(path: Path, model: ModelSource) -> ConfigFile:
    """Read an export's `config.yaml`, or a bare Config, for use on `model`."""
    path = config_in(path, model)
    values = read_yaml(path)
    check_format(values, FORMAT, path)
    own = {key: values.pop(key) for key in _Record.model_fields if key in values}
    record = validate(_Record, {k: v for k, v in own.items() if v is not None}, path)
    try:
        config = Config.from_dict({k: v for k, v in values.items() if v is not None})
    except ConfigError as error:
        raise InputError(f"{path}: {error}") from None
    remarks: tuple[str, ...] = ()
    if record.model and record.model.sha256 != model.sha256:
        if difference := first_difference(record.model.architecture, architecture_of(model.data)):
            raise InputError(
                f"{path} was made for another architecture: {difference}. "
                "Compile without --config, or search again with dse run."
            )
        config, remarks = carry_over(
            with_todays_variants(config), model.graph, record.target or Target()
        )
    notes = record.model.notes if record.model and record.model.sha256 == model.sha256 else ()
    return ConfigFile(
        config,
        record.name,
        record.limits,
        record.predicted,
        remarks,
        record.target,
        record.figures,
        notes,
    )


def carry_over(
    config: Config, graph: codegen.Graph, target: Target, to: str = "these weights"
) -> tuple[Config, tuple[str, ...]]:
    """`config` for retrained weights or another core, either of which can rule choices out."""
    knobs = codegen.knobs(graph, Config(input=config.input, prune=config.prune), target=target)
    changes: dict[str, Any] = {}
    reopened: set[int] = set()
    if isinstance(config.kernels, Mapping):
        kept = {i: name for i, name in config.kernels.items() if name in knobs.kernels.get(i, ())}
        reopened |= config.kernels.keys() - kept.keys()
        changes["kernels"] = kept
    if isinstance(config.inplace, Mapping):
        changes["inplace"] = {i: flag for i, flag in config.inplace.items() if i in knobs.inplace}
        reopened |= {i for i, flag in config.inplace.items() if flag and i not in knobs.inplace}
    if isinstance(config.streams, tuple):
        legal = [run for run in config.streams if any({*run} <= {*r} for r in knobs.streamable)]
        if len(legal) < len(config.streams):
            reopened |= {index for run in config.streams if run not in legal for index in run}
            changes["streams"] = "auto"
    remark = (
        f"The stored choices for layers {', '.join(map(str, sorted(reopened)))} do not apply to "
        f"{to}, and were chosen afresh."
    )
    return config.replace(**changes), (remark,) if reopened else ()
