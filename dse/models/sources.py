"""From what a user names as the model to an int8 graph."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

import codegen
from codegen.config import Config
from codegen.errors import ModelError
from codegen.passes import prepare
from dse.convert import convert
from dse.data import ImageOptions
from dse.errors import InputError
from dse.forms import ModelFile, identify
from dse.models import zoo
from dse.models.heard import features_of
from dse.tables import quoted
from dse.tflite.input_shapes import InputShapes, with_input_shapes
from dse.updates import apply_updates
from dse_base.sound import front_end_of
from dse_base.validation import validate

if TYPE_CHECKING:
    from dse.convert.conversion import Conversion


class Data(BaseModel):
    """Sample inputs: a path, a list of paths, or a mapping that also says how to read images."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    data: tuple[Path, ...] = Field(
        min_length=1, description=".npy, .npz or .bin files, images, or folders of those."
    )
    resize: Literal["stretch", "crop"] | None = Field(
        default=None, description="How images are fitted."
    )
    mean: tuple[float, ...] | None = Field(
        default=None, description="Subtracted from images' channels."
    )
    std: tuple[float, ...] | None = Field(default=None, description="Divides images' channels.")
    pixels: Literal["0-1", "0-255", "bytes"] | None = Field(
        default=None, description="Images' range."
    )
    levels: str | None = Field(
        default=None, description="Black and white in images of more than 8 bits, such as 0-1023."
    )

    @model_validator(mode="before")
    @classmethod
    def _accept_short_forms(cls, value: Any) -> Any:
        values = dict(value) if isinstance(value, dict) else {"data": value}
        for key in ("data", "mean", "std"):
            if not isinstance(values.get(key), list | tuple | None):
                values[key] = [values[key]]
        return values

    @classmethod
    def of(cls, given: object, label: str) -> Self | None:
        """Reads the argument of a Python function."""
        return None if given is None else validate(cls, given, label)

    @classmethod
    def from_options(cls, paths: Sequence[Path] | None, images: ImageOptions) -> Self | None:
        """Reads `--calibration` and the options that say how to read its images."""
        if not paths and images != ImageOptions():
            raise InputError(
                "--resize, --mean, --std, --pixels and --levels apply to --calibration: give it."
            )
        return cls.model_validate({"data": paths, **images.given}) if paths else None

    @property
    def images(self) -> ImageOptions:
        return ImageOptions(self.resize, self.mean, self.std, self.pixels, self.levels)


# The planner remembers its work by the Graph, so a model that comes again gets the same one.
_graph_of = lru_cache(maxsize=16)(codegen.load)


@dataclass(frozen=True)
class ModelSource:
    name: str
    data: bytes  # an int8 .tflite
    notes: tuple[str, ...] = ()  # for the terminal and every export: the weights are stand-ins
    remarks: tuple[str, ...] = ()  # for the terminal only
    converted: bool = False
    conversion: "Conversion | None" = None
    label: str = ""  # what messages call the file
    compressed: bool = False  # by a search, so that it is not the model that the user gave
    options: Mapping[str, Any] = field(default_factory=dict)  # of `input`, which a manifest sets
    parameters: Mapping[str, Any] | None = None  # with which a search built and trained it

    def configured(self, config: Config, updates: Mapping[str, Any]) -> Config:
        """Returns the Config with its updates, a manifest's options, and a front end's period."""
        values = config.to_dict()
        values["input"] = {**self.options, **values["input"]}
        config = Config.from_dict(apply_updates(values, updates))
        if not config.input.front_end:
            return config
        heard = prepare(self.graph, config.input, prune=config.prune).hearing
        options = config.input.model_copy(update={"period": heard and heard.period})
        return config.model_copy(update={"input": options})

    @cached_property
    def graph(self) -> codegen.Graph:
        try:
            return _graph_of(self.data)
        except ModelError as error:
            raise ModelError(f"{self.label or self.name}: {error}") from None

    @cached_property
    def sha256(self) -> str:
        return hashlib.sha256(self.data).hexdigest()


def load_model(
    reference: str | Path | bytes,
    calibration: Data | None = None,
    *,
    converting: bool = True,
    input_shapes: InputShapes | None = None,
    options: Mapping[str, Any] | None = None,
    accept_loss: bool = False,
) -> ModelSource:
    """Loads a path or `zoo:NAME`, and converts it if need be.

    `options` are the keys of `input`. Unless `converting`, a float .tflite is taken as it is.
    """
    label = "the model" if isinstance(reference, bytes) else str(reference)
    file = file_of(reference)
    own = file.options if file else {}
    if file and file.needs_conversion(bool(calibration)) and (converting or not file.tflite):
        options = {**own, **(options or {})}
        conversion = convert(
            file,
            list(calibration.data) if calibration else None,
            input_shapes=input_shapes,
            state=options.get("state"),
            accept_loss=accept_loss,
            images=hearing(calibration.images, options.get("front_end")) if calibration else None,
        )
        remarks = (*conversion.notes, conversion.closeness)
        name = file.path.stem
        return ModelSource(
            name,
            conversion.tflite,
            remarks=remarks,
            converted=True,
            conversion=conversion,
            label=label,
            options=own,
        )
    found = (
        zoo.Found(file.path.stem, file.tflite, file.path)
        if file and file.tflite
        else zoo.resolve(label)
    )
    unused = ("`calibration` is not used: the model needs no conversion.",) if calibration else ()
    data = with_input_shapes(found.data, input_shapes)
    return ModelSource(found.name, data, found.notes, unused, label=label, options=own)


def hearing(images: ImageOptions, front_end: Any) -> ImageOptions:
    """Returns options by which a recording is read as its features, if there is a front end."""
    if not front_end:
        return images
    return replace(images, features_of=partial(features_of, front_end_of(front_end)))


def file_of(reference: str | Path | bytes) -> ModelFile | None:
    """Returns None for what the zoo has to find, or to say is missing."""
    if isinstance(reference, bytes):
        return ModelFile.of_tflite(reference)
    path = Path(reference).expanduser()
    return identify(path) if path.exists() and not str(reference).startswith(zoo.PREFIX) else None


def load_quantized(reference: str, input_shapes: InputShapes) -> ModelSource:
    """Loads a model for a command that takes no calibration data."""
    if (file := file_of(reference)) and file.needs_conversion():
        path = file.path
        raise InputError(
            f"{reference} is not an int8 model. Convert it first: dse convert "
            f"{quoted(path)} --calibration DATA -o {quoted(f'{path.stem}-int8.tflite')}"
        )
    return load_model(reference, converting=False, input_shapes=input_shapes)
