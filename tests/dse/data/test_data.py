import numpy as np
import pytest
from PIL import Image

from dse.data import ImageOptions, load
from dse.errors import InputError
from dse_base.tensors import TensorSpec

PICTURE = TensorSpec("picture", (1, 4, 6, 3), "int8", 1 / 128, 0)
VECTOR = TensorSpec("serving_default_vector:0", (1, 5), "int8", 0.5, 10)
PIXELS = (np.arange(72).reshape(4, 6, 3) * 3).astype(np.uint8)


def only(dataset):
    ((values,),) = dataset.samples
    return values


def save(path, values):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".npy":
        np.save(path, values)
    elif path.suffix == ".npz":
        np.savez(path, **values)
    elif path.suffix == ".bin":
        values.tofile(path)
    else:
        Image.fromarray(values).save(path)
    return path


def test_floats_are_quantised_with_ties_away_from_zero(tmp_path):
    file = save(tmp_path / "x.npy", np.array([0.25, -0.25, 1.2, 1e300, -1e9]))
    assert only(load(file, [VECTOR])).tolist() == [[11, 9, 12, 127, -128]]


@pytest.mark.parametrize(
    ("shape", "count"),
    [((1, 4, 6, 3), 1), ((4, 6, 3), 1), ((7, 4, 6, 3), 7), ((7, 1, 4, 6, 3), 7)],
)
def test_a_leading_axis_counts_samples(tmp_path, shape, count):
    values = np.random.default_rng(0).integers(-128, 128, shape, np.int8)
    samples = load(save(tmp_path / "x.npy", np.asfortranarray(values)), [PICTURE]).samples
    assert [sample[0].shape for sample in samples] == [PICTURE.shape] * count
    assert b"".join(sample[0].tobytes() for sample in samples) == values.tobytes()


@pytest.mark.parametrize(
    ("name", "values", "message"),
    [
        ("x.npy", np.zeros((6, 4, 3), np.int8), r"int8 \(6, 4, 3\).*int8 \(1, 4, 6, 3\)"),
        ("x.npy", np.zeros((1, 3, 4, 6), np.float32), "Transpose"),
        ("x.npy", np.zeros((0, 4, 6, 3), np.int8), r"\(0, 4, 6, 3\)"),
        ("x.npy", PIXELS, r"uint8 \(4, 6, 3\).*Give int8 codes"),
        ("x.npy", np.full((4, 6, 3), np.nan), "NaN"),
        ("x.npy", np.array([{}]), "without Python objects"),
        ("x.npz", {"a": PIXELS, "b": PIXELS}, "holds 'a', 'b'.*'picture'"),
        ("x.npz", {"x": PIXELS / 255, "labels": np.arange(3).reshape(3, 1)}, "beside 1 samples"),
        ("x.bin", np.zeros(144, np.int8), r"144 bytes.*\(1, 4, 6, 3\), which takes 72"),
        ("x.png", PIXELS[:3], r"\(3, 6, 3\).*\(1, 4, 6, 3\).*resize"),
    ],
)
def test_wrong_data_is_refused_with_both_shapes(tmp_path, name, values, message):
    with pytest.raises(InputError, match=message):
        load(save(tmp_path / name, values), [PICTURE])


