"""Faults of an export that show in its text. A few inputs may never reach a wrong weight."""

import re
from collections.abc import Mapping

import codegen
from dse.models.sources import ModelSource
from dse.results.export.exported import Exported
from dse.tables import quoted
from dse_base.yaml_file import read_yaml

_COMMENT = re.compile(r"/\*.*?\*/|//[^\n]*", re.DOTALL)
_INITIALISER = re.compile(r"(?<==)\{[^;]*;")
_NUMBER = re.compile(r"-?\b\d[\w.]*")
_SCALING = re.compile(r"(?m)^#define \w+_(?:SCALE|ZERO_POINT) +(\S+)")
_LAYER_FILE = re.compile(r"_layer_(\d+)(?:_part\d+)?\.c$")


def faults_in(
    export: Exported,
    found: Mapping[str, str],
    expected: Mapping[str, str],
    plan: codegen.Plan,
    model: ModelSource,
) -> tuple[str, ...]:
    """Compare the C that was `found` with what `model` gives today, and with the checksums.

    Other C is no fault in itself, since another release may have written it.
    """
    operators = {layer.index: layer.operator for layer in plan.layers}

    def described(file: str) -> str:
        index = _layer_of(file)
        if index is None:
            return file
        return f"{file} (layer {index}{f', {operators[index]}' if index in operators else ''})"

    missing = {path.name for path in export.sources} - {*found, f"{export.name}_selftest.c"}
    faults = [f"{described(file)} is missing." for file in sorted(missing)]
    other = [file for file in found if code_of(found[file]) != code_of(expected.get(file, ""))]
    other.sort(key=lambda file: (_layer_of(file) is None, _layer_of(file), file))
    edited = [file for file in other if export.listing and not export.is_unchanged(file)]
    faults += [f"{described(file)} was changed after it was exported." for file in edited]

    layers = [file for file in other if _layer_of(file) is not None and file not in edited]
    other_constants = [
        file for file in layers if _outline(found[file]) == _outline(expected.get(file, ""))
    ]
    header = f"{export.name}.h"
    if header in found and _SCALING.findall(found[header]) != _SCALING.findall(expected[header]):
        other_constants += [header] * (header not in edited)
    if not (layers or other_constants):
        return tuple(faults)
    made_from = read_yaml(export.config).get("model") or {}
    if made_from.get("sha256", model.sha256) == model.sha256:
        return (
            *faults,
            *(f"{described(file)} has other constants than the model." for file in other_constants),
        )
    own = export.folder / f"{export.name}.tflite"
    cure = f"Name its own model, {quoted(own)}," if own.is_file() else "Name the export's model,"
    return (
        *faults,
        f"The export was made from another file ({made_from.get('name')}, SHA-256 "
        f"{str(made_from['sha256'])[:8]}), and {described((layers or other_constants)[0])} is not "
        f"what {model.label or model.name} gives. {cure} or compile this one again.",
    )


def code_of(source: str) -> str:
    """Return C without what a comment, an editor or a formatter would change."""
    return "".join(_COMMENT.sub("", source).split())


def _outline(source: str) -> str:
    """Return the code with every constant of its tables as zero."""
    return _INITIALISER.sub(lambda table: _NUMBER.sub("0", table[0]), code_of(source))


def _layer_of(file: str) -> int | None:
    match = _LAYER_FILE.search(file)
    return int(match[1]) if match else None
