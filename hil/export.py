"""Reading a folder that `dse export` or `dse compile` wrote."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from boards.yaml_file import YamlError, read_yaml
from hil.errors import HilError
from hil.job import Job
from hil.stimuli import Input

# The comment above a tensor's macros gives its name and type.
_TENSOR = re.compile(
    r"/\* (?P<name>.*): (?P<dtype>u?int\d+),.*\*/\s*"
    r"#define \w+_(?P<side>INPUT|OUTPUT)_(?P<index>\d+)_BYTES"
)


@dataclass(frozen=True)
class TensorDetails:
    index: int
    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[np.generic]
    scale: float
    zero_point: int


@dataclass(frozen=True)
class Export:
    job: Job
    inputs: tuple[TensorDetails, ...]
    outputs: tuple[TensorDetails, ...]


def read_export(folder: Path) -> Export:
    cure = "give a folder that `dse export` or `dse compile` wrote."
    try:
        config = read_yaml(folder / "config.yaml")
    except YamlError:
        raise HilError(f"{folder} has no readable config.yaml: {cure}") from None
    name = str(config.get("name", "model"))
    files = {
        path.name: path.read_text(encoding="utf-8", errors="replace")
        for path in folder.glob("*.[ch]")
    }
    header = files.get(f"{name}.h", "")

    def macro(tensor: re.Match[str], what: str) -> str:
        found = re.search(rf"_{tensor['side']}_{tensor['index']}_{what} (.*)", header)
        return found[1].strip("(){}f ") if found else ""

    tensors: dict[str, list[TensorDetails]] = {"INPUT": [], "OUTPUT": []}
    for tensor in _TENSOR.finditer(header):
        details = TensorDetails(
            int(tensor["index"]),
            tensor["name"],
            tuple(map(int, re.findall(r"\d+", macro(tensor, "SHAPE")))),
            np.dtype(tensor["dtype"]),
            float(macro(tensor, "SCALE") or 0),
            int(macro(tensor, "ZERO_POINT") or 0),
        )
        tensors[tensor["side"]].append(details)
    if not all(tensors.values()):
        raise HilError(f"{folder / name}.h is missing, or names no inputs and outputs: {cure}")
    figures = config.get("figures")
    job = Job(
        files,
        tuple(Input(tensor.shape, tensor.dtype) for tensor in tensors["INPUT"]),
        opt_level=str(config.get("opt_level", "O2")),
        arena_region=config.get("arena_region"),
        expected_cycles=figures.get("cycles") if isinstance(figures, dict) else None,
        keep_outputs=True,
        label=folder.name,
        name=name,
    )
    return Export(job, tuple(tensors["INPUT"]), tuple(tensors["OUTPUT"]))
