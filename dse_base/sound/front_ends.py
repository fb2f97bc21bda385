"""What turns samples of sound into a model's features."""

import base64
import zlib
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    ValidationInfo,
    field_validator,
    model_validator,
)

from dse_base.errors import InputError
from dse_base.units import parse_hertz, parse_seconds
from dse_base.validation import validate
from dse_base.yaml_file import parse_yaml, read_yaml

MOST_SAMPLES = 8192
_MOST_FILE_BYTES = 1 << 20
_PRESETS = files(__package__) / "presets"

_Share = Annotated[float, Field(ge=0, le=1)]
_Real = Annotated[float, Field(allow_inf_nan=False)]


def _hertz(written: object) -> object:
    return parse_hertz(written) if isinstance(written, str) and written.strip() != "0" else written


_Frequency = Annotated[float, BeforeValidator(_hertz), Field(ge=0, allow_inf_nan=False)]


class FrontEnd(BaseModel):
    """A frame is the newest `window` samples, and one comes every `hop` samples."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    kind: str
    sample_rate: Annotated[int, BeforeValidator(_hertz), Field(ge=100, le=384_000)] = 16_000

    @field_validator("window", "hop", mode="before", check_fields=False)
    @classmethod
    def _in_samples(cls, written: object, info: ValidationInfo) -> object:
        if isinstance(written, str) and not written.strip().isdecimal():
            return int(parse_seconds(written) * info.data.get("sample_rate", 0) + 1e-6)
        return written


class _Banded(FrontEnd):
    window: int = Field(ge=16, le=MOST_SAMPLES)
    hop: int = Field(ge=1)
    channels: int = Field(default=40, ge=1, le=512)
    low_hz: _Frequency
    high_hz: _Frequency

    @model_validator(mode="after")
    def _check_ranges(self) -> Self:
        if self.hop > self.window:
            raise ValueError(
                f"the hop of {self.hop} samples is longer than the window. Shorten it."
            )
        if not self.low_hz < self.high_hz <= self.sample_rate / 2:
            raise ValueError(
                f"give low_hz below high_hz, and high_hz at most {self.sample_rate / 2:g}, "
                "which is half the sample rate."
            )
        return self

    @property
    def least_fft(self) -> int:
        return 1 << (self.window - 1).bit_length()


class Microfrontend(_Banded):
    """TFLite Micro's, in fixed point."""

    kind: Literal["microfrontend"] = "microfrontend"
    low_hz: _Frequency = 125
    high_hz: _Frequency = 7500
    smoothing_bits: int = Field(default=10, ge=0, le=16)
    even_smoothing: _Share = 0.025
    odd_smoothing: _Share = 0.06
    min_signal_remaining: _Share = 0.05
    pcan: bool = True
    pcan_strength: _Share = 0.95
    pcan_offset: float = Field(default=80, gt=0, allow_inf_nan=False)
    gain_bits: int = Field(default=21, ge=0, le=30)
    log: bool = True
    scale_shift: int = Field(default=6, ge=0, le=11)
    unit: float = Field(default=0.0390625, gt=0, allow_inf_nan=False)
    """What one count of a feature was worth in training."""

    @model_validator(mode="after")
    def _check_shifts(self) -> Self:
        correction = self.least_fft.bit_length() - 7
        if self.pcan and (self.gain_bits < correction + 12 or self.smoothing_bits < correction):
            raise ValueError(
                f"with this window, pcan needs gain_bits of {correction + 12} or more, and "
                f"smoothing_bits of {correction} or more."
            )
        if self.high_hz == self.sample_rate / 2:
            raise ValueError("the microfrontend needs high_hz below half the sample rate.")
        return self


