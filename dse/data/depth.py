"""Decides what black and white are in pictures of more than 8 bits, once for a whole data set."""

import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from dse.data.arrays import Array
from dse.data.reading import Reading
from dse.errors import InputError

# Few files say what white is. These are the customs for each type.
_WHITES = {"uint16": (65535,), "int32": (255, 65535, 2**31 - 1), "float32": (1, 255, 65535)}
_OVERSHOOT = 0.02  # as resampling leaves
# Pixels that span no more than this share of the range may have two bits fewer, or an offset.
_NARROW = 1 / 4
_STRAYS = 1 / 200  # of a picture's pixels, at either end, may be dead or hot
_NUMBER = r"(-?\d+(?:\.\d+)?)"


@dataclass(frozen=True)
class Levels:
    black: float
    white: float

    @classmethod
    def parse(cls, text: str) -> Self:
        found = re.fullmatch(rf"{_NUMBER} ?[-–] ?{_NUMBER}", text.strip())
        if not found or float(found[1]) >= float(found[2]):
            raise InputError(
                f"levels cannot be {text!r}: give black and then white, such as 0-1023."
            )
        return cls(float(found[1]), float(found[2]))

    def brightness(self, pixels: Array) -> Array:
        """Returns 0 for black and 1 for white."""
        return np.clip((pixels.astype(np.float64) - self.black) / (self.white - self.black), 0, 1)


@dataclass(frozen=True)
class DeepPicture:
    file: Path
    pixels: Array
    """These are the stored values: rows, columns and channels."""
    white: int | None = None
    """A PGM file or a 12-bit TIFF states it."""

    @property
    def colours(self) -> Array:
        return self.pixels[..., :3]


class Depth:
    """`survey` yields every deep picture of the data set, so that no limit changes the result."""

    def __init__(
        self, given: Levels | None, survey: Callable[[], Iterable[DeepPicture]], reading: Reading
    ) -> None:
        self._given, self._survey, self._reading = given, survey, reading
        self._found: dict[str, Levels] = {}

    def brightness(self, picture: DeepPicture) -> Array:
        """Returns the colours from 0 to 1."""
        pixels, kind = picture.colours, picture.pixels.dtype.name
        _check_finite(picture)
        if levels := self._given:
            clipped = (pixels < levels.black).any() or (pixels > levels.white).any()
            if pixels.min() > levels.white or pixels.max() < levels.black:
                raise InputError(
                    f"{picture.file} has pixels from {pixels.min():.10g} to {pixels.max():.10g}, "
                    "all outside the levels that were given. Give levels that hold them."
                )
            text = "Pictures with pixels outside the given levels, which are clipped: #"
            self._reading.remark(text, bool(clipped))
        elif picture.white:
            levels = Levels(0, picture.white)
        else:
            if kind not in self._found:
                self._found[kind] = self._customary(kind)
            levels = self._found[kind]
            text = f"{kind} pictures in which {levels.white:,} is taken for white: #"
            self._reading.remark(text)
        return levels.brightness(pixels)

    def _customary(self, kind: str) -> Levels:
        """Returns the least customary range that holds all pictures, if they make use of it."""
        spans: list[_Span] = []
        low, high = math.inf, -math.inf
        for picture in self._survey():
            if picture.pixels.dtype.name == kind and not picture.white:
                spans.append(span := _Span.of(picture))
                low, high = min(low, span.low), max(high, span.high)
                if kind == "uint16" and high - low > _NARROW * 65535:
                    return Levels(0, 65535)  # no later picture can change this
        darkest, brightest = min(spans, key=lambda s: s.least), max(spans, key=lambda s: s.most)
        least, most = darkest.least, brightest.most
        slack = _OVERSHOOT if kind == "float32" else 0
        white = next((w for w in _WHITES[kind] if most <= (1 + slack) * w), 0)
        plain = least == most and (most == 0 or most > _NARROW * white)
        used = white == 1 or plain or high - low > _NARROW * white
        if not white or not used or least < -slack * most:
            raise _unclear(_Span(brightest.file, least, low, high, most), kind, len(spans))
        for span in spans:
            if kind == "float32" and 0 < span.most <= 1 + slack and white > 1:
                raise InputError(
                    f"{span.file} has pixels that seem to run from 0 to 1, but {brightest.file} "
                    f"has some from 0 to {white:,}. Scale them alike. If the first is only dark, "
                    f"give --levels 0-{white}."
                )
        return Levels(0, white)


@dataclass(frozen=True)
class _Span:
    """`low` and `high` leave out the stray pixels that `least` and `most` include."""

    file: Path
    least: float
    low: float
    high: float
    most: float

    @classmethod
    def of(cls, picture: DeepPicture) -> Self:
        _check_finite(picture)
        values = picture.colours.ravel()
        strays = int(values.size * _STRAYS)
        ranks = [0, strays, values.size - 1 - strays, values.size - 1]
        return cls(picture.file, *np.partition(values, ranks)[ranks].tolist())


def _check_finite(picture: DeepPicture) -> None:
    if picture.pixels.dtype.kind == "f" and not np.isfinite(picture.pixels).all():
        raise InputError(f"{picture.file} has pixels that are NaN or infinite. Replace them.")


def _unclear(span: _Span, kind: str, count: int) -> InputError:
    black = math.floor(span.low)
    example = f"{black}-{max(math.ceil(span.high), black + 1)} for just that span"
    if span.least >= 0 and span.low <= span.high / 2 and span.high > 1:
        bits = max(8, 2 * math.ceil(math.ceil(span.high).bit_length() / 2))
        example = f"0-{2**bits - 1} for {bits} bits"
    others = f" and the {count - 1:,} like it have" if count > 1 else " has"
    return InputError(
        f"{span.file}{others} {kind} pixels from {span.least:.10g} to {span.most:.10g}, and it is "
        "not clear what black and white are. Give them as in training, such as "
        f"--levels {example}. In an experiment file, the key is `levels`."
    )
