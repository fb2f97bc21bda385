"""Pictures of more than 8 bits, files of several pictures, and inputs of 16 bits."""

import re
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from dse.data import ImageOptions, load
from dse.errors import InputError
from dse_base.tensors import TensorSpec

GREY = TensorSpec("picture", (1, 2, 2, 1))
RAMP = np.array([[0, 1], [2, 3]]) / 3


def save(file, pixels, dtype=np.uint16):
    Image.fromarray(np.rint(pixels).astype(dtype)).save(file)
    return file


def seen(path, spec=GREY, limit=None, **options):
    samples = load(path, [spec], ImageOptions(**options), limit=limit).samples
    return np.array([values.squeeze() for (values,) in samples])


@pytest.mark.parametrize("suffix", [".png", ".tif", ".pgm"])
@pytest.mark.parametrize(
    ("black", "white"), [(0, 255), (0, 1023), (0, 4095), (0, 16383), (29300, 30062)]
)
def test_few_bits_in_a_deep_file_need_their_levels(tmp_path, suffix, black, white):
    file = save(tmp_path / f"a{suffix}", black + RAMP * (white - black))
    with pytest.raises(InputError, match="what black and white are") as refusal:
        seen(file)
    levels = re.search(r"--levels (\S+)", str(refusal.value))[1]
    assert levels == f"{black}-{white}"
    np.testing.assert_allclose(seen(file, levels=levels), [RAMP], atol=1e-6)
    np.testing.assert_allclose(seen(file, levels=levels, pixels="0-255"), [RAMP * 255], atol=1e-4)


def test_a_data_set_has_one_white_whatever_the_limit(tmp_path):
    save(tmp_path / "1.png", RAMP * 1023)
    save(tmp_path / "2.png", RAMP * 65535)
    np.testing.assert_allclose(seen(tmp_path, limit=1), [RAMP * 1023 / 65535], atol=1e-7)


def test_a_hot_pixel_is_not_taken_for_white(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 1024, (20, 20))
    pixels[3, 4] = 65535
    with pytest.raises(InputError, match="--levels 0-1023"):
        seen(save(tmp_path / "a.png", pixels), resize="stretch")


def test_a_file_that_states_its_white_needs_no_levels(tmp_path):
    stored = np.rint(RAMP * 1023).astype(">u2").tobytes()
    (tmp_path / "a.pgm").write_bytes(b"P5 2 2 1023\n" + stored)
    for levels in (None, "0-1023"):
        np.testing.assert_allclose(seen(tmp_path, levels=levels), [RAMP], atol=1e-6)


def test_deep_colours_keep_their_low_bits(tmp_path):
    def chunk(data):
        return struct.pack(">I", len(data) - 4) + data + struct.pack(">I", zlib.crc32(data))

    pixels = np.arange(12).reshape(2, 2, 3) * 93
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in pixels)
    header = b"IHDR" + struct.pack(">IIBBBBB", 2, 2, 16, 2, 0, 0, 0)
    chunks = map(chunk, (header, b"IDAT" + zlib.compress(rows), b"IEND"))
    (tmp_path / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(chunks))
    colour = TensorSpec("picture", (1, 2, 2, 3))
    with pytest.raises(InputError, match="--levels 0-1023"):
        seen(tmp_path, colour)
    np.testing.assert_allclose(seen(tmp_path, colour, levels="0-1023"), [pixels / 1023], atol=1e-6)


@pytest.mark.parametrize("levels", ["1023", "5-5", "ten", ""])
def test_bad_levels_are_refused(levels):
    with pytest.raises(InputError, match="such as 0-1023"):
        ImageOptions(levels=levels)


@pytest.mark.parametrize("suffix", [".tif", ".gif", ".png", ".webp"])
def test_each_page_or_frame_is_a_sample(tmp_path, suffix):
    first, *others = (Image.new("L", (2, 2), 51 * n) for n in range(5))
    file = tmp_path / f"a{suffix}"
    first.save(file, save_all=True, append_images=others, lossless=True)
    np.testing.assert_allclose(seen(file)[:, 0, 0], np.arange(5) / 5, atol=1e-6)
    assert load(file, [GREY], limit=1).names == [f"a{suffix}[0]"]


def test_a_photographs_preview_is_no_sample(tmp_path):
    photo = Image.new("RGB", (2, 2))
    photo.save(tmp_path / "a.jpg", "MPO", save_all=True, append_images=[photo])
    assert len(seen(tmp_path)) == 1


@pytest.mark.parametrize(
    ("scale", "black", "white"),
    [
        (1 / 128, -32768, 32767),
        (2.64 / 32767, -32768, 32767),
        (255 / 32767, 0, 32767),
        (510 / 32767, 0, 16384),
        (2 / 32767, 0, 16384),
    ],
)
def test_a_picture_spans_an_int16_input(tmp_path, scale, black, white):
    file = save(tmp_path / "a.png", RAMP * 255, np.uint8)
    codes = seen(file, TensorSpec("picture", GREY.shape, "int16", scale))
    np.testing.assert_allclose(codes, [black + RAMP * (white - black)], atol=1)


def test_an_int16_input_from_minus_one_to_one_leaves_black_in_doubt(tmp_path):
    file = save(tmp_path / "a.png", RAMP * 255, np.uint8)
    spec = TensorSpec("picture", GREY.shape, "int16", 1 / 32768)
    with pytest.raises(InputError, match="black may be 0 or -1"):
        seen(file, spec)
    assert seen(file, spec, pixels="0-1").ravel()[::3].tolist() == [0, 32767]
    assert seen(file, spec, mean=0.5, std=0.5).ravel()[::3].tolist() == [-32768, 32767]
