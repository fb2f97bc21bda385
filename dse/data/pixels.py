"""Opens the pictures of a file as a viewer shows them, and keeps the stored values of deep ones."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from dse.data.arrays import Array
from dse.data.depth import DeepPicture
from dse.data.reading import Reading
from dse.errors import InputError

if TYPE_CHECKING:
    from PIL.Image import Image
    from PIL.ImageFile import ImageFile

_SUBFILE_TYPE, _BITS_PER_SAMPLE, _PLANAR = 254, 258, 284  # TIFF 6.0, section 8
_THUMBNAIL_OR_MASK = 0b101
_DEEP_COLOUR = re.compile(r"(RGB[AX]?);16([BLN])")
_OTHER_ORDER = {"B": "L", "L": "B", "N": "B" if np.little_endian else "L"}


def pictures_in(file: Path) -> Iterator["Image | DeepPicture"]:
    """Yields each page of a TIFF file, and each frame of an animation."""
    from PIL import ImageOps

    with _opened(file) as stored:
        for _ in _pages(stored):
            yield _deep(file, stored) or ImageOps.exif_transpose(stored)


def deep_pictures_in(files: Iterable[Path]) -> Iterator[DeepPicture]:
    for file in files:
        with _opened(file) as stored:
            yield from filter(None, (_deep(file, stored) for _ in _pages(stored)))


def on_paper(colours: Array, alpha: Array, reading: Reading) -> Array:
    """Without its alpha, black ink would be lost in the black of the transparent pixels.

    All values run from 0 to 1.
    """
    if alpha.min() == 1:
        return colours
    ink = colours[alpha[..., 0] > 0]
    black = ink.size and ink.min() > 240 / 255
    reading.remark(f"Pictures whose transparent parts were made {'black' if black else 'white'}: #")
    return np.asarray(colours * alpha + (0 if black else 1 - alpha))


@contextmanager
def _opened(file: Path) -> Iterator["ImageFile"]:
    from PIL import Image

    damage = (OSError, EOFError, ValueError, TypeError, SyntaxError, Image.DecompressionBombError)
    try:
        with Image.open(file) as stored:
            yield stored
    except InputError:
        raise
    except damage as error:
        raise InputError(f"{file} is not a readable image ({error}). Replace it.") from None


def _pages(stored: "ImageFile") -> Iterator[None]:
    """Moves to each picture in turn, and passes over previews."""
    # The later pictures in a phone's JPEG file are previews and depth maps.
    count = 1 if stored.format == "MPO" else getattr(stored, "n_frames", 1)
    first = int(count > 1 and bool(stored.info.get("default_image")))  # an animated PNG's poster
    for page in range(first, count):
        if page:
            stored.seek(page)
        if page == first or not _tags(stored).get(_SUBFILE_TYPE, 0) & _THUMBNAIL_OR_MASK:
            yield


def _tags(stored: "ImageFile") -> Any:
    return getattr(stored, "tag_v2", {})


def _deep(file: Path, stored: "ImageFile") -> DeepPicture | None:
    """Returns the current picture, if it has more than 8 bits."""
    tile = stored.tile[0] if stored.tile else None
    arguments: tuple[Any, ...] = _arguments(tile.args) if tile else ("",)
    stated = arguments[-1] if tile and tile.codec_name.startswith("ppm") else None
    if stored.mode.startswith("I") or stored.mode == "F":
        pixels = _upright(stored)[..., None]
        if stored.mode.startswith("I;16") or stored.format in ("PNG", "PPM"):
            pixels = pixels if stored.mode == "F" else pixels.astype(np.uint16)
        if stated not in (None, 65535):  # Pillow has stretched them to 16 bits
            return DeepPicture(file, np.rint(pixels * (stated / 65535)).astype(np.uint16), stated)
        return DeepPicture(
            file, pixels, 4095 if _tags(stored).get(_BITS_PER_SAMPLE) == (12,) else None
        )
    if _tags(stored).get(_PLANAR) == 2 and 16 in _tags(stored).get(_BITS_PER_SAMPLE, ()):
        raise InputError(
            f"{file} keeps its 16-bit colours in separate planes, which cannot be read. "
            "Save it with interleaved colours, or as a PNG."
        )
    if _DEEP_COLOUR.fullmatch(str(arguments[0])):
        low = _low_bytes(file, stored.tell())
        return DeepPicture(file, _upright(stored).astype(np.uint16) << 8 | low)
    if arguments[0] == "LA;16B" or stated == 65535:  # Pillow keeps only their upper 8 bits
        pixels = _upright(stored)
        if 0 < np.ptp(pixels[..., :3]) < 64:
            raise InputError(
                f"{file} uses few of its 16 bits, and only the upper 8 can be read from such a "
                "file. Save it as a grey or RGB PNG or TIFF."
            )
        return DeepPicture(file, pixels.astype(np.uint16) * 257, 65535)
    return None


def _low_bytes(file: Path, page: int) -> Array:
    """Pillow keeps only the high byte of a colour, so this reads it in the other byte order."""

    def swapped(arguments: Any) -> Any:
        mode, *rest = _arguments(arguments)
        mode = _DEEP_COLOUR.sub(lambda found: f"{found[1]};16{_OTHER_ORDER[found[2]]}", mode)
        return (mode, *rest) if rest else mode

    with _opened(file) as stored:
        stored.seek(page)
        stored.tile = [tile._replace(args=swapped(tile.args)) for tile in stored.tile]
        return _upright(stored)


def _arguments(given: Any) -> tuple[Any, ...]:
    return given if isinstance(given, tuple) else (given,)


def _upright(stored: "ImageFile") -> Array:
    from PIL import ImageOps

    return np.asarray(ImageOps.exif_transpose(stored))
