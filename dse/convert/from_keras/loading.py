"""Has Keras load a file, once it is clear that loading runs no code from it."""

import json
import re
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from dse.convert.source import first_line, require
from dse.errors import InputError

# These hold code, or name other files to read.
_UNSAFE = {
    *("Lambda", "__lambda__", "TorchModuleWrapper", "TFSMLayer", "JaxLayer", "FlaxLayer"),
    *("TensorFlowOpLayer", "StringLookup", "IntegerLookup", "TextVectorization"),
}
# Keras 2 stores `a + b` and its like as the name of a function of TensorFlow's.
_PURE_FUNCTION = re.compile(
    r"(compat\.v1\.)?((math|nn|linalg|__operators__)\.\w+|image\.resize|reshape|concat|stack|unstack"
    r"|split|squeeze|expand_dims|transpose|cast|clip_by_value|pad|tile|gather|identity|shape|where)"
)
_CURE = (
    "Replace it with Keras's own layers, such as Rescaling, Reshape or those of keras.ops. Or load "
    "the model in your own program, and give that to dse.convert.convert."
)


def load(path: Path, name: str) -> Any:
    try:
        version, config = _description(path, name)
    except (KeyError, OSError, ValueError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{name} is truncated or damaged: {first_line(error)}. Save or copy it again."
        ) from error
    keras = require("keras" if version >= 3 else "tf_keras", "keras")
    for kind, label in _foreign_parts(config, keras):
        raise InputError(
            f"{name} has the {kind} {label!r}. Loading it could run code from the file, or from "
            f"the program that saved it. {_CURE}"
        )
    try:
        return keras.models.load_model(path, compile=False, safe_mode=True)
    except Exception as error:
        raise InputError(
            f"Keras {keras.__version__} cannot load {name}: {first_line(error)}. "
            "Export a float .tflite where the model was trained, and give that."
        ) from error


def _description(path: Path, name: str) -> tuple[int, Any]:
    """Returns the major version of the Keras that saved it, and its layers as JSON."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            version = json.loads(archive.read("metadata.json"))["keras_version"]
            return int(version.partition(".")[0]), json.loads(archive.read("config.json"))
    with require("h5py", "keras").File(path, "r") as file:
        if "model_config" not in file.attrs:
            raise InputError(
                f"{name} holds only weights. Build the model, load them into it, and save all "
                'of it with model.save("model.keras").'
            )
        version = file.attrs.get("keras_version", "2")
        version = version.decode() if isinstance(version, bytes) else version
        return int(version.partition(".")[0]), json.loads(file.attrs["model_config"])


def _foreign_parts(config: Any, keras: Any) -> Iterator[tuple[str, str]]:
    """Yields the kind and the name of each part that is not plainly Keras's own."""
    if isinstance(config, Mapping):
        kind, own = str(config.get("class_name", "")), config.get("config")
        label = str(own.get("name", kind) if isinstance(own, Mapping) else own or kind)
        if kind in _UNSAFE:
            yield f"{kind} layer", label
        elif kind in ("TFOpLambda", "SlicingOpLambda"):
            if not _PURE_FUNCTION.fullmatch(str(config["config"].get("function"))):
                yield "TensorFlow operation", label
        elif kind and _is_custom(config, keras):
            yield f"custom {kind.rpartition('>')[2]}", label
        # What only training needs is not loaded.
        config = [value for key, value in config.items() if key != "compile_config"]
    for part in config if isinstance(config, list) else ():
        yield from _foreign_parts(part, keras)


def _is_custom(part: Mapping[str, Any], keras: Any) -> bool:
    if "module" in part:
        module = str(part["module"])
        if module == "builtins" and part["class_name"] == "function":
            return not hasattr(keras.activations, str(part["config"]))
        return module.partition(".")[0] not in ("keras", "tf_keras")
    # An .h5 file names only classes. Its layers are those with a dtype.
    own, kind = part.get("config"), part["class_name"]
    is_layer = isinstance(own, Mapping) and {"trainable", "dtype"} <= own.keys()
    return (
        is_layer
        and kind not in ("Sequential", "Functional", "Model")
        and not hasattr(keras.layers, kind)
    )
