"""Turns pictures into a model's input."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np

from dse.data.arrays import Array, as_samples, describe
from dse.data.depth import DeepPicture, Depth, Levels
from dse.data.pixels import deep_pictures_in, on_paper, pictures_in
from dse.data.reading import Reading, Sample, numbered
from dse.errors import InputError
from dse_base.tensors import TensorSpec

if TYPE_CHECKING:
    from PIL.Image import Image

SUFFIXES = {
    *(".avif", ".bmp", ".gif", ".jfif", ".jp2", ".jpe", ".jpeg", ".jpg", ".pbm", ".pgm", ".png"),
    *(".pnm", ".ppm", ".tga", ".tif", ".tiff", ".webp"),
}
_MODES = {1: "L", 3: "RGB", 4: "RGBA"}
_LUMA = np.array([[0.299], [0.587], [0.114]])  # ITU-R BT.601, as in Pillow


@dataclass(frozen=True)
class ImageOptions:
    """How pixels become input values.

    With no `mean`, `std` or `pixels`, a float input gets 0 to 1, and a quantised one has black
    at its lowest code and white at its highest, unless it is int16 and its scale
    shows 0 to 1 or 0 to 255.
    """

    resize: str | None = None
    """`stretch`, or `crop` to the middle. None refuses an image of another size."""
    mean: Sequence[float] | float | None = None
    std: Sequence[float] | float | None = None
    """The input is (pixel − mean) ÷ std, with one value for all channels or one for each."""
    pixels: str | None = None
    """The range before that, `0-1` or `0-255`; or `bytes`, which reads each byte as a code."""
    levels: str | None = None
    """The stored values of black and white in pictures of more than 8 bits, such as `0-1023`."""
    features_of: Callable[[Path, Reading], Array] | None = field(default=None, compare=False)
    """With a front end, a recording is read as a picture too: a row of features for each frame."""

    @property
    def given(self) -> dict[str, object]:
        """The options that a user writes."""
        return {key: value for key, value in vars(self).items() if key != "features_of"}

    def __post_init__(self) -> None:
        if self.resize not in (None, "stretch", "crop"):
            raise InputError(f"resize cannot be {self.resize!r}: give stretch or crop.")
        if self.pixels not in (None, "0-1", "0-255", "bytes"):
            raise InputError(f"pixels cannot be {self.pixels!r}: give 0-1, 0-255 or bytes.")
        if self.levels is not None:
            Levels.parse(self.levels)
        mean, std = _values(self.mean, 0), _values(self.std, 1)
        if not (np.isfinite(mean).all() and np.isfinite(std).all() and (std > 0).all()):
            raise InputError("mean must be finite, and std finite and above 0.")
        if self.pixels == "bytes" and self.normalises:
            raise InputError("pixels bytes takes the file's bytes as they are: drop mean and std.")
        if self.pixels is None and max(mean.max(), std.max()) > 1:
            raise InputError(
                "mean and std apply to pixels from 0 to 1, and one of yours is above 1. "
                "Divide them by 255, or set pixels to 0-255."
            )

    @classmethod
    def from_options(
        cls,
        resize: str | None,
        mean: str | None,
        std: str | None,
        pixels: str | None,
        levels: str | None = None,
    ) -> Self:
        """Reads the options as typed on a command line."""
        return cls(
            resize, _parse_numbers("--mean", mean), _parse_numbers("--std", std), pixels, levels
        )

    @property
    def normalises(self) -> bool:
        return self.mean is not None or self.std is not None


class ImageReader:
    """Reads the pictures of one input. `files` are all of them, which share one white."""

    def __init__(
        self, spec: TensorSpec, options: ImageOptions, files: Sequence[Path], reading: Reading
    ) -> None:
        self._spec, self._options, self._reading = spec, options, reading
        levels = Levels.parse(options.levels) if options.levels else None
        self._depth = Depth(levels, lambda: deep_pictures_in(files), reading)

    def read(self, file: Path, limit: int | None) -> list[Sample]:
        # One more than the limit shows whether the samples need numbers in their names.
        pictures = islice(pictures_in(file), None if limit is None else limit + 1)
        samples = [self._sample(file, picture) for picture in pictures]
        self._reading.remark(
            "Files with several pages or frames, each of which is a sample: #", len(samples) > 1
        )
        return numbered(file, [samples[:limit]], len(samples))

    def _sample(self, file: Path, picture: "Image | DeepPicture") -> Array:
        channels_first, height, width, channels = _layout(file, self._spec)
        if isinstance(picture, DeepPicture):
            planes = self._deep_planes(picture, channels)
        else:
            planes = [self._in_mode(picture, _MODES[channels])]
        if planes[0].size != (width, height):
            if self._options.resize is None:
                shape = (planes[0].height, planes[0].width, channels)
                raise InputError(
                    f"{file} has the shape {shape}, but the model's {describe(self._spec)}. "
                    "Resize it, or set resize to crop or stretch."
                )
            planes = [_resized(plane, (width, height), self._options.resize) for plane in planes]
        pixels = np.dstack([np.asarray(plane) for plane in planes])
        values = _input_values(pixels, self._spec, self._options, self._reading)
        values = values.transpose(2, 0, 1) if channels_first else values
        return as_samples(values, self._spec, str(file))[0]

    def _in_mode(self, image: "Image", mode: str) -> "Image":
        from PIL import Image

        if image.has_transparency_data and mode != "RGBA":
            pixels = np.asarray(image.convert("RGBA")) / np.float32(255)
            colours = on_paper(pixels[..., :3], pixels[..., 3:], self._reading)
            image = Image.fromarray(np.rint(colours * 255).astype(np.uint8))
        return image.convert(mode)

    def _deep_planes(self, picture: DeepPicture, channels: int) -> list["Image"]:
        """Returns each channel as floats from 0 to 255, so that no level is lost on the way."""
        from PIL import Image

        colours, alpha = self._depth.brightness(picture), picture.pixels[..., 3:] / 65535
        if alpha.size and channels < 4:
            colours = on_paper(colours, alpha, self._reading)
        if colours.shape[-1] != min(channels, 3):
            colours = colours @ _LUMA if channels == 1 else colours.repeat(3, axis=-1)
        if channels == 4:
            colours = np.dstack([colours, alpha if alpha.size else np.ones(colours.shape[:2])])
        return [
            Image.fromarray(np.float32(255) * colours[..., n].astype(np.float32))
            for n in range(channels)
        ]


def _layout(path: Path, spec: TensorSpec) -> tuple[bool, int, int, int]:
    """Whether channels come first, then height, width and channels."""
    shape = spec.shape
    if len(shape) == 3 and shape[0] == 1:
        return False, shape[1], shape[2], 1
    if len(shape) >= 3 and math.prod(shape[:-3]) == 1:
        first, middle, last = shape[-3:]
        if last in _MODES and not spec.channels_first:
            return False, first, middle, last
        if first in _MODES:
            return True, middle, last, first
    raise InputError(
        f"{path} is an image, but the model's {describe(spec)}, which is not one picture "
        "with 1, 3 or 4 channels. Give a .npy or .npz file."
    )


def _resized(image: "Image", size: tuple[int, int], how: str) -> "Image":
    from PIL import Image, ImageOps

    method = Image.Resampling.BILINEAR
    return ImageOps.fit(image, size, method) if how == "crop" else image.resize(size, method)


def _input_values(
    pixels: Array, spec: TensorSpec, options: ImageOptions, reading: Reading
) -> Array:
    """The pixels run from 0 to 255."""
    dtype, span = spec.dtype, options.pixels
    if dtype.itemsize == 1 and span == "bytes":
        return np.asarray(np.rint(pixels).astype(np.uint8).view(dtype))
    if dtype.kind in "iu" and dtype.itemsize <= 2 and span is None and not options.normalises:
        span = _range_shown_by_scale(spec, reading) if dtype.itemsize == 2 else None
        if span is None:
            codes = np.iinfo(dtype)
            steps = np.rint(pixels.astype(np.float64) * ((codes.max - codes.min) // 255))
            return np.asarray(steps + codes.min, dtype)
    mean, std = _values(options.mean, 0), _values(options.std, 1)
    if not {mean.size, std.size} <= {1, pixels.shape[-1]}:
        raise InputError(
            f"mean has {mean.size} values and std {std.size}, but the model's {describe(spec)}. "
            "Give one value, or one for each channel."
        )
    white = 255 if span in (None, "0-1") else 1
    return np.asarray((pixels / white - mean) / std, np.float32)


def _range_shown_by_scale(spec: TensorSpec, reading: Reading) -> str | None:
    """int16 codes lie evenly about 0, so pixels that are never negative use only the upper half.

    TensorFlow's converter puts white at the highest code, and `dse convert` at half of that.
    """
    top = spec.scale * 32767 if spec.zero_point == 0 else 0
    if 0.9 <= top <= 1.01:
        raise InputError(
            f"The model's {describe(spec)} and runs from -1 to 1, so black may be 0 or -1. Give "
            "what it was trained with: --pixels 0-1, or --mean 0.5 --std 0.5 for -1 to 1."
        )
    for white, headroom in ((1, 2), (255, 1), (255, 2)):
        if 0.75 <= top / (white * headroom) <= 1.002:
            reading.remark(f"By the input's scale, pixels are taken to run from 0 to {white}.")
            return f"0-{white}"
    return None


def _values(given: Sequence[float] | float | None, default: float) -> Array:
    return np.atleast_1d(np.asarray(default if given is None else given, np.float64))


def _parse_numbers(option: str, text: str | None) -> list[float] | None:
    if text is None:
        return None
    try:
        return [float(part) for part in text.strip("[]() ").replace(",", " ").split() or [""]]
    except ValueError:
        raise InputError(f"{option} cannot be {text!r}: write it like 0.485,0.456,0.406.") from None
