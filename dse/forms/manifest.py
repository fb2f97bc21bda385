"""ESPHome's manifests of wake words, which name a model and say how it listens."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AliasChoices, BaseModel, Field

from dse.errors import InputError
from dse_base.text import decode
from dse_base.validation import validate

_FIRST_VERSIONS_STEP_MS = 20


class _Micro(BaseModel):
    probability_cutoff: Annotated[float, Field(gt=0, le=1)]
    sliding_window_size: int = Field(
        ge=1, validation_alias=AliasChoices("sliding_window_size", "sliding_window_average_size")
    )
    feature_step_size: Annotated[int, Field(ge=1, le=30)] | None = None


class _Manifest(BaseModel):
    type: Literal["micro"]
    version: Literal[1, 2]
    model: str
    micro: _Micro


def read_manifest(path: Path) -> tuple[Path, dict[str, Any]]:
    """Returns the model's file, and the input options that the manifest sets."""
    try:
        values = json.loads(decode(path.read_bytes()) or "")
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON ({error}). Get the manifest again.") from None
    if not isinstance(values, dict) or "micro" not in values:
        raise InputError(
            f"{path} is no manifest of an ESPHome wake word. Give the model's own file."
        )
    manifest = validate(_Manifest, values, path)
    micro, name = manifest.micro, manifest.model.replace("\\", "/")
    if manifest.version == 2 and not micro.feature_step_size:
        raise InputError(f"{path}: micro.feature_step_size is missing. Add it, in milliseconds.")
    model = path.parent / (name.rpartition("/")[2] if "://" in name else name)
    if not model.is_file():
        raise InputError(
            f"{path} names the model {manifest.model}, which is not there. Save it as {model}."
        )
    hop = f"{micro.feature_step_size or _FIRST_VERSIONS_STEP_MS}ms"
    detect = {"threshold": micro.probability_cutoff, "average": micro.sliding_window_size}
    return model, {"front_end": {"preset": "micro-wake-word", "hop": hop}, "detect": detect}
