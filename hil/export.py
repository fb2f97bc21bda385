"""Reading a folder that `dse export` or `dse compile` wrote."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dse_base.tensors import TensorSpec
from dse_base.yaml_file import YamlError, read_yaml
from hil.errors import HilError
from hil.job import Job

_CURE = "give a folder that `dse export` or `dse compile` wrote."
_SIDES = ("inputs", "outputs")


@dataclass(frozen=True, init=False)
class TensorDetails(TensorSpec):
    """A tensor, with its position among the model's inputs, or among its outputs."""

    index: int

    def __init__(self, index: int, **spec: Any) -> None:
        super().__init__(**spec)
        vars(self).update(index=index)


@dataclass(frozen=True)
class Export:
    job: Job
    inputs: tuple[TensorDetails, ...]
    outputs: tuple[TensorDetails, ...]
    keeps_state: bool = False


def read_export(folder: Path) -> Export:
    try:
        config = read_yaml(folder / "config.yaml")
    except YamlError:
        raise HilError(f"{folder} has no readable config.yaml: {_CURE}") from None
    name = str(config.get("name", "model"))
    files = {
        path.name: path.read_text(encoding="utf-8", errors="replace")
        for path in folder.glob("*.[ch]")
    }
    header = files.get(f"{name}.h", "")
    interface = config.get("interface") or _interface_in(header)
    try:
        inputs, outputs = (_numbered(interface[side]) for side in _SIDES)
    except (KeyError, TypeError, ValueError):
        raise HilError(f"{folder}/config.yaml has a damaged interface: export it again.") from None
    if not (header and inputs and outputs):
        raise HilError(f"{folder / name}.h is missing, or names no inputs and outputs: {_CURE}")
    figures = config.get("figures")
    job = Job(
        files,
        inputs,
        opt_level=str(config.get("opt_level", "O2")),
        arena_region=config.get("arena_region"),
        expected_cycles=figures.get("cycles") if isinstance(figures, dict) else None,
        keep_outputs=True,
        label=folder.name,
        name=name,
    )
    return Export(job, inputs, outputs, f"#define {name.upper()}_STATE_BYTES " in header)


def _numbered(entries: Sequence[Mapping[str, Any]]) -> tuple[TensorDetails, ...]:
    return tuple(TensorDetails(index, **entry) for index, entry in enumerate(entries))


def _interface_in(header: str) -> dict[str, list[dict[str, Any]]]:
    """Reads the header of release 0.1.0, whose config.yaml has no interface."""
    tensors = re.finditer(
        r"/\* (?P<name>.*): (?P<dtype>u?int\d+),.*\*/\s*"
        r"#define \w+_(?P<side>INPUT|OUTPUT)_\d+_BYTES .*\s*"
        r"#define \w+_SHAPE \{(?P<shape>.*)\}\s*"
        r"#define \w+_SCALE (?P<scale>\S+)f\s*"
        r"#define \w+_ZERO_POINT \((?P<zero_point>.*)\)",
        header,
    )
    interface: dict[str, list[dict[str, Any]]] = {side: [] for side in _SIDES}
    for values in (tensor.groupdict() for tensor in tensors):
        side = values.pop("side").lower() + "s"
        interface[side].append(values | {"shape": values["shape"].split(",")})
    return interface
