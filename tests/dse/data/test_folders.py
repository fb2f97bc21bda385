import numpy as np
import pytest
from PIL import Image

from dse.data import load
from dse.errors import InputError
from dse_base.tensors import TensorSpec

GREY = TensorSpec("picture", (1, 2, 2, 1), "int8", 1 / 255, -128)
RAMP = np.array([[0, 85], [170, 255]], np.uint8)


def pictures(folder, *names, pixels=RAMP, **options):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / name, **options)
    return folder


def brightness(folder):
    return [
        (sample[0].ravel().astype(int) + 128).tolist() for sample in load(folder, [GREY]).samples
    ]


def test_no_kind_of_class_folder_shifts_the_later_labels(tmp_path):
    data = pictures(tmp_path / "data", "a/1.png", "e/1.png")
    pictures(data, "f/1.jfif", format="JPEG")
    (data / "b").symlink_to(pictures(tmp_path / "elsewhere", "1.png"))
    (data / "a/loop").symlink_to(data)
    (data / "c").mkdir()
    (data / "d").mkdir()
    (data / "d/1.heic").write_bytes(b"")
    (data / "labels.csv").write_text("a,1\n")
    dataset = load(data, [GREY])
    assert dataset.labels_for(6)[0].tolist() == [0, 1, 4, 5]
    assert "1 .csv, 1 .heic" in dataset.notes[0]
    assert dataset.notes[1].endswith("with no samples: c, d.")
    assert dataset.labels_for(4)[0].tolist() == [0, 1, 2, 3]  # c and d cannot be classes
    labels, why = dataset.labels_for(10)
    assert labels is None
    assert "names 6 classes (a, b, c, d, e, f), and the model has 10" in why


def test_a_link_to_nothing_is_named(tmp_path):
    (pictures(tmp_path, "b/1.png") / "a").symlink_to(tmp_path / "unmounted")
    with pytest.raises(InputError, match=r"a is a link to .*unmounted"):
        load(tmp_path, [GREY])


def test_splits_are_no_classes(tmp_path):
    pictures(tmp_path / "both", "train/cat/1.png", "train/dog/1.png", "Val/dog/1.png")
    assert load(tmp_path / "both", [GREY]).labels.tolist() == [1, 0, 1]
    apart = [tmp_path / "both/Val", tmp_path / "both/train"]
    assert load(apart, [GREY]).labels.tolist() == [1, 0, 1]
    assert load(pictures(tmp_path / "flat", "train/1.png", "val/1.png"), [GREY]).labels is None
    vehicles = pictures(tmp_path / "vehicles", "car/1.png", "train/1.png")
    assert load(vehicles, [GREY]).labels.tolist() == [0, 1]


@pytest.mark.parametrize(
    ("dtype", "white"),
    [("f4", 1), ("f4", 255), ("i4", 255), ("i4", 65535), ("i4", 2**31 - 1), ("u2", 65535)],
)
def test_deep_tiffs_keep_their_brightness(tmp_path, dtype, white):
    pictures(tmp_path, "1.tif", pixels=(RAMP / 255 * white).astype(dtype))
    assert brightness(tmp_path) == [[0, 85, 170, 255]]


def test_tiffs_with_no_plain_white_are_refused(tmp_path):
    pictures(tmp_path, "1.tif", pixels=RAMP.astype("f4"))
    pictures(tmp_path, "2.tif", pixels=RAMP.astype("f4") / 255)
    with pytest.raises(InputError, match=r"0 to 1, but .*1.tif has .* 0 to 255"):
        load(tmp_path, [GREY])
    for pixels in (RAMP.astype("f4") - 99, RAMP.astype("f4") / 50):
        with pytest.raises(InputError, match="what black and white are"):
            load(pictures(tmp_path, "1.tif", pixels=pixels), [GREY])
    with pytest.raises(InputError, match="NaN"):
        load(pictures(tmp_path, "1.tif", pixels=np.full((2, 2), np.nan, "f4")), [GREY])


@pytest.mark.parametrize(("ink", "seen"), [(0, [255, 170, 85, 0]), (255, [0, 85, 170, 255])])
@pytest.mark.parametrize("colours", [1, 3])
def test_ink_on_a_transparent_picture_is_seen(tmp_path, ink, seen, colours):
    pixels = np.dstack([np.full((2, 2, colours), ink, np.uint8), RAMP])
    assert brightness(pictures(tmp_path, "1.png", pixels=pixels)) == [seen]