class Mel(_Banded):
    """Mel bands in float32, then perhaps their logarithms, and then perhaps their MFCCs."""

    kind: Literal["mel"] = "mel"
    fft: int | None = Field(default=None, le=MOST_SAMPLES)
    preemphasis: _Share = 0
    window_shape: Literal["hann", "hamming", "rectangular"] = "hann"
    periodic: bool = True
    power: Literal[1, 2] = 2
    gain: float = Field(default=1, gt=0, allow_inf_nan=False)
    mel_scale: Literal["htk", "slaney"] = "htk"
    triangles: Literal["hertz", "mel"] = "hertz"
    norm: Literal["none", "slaney"] = "none"
    log: Literal["none", "ln", "db"] = "ln"
    offset: float = Field(default=0, ge=0, allow_inf_nan=False)
    floor: float = Field(default=1e-10, ge=1e-37, allow_inf_nan=False)
    mfcc: int | None = Field(default=None, ge=1)
    dct: Literal["ortho", "tensorflow", "plain"] = "ortho"
    multiply: _Real = 1
    add: _Real = 0
    clip: Annotated[tuple[_Real, _Real], PlainSerializer(list)] | None = None

    @property
    def fft_length(self) -> int:
        return self.fft or self.least_fft

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        if self.fft_length < self.window or self.fft_length % 2 or 210**13 % self.fft_length:
            raise ValueError(
                f"fft cannot be {self.fft}. Give an even length of at least the window's "
                f"{self.window}, with no prime factor above 7."
            )
        if (self.mfcc or 0) > self.channels:
            raise ValueError(f"mfcc can be {self.channels} at most, which is the channels.")
        if self.clip and self.clip[0] >= self.clip[1]:
            raise ValueError("give clip as [least, greatest].")
        return self


class SignalFile(FrontEnd):
    """A .tflite of TFLite Micro's Signal operators, which takes one frame."""

    kind: Literal["tflite"] = "tflite"
    hop: int = Field(default="20ms", ge=1, validate_default=True)
    packed: str = Field(repr=False)
    """The file itself, so that a stored Config needs no other."""

    @field_validator("packed")
    @classmethod
    def _check_packed(cls, packed: str) -> str:
        try:
            _unpacked(packed)
        except (ValueError, zlib.error):
            raise ValueError("it is damaged. Give the .tflite again, as `file`.") from None
        return packed

    @property
    def tflite(self) -> bytes:
        return _unpacked(self.packed)


_KINDS: Mapping[str, type[Microfrontend | Mel | SignalFile]] = {
    "microfrontend": Microfrontend,
    "mel": Mel,
    "tflite": SignalFile,
}


def preset_names() -> list[str]:
    return sorted(each.name.removesuffix(".yaml") for each in _PRESETS.iterdir())


def front_end_of(given: Any) -> Microfrontend | Mel | SignalFile:
    """Takes a preset's name, a .tflite, a mapping that may start from either, or a YAML file."""
    if isinstance(given, Microfrontend | Mel | SignalFile):
        return given
    if isinstance(given, str | Path) and str(given).lower().endswith((".yaml", ".yml")):
        values = read_yaml(Path(given).expanduser())
        section = values.get("input")
        given = section.get("front_end") if isinstance(section, dict) else values
    if isinstance(given, str | Path):
        given = {"file" if str(given).lower().endswith(".tflite") else "preset": given}
    if not isinstance(given, Mapping):
        raise InputError(f"Give a front end as {_forms()}.")
    values = {key: value for key, value in given.items() if value is not None}
    if name := values.pop("preset", None):
        if (plain := str(name).strip().lower().replace("_", "-")) not in preset_names():
            raise InputError(f"There is no front end called {name}. Give {_forms()}.")
        values = parse_yaml((_PRESETS / f"{plain}.yaml").read_text("utf-8"), plain) | values
    if file := values.pop("file", None):
        values |= {"kind": "tflite", "packed": _packed(Path(file).expanduser())}
    if (kind := _KINDS.get(str(values.get("kind")))) is None:
        raise InputError("Give the front end's `kind`, microfrontend or mel, or name a `preset`.")
    if kind is Mel:
        rate = values.get("sample_rate", FrontEnd.model_fields["sample_rate"].default)
        values = {
            "low_hz": 0,
            "high_hz": validate(FrontEnd, {"kind": "", "sample_rate": rate}).sample_rate / 2,
        } | values
    return validate(kind, values)


def _checked(given: Any) -> Any:
    try:
        return front_end_of(given)
    except InputError as error:
        raise ValueError(str(error)) from None


AnyFrontEnd = Annotated[Microfrontend | Mel | SignalFile, BeforeValidator(_checked)]


def _forms() -> str:
    return f"{', '.join(preset_names())}, a mapping of parameters, or a .tflite of Signal operators"


def _packed(file: Path) -> str:
    if not file.is_file():
        raise InputError(f"The front end {file} does not exist. Give the path of its .tflite.")
    if file.stat().st_size > _MOST_FILE_BYTES:
        raise InputError(f"{file} is over 1 MB, so it is no front end. Give it as the model.")
    return base64.b64encode(zlib.compress(file.read_bytes(), 9)).decode()


def _unpacked(packed: str) -> bytes:
    return zlib.decompressobj().decompress(base64.b64decode(packed), _MOST_FILE_BYTES)