@pytest.mark.parametrize("suffix", [".npy", ".npz", ".png"])
def test_damaged_files_are_refused(tmp_path, suffix):
    values = {".npy": PIXELS / 255, ".npz": {"x": PIXELS / 255}, ".png": PIXELS}[suffix]
    file = save(tmp_path / f"x{suffix}", values)
    content = file.read_bytes()
    for length in (0, 5, 20, len(content) // 2):
        file.write_bytes(content[:length])
        with pytest.raises(InputError, match=rf"x\{suffix}"):
            load(file, [PICTURE])


def test_tokens_are_taken_as_they_are_from_any_type_that_holds_them(tmp_path):
    specs, path = [TensorSpec("tokens", (1, 3), "int32", scale=0)], tmp_path / "x.npy"
    for dtype in ("int64", "uint16", "float64"):
        np.save(path, np.array([0, 7, 5000], dtype))
        (sample,) = load([path], specs).samples
        assert (sample[0].dtype, sample[0].tolist()) == ("int32", [[0, 7, 5000]])
    np.save(path, [0, 0.5, 1])
    with pytest.raises(InputError, match="Give whole numbers"):
        load([path], specs)


def test_raw_files_hold_codes_or_float32(tmp_path):
    codes = save(tmp_path / "a.bin", np.arange(5, dtype=np.int8))
    reals = save(tmp_path / "b.bin", np.arange(5, dtype=np.float32))
    samples = load([codes, reals], [VECTOR]).samples
    assert [sample[0].tolist() for sample in samples] == [[[0, 1, 2, 3, 4]], [[10, 12, 14, 16, 18]]]


def test_several_inputs_come_by_name_or_in_order(tmp_path):
    vectors, pictures = np.ones((2, 5), np.int8), np.full((2, 4, 6, 3), 2, np.int8)
    named = save(tmp_path / "x.npz", {"vector": vectors, "picture": pictures, "y": np.eye(2)[::-1]})
    apart = [save(tmp_path / "p.npy", pictures), save(tmp_path / "v.npy", vectors)]
    for paths in (named, apart):
        samples = load(paths, [PICTURE, VECTOR]).samples
        assert [[values.max() for values in sample] for sample in samples] == [[2, 1], [2, 1]]
    assert load(named, [PICTURE, VECTOR]).labels.tolist() == [1, 0]
    with pytest.raises(InputError, match="one file for each input"):
        load(apart[0], [PICTURE, VECTOR])
    with pytest.raises(InputError, match="same number of samples"):
        load([apart[0], save(tmp_path / "one.npy", vectors[0])], [PICTURE, VECTOR])


def test_a_folders_subfolders_are_its_classes(tmp_path):
    for name in ("dog/10.png", "dog/9.PNG", "cat/a.bmp", ".cache/a.png"):
        save(tmp_path / name, PIXELS)
    (tmp_path / "dog/._9.png").write_bytes(b"left by macOS")
    (tmp_path / "README.txt").write_text("not data")
    dataset = load(tmp_path, [PICTURE])
    assert dataset.names == ["a.bmp", "9.PNG", "10.png"]
    assert dataset.labels.tolist() == [0, 1, 1]
    assert len(load(tmp_path, [PICTURE], limit=2).samples) == 2


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, PIXELS.astype(int) - 128),
        ({"pixels": "bytes"}, PIXELS.view(np.int8)),
        ({"pixels": "0-255", "mean": 100, "std": 128}, PIXELS.astype(int) - 100),
        ({"pixels": "0-1"}, np.floor(PIXELS / 255 * 128 + 0.5)),
    ],
)
def test_pixels_become_codes(tmp_path, options, expected):
    values = only(load(save(tmp_path / "x.png", PIXELS), [PICTURE], ImageOptions(**options)))
    np.testing.assert_array_equal(values[0], expected)


def test_a_float_model_gets_normalised_channels_first(tmp_path):
    mean, std = (0.1, 0.2, 0.3), (0.5, 0.25, 1.0)
    file = save(tmp_path / "x.png", PIXELS)
    values = only(load(file, [TensorSpec("x", (1, 3, 4, 6))], ImageOptions(mean=mean, std=std)))
    np.testing.assert_allclose(values[0].transpose(1, 2, 0), (PIXELS / 255 - mean) / std, atol=1e-6)
    with pytest.raises(InputError, match="0-255"):
        ImageOptions(mean=127.5, std=127.5)


def test_crop_keeps_the_middle_and_stretch_keeps_all(tmp_path):
    wide = np.zeros((4, 40), np.uint8)
    wide[:, 12:28] = 255
    file, spec = save(tmp_path / "x.png", wide), TensorSpec("x", (1, 4, 4, 1))
    assert only(load(file, [spec], ImageOptions("crop"))).min() == 1
    assert only(load(file, [spec], ImageOptions("stretch"))).min() < 0.2


def test_sixteen_bit_and_turned_photographs(tmp_path):
    deep = save(tmp_path / "deep.png", np.full((4, 6), 0x4000, np.uint16))
    assert (only(load(deep, [PICTURE])) == 0x40 - 128).all()
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(PIXELS)).save(tmp_path / "turned.png", exif=exif)
    upright = only(load(tmp_path / "turned.png", [PICTURE]))
    np.testing.assert_array_equal(upright[0], PIXELS.astype(int) - 128)
