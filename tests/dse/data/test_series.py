"""Tables, sound, and arrays that are too large to read whole."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import soundfile

from dse.data import load
from dse.errors import InputError
from dse_base.tensors import TensorSpec

ROW = TensorSpec("features", (1, 3))
WINDOW = TensorSpec("motion", (1, 2, 3))
VALUES = [[0.5, -1.25, 2], [1000.5, 0, -0.125]]


def table(tmp_path, text, spec=ROW, encoding="utf-8"):
    (tmp_path / "data.csv").write_bytes(text.encode(encoding))
    return load(tmp_path / "data.csv", [spec])


def values_of(dataset):
    return [sample[0].ravel().tolist() for sample in dataset.samples]


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("0.5,-1.25,2\n1000.5,0,-0.125\n", None),
        ("x,y,z\r\n0.5, -1.25, 2\r\n\r\n1000.5, 0, -1.25E-1", None),
        ("Größe 2024;;\n;;\nx;y;z;\n0,5;-1,25;2;\n;;;\n1.000,5;0;-0,125;\n", None),
        ('"0,5","-1,25",2\n"1000,5",0,"-0,125"\n', None),
        ('0.5,-1.25,2\n"1,000.5",0,-0.125\n', None),
        ("####\n# x y z\n0.5 -1.25 2\n#stop!\n1000.5 0 -0.125\n", None),
        ("# x y z\n 0.5  -1.25 2\n# paused\n1000.5 0 -0.125\n", None),
        ("Time (s)\tx\ty\tz\n0.1\t0.5\t-1.25\t2\n0.2\t1000.5\t0\t-0.125\n", None),
        ("when,a,b,c\n2024-01-02 10:00,0.5,-1.25,2\n2024-01-02 10:01,1000.5,0,-0.125\n", None),
        ("x,y,z\n0.5,-1.25,2\nx,y,z\n1000.5,0,-0.125\n", None),
        ("Label,x,y,z\n2,0.5,-1.25,2\n0,1000.5,0,-0.125\n", [2, 0]),
        ("0.5;-1.25;2;walk\n1000.5;0;-0.125;run\n", [1, 0]),
        ("0.5;-1.25;2;walk\n1000.5;0;-0.125;Walk.\n", None),  # one class
        ("0.5,-1.25,2,1\n1000.5,0,-0.125,0\n", [1, 0]),
        (pd.DataFrame(VALUES).assign(target=[0, 1]).to_csv(), [0, 1]),
        (pd.DataFrame(VALUES).to_csv(index=False), None),
    ],
)
def test_a_table_is_read_however_it_was_saved(tmp_path, text, labels):
    for encoding in ("utf-8-sig", "utf-16", "cp1252"):
        dataset = table(tmp_path, text, encoding=encoding)
        assert values_of(dataset) == VALUES
        assert labels == (None if dataset.labels is None else dataset.labels.tolist())


def test_rows_in_time_become_windows(tmp_path):
    text = "x,y,z,class\n" + "".join(f"{n},{n}.5,-{n},{'ab'[n > 1]}\n" for n in range(5))
    dataset = table(tmp_path, text, WINDOW)
    assert values_of(dataset) == [[0, 0.5, 0, 1, 1.5, -1], [2, 2.5, -2, 3, 3.5, -3]]
    assert dataset.labels.tolist() == [0, 1]
    assert dataset.notes == (
        "Rows at a table's end that are no whole window, and are left out: 1.",
    )
    turned = TensorSpec("motion", (1, 3, 2), channels_first=True)
    assert values_of(table(tmp_path, text, turned))[0] == [0, 1, 0.5, 1.5, 0, -1]
    assert values_of(table(tmp_path, "level\n0,5\n-1,25\n2\n")) == VALUES[:1]


def test_a_stray_capital_renumbers_no_class(tmp_path):
    text = "x,y,z,label\n" + "".join(f"1,5,2,{name}\n" for name in ("Walk", "run", "walk"))
    assert table(tmp_path, text).labels.tolist() == [1, 0, 1]


def test_a_table_is_quantised_and_clipping_is_noted(tmp_path):
    dataset = table(tmp_path, "1,-2,300\n", TensorSpec("x", (1, 3), "int8", 0.5, 10))
    assert values_of(dataset) == [[12, 6, 127]]
    assert "outside the input's range of -69 to 58.5" in dataset.notes[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y,z\n1,2,3\n\n4,,6\n", "line 4: column 'y' is empty"),
        ("1,2,3\n4,NaN,6\n", "line 2: column 2 holds 'NaN'"),
        ("x,y,z\n#DIV/0!,2.5,3\n4,5,6\n", "line 2: column 'x' holds '#DIV/0!'"),
        ("1;2;3\n#N/A;5;6\n7;8;9\n", "line 2: column 1 holds '#N/A'"),
        ("n/a,4.5,9.5\n0.5,4.25,9\n", "line 1: column 1 holds 'n/a'"),
        ("about 1,4.5,9.5\n0.5,4.25,9\n", "line 1: column 1 holds 'about 1'"),
        (",4.5,9.5\n0.5,4.25,9\n", "line 1: column 1 is empty"),
        ("1,2,3\n4,5,6,7\n", "line 2: it has 4 values"),
        ("1,234;5;6\n", "1,234 may mark decimals or thousands"),
        ("1,2,3,0\n1,5,6,0\n", "has 4 columns of numbers.*`label`"),
        ("0.5,(1),(2)\n1,2,3\n", "line 1: column 2 holds"),
        ("a,1,2,3\nb,1,2,3\nTotal,2,4,6\n", "line 3: a row of 'Total'"),
        ("x,y,z\n", "no rows of numbers"),
        ("", "no rows of numbers"),
    ],
)
def test_a_doubtful_table_is_refused_with_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        table(tmp_path, text)


@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_16", "PCM_24", "FLOAT"])
def test_sound_is_cut_into_windows(tmp_path, subtype):
    wave = np.array([0, 0.5, -0.5, 0.25, -1, 0.75, 0.125])
    soundfile.write(tmp_path / "long.wav", np.stack([wave, wave], axis=1), 16000, subtype)
    soundfile.write(tmp_path / "short.WAV", wave[1:3], 16000, subtype)
    dataset = load(tmp_path, [TensorSpec("wave", (1, 3, 1))])
    assert values_of(dataset) == [[0, 0.5, -0.5], [0.25, -1, 0.75], [0.5, -0.5, 0]]
    assert len(dataset.notes) == 4
    for scale in (1 / 128, 256):  # trained on -1 to 1, and on 16-bit PCM
        spec = TensorSpec("wave", (1, 3), "int8", scale)
        assert values_of(load(tmp_path, [spec], limit=1)) == [[0, 64, -64]]


def test_sound_that_cannot_be_meant_is_refused(tmp_path):
    for rate in (8000, 16000):
        soundfile.write(tmp_path / f"{rate}.wav", np.zeros(3), rate)
    with pytest.raises(InputError, match=r"16,000 Hz, but .* 8,000 Hz"):
        load(tmp_path, [ROW])
    with pytest.raises(InputError, match=r"Set input\.front_end, or compute its features"):
        load(tmp_path, [TensorSpec("mfcc", (1, 49, 10, 1))])
    (tmp_path / "8000.wav").write_bytes(b"RIFF")
    with pytest.raises(InputError, match="not a readable recording"):
        load(tmp_path, [ROW])


def test_floats_far_beyond_full_scale_are_refused(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.array([0, 1.25, -1]), 16000, "FLOAT")
    assert values_of(load(tmp_path, [ROW])) == [[0, 1.25, -1]]
    soundfile.write(tmp_path / "a.wav", np.array([0, 16384.0, -32768]), 16000, "FLOAT")
    with pytest.raises(InputError, match=r"a.wav holds floats up to 32,768.*Divide"):
        load(tmp_path, [ROW])


@pytest.mark.parametrize("name", ["a.flac", "a.wav"])
def test_a_recording_of_unknown_length_is_read(tmp_path, name):
    wave = np.arange(7) / 8
    soundfile.write(tmp_path / name, wave, 16000, "PCM_16")
    stored = bytearray((tmp_path / name).read_bytes())
    if name == "a.flac":
        stored[22:26] = bytes(4)  # the count of samples in STREAMINFO
    else:
        stored[4:8] = stored[40:44] = b"\xff" * 4  # the sizes of the RIFF and data chunks
    (tmp_path / name).write_bytes(stored)
    assert values_of(load(tmp_path, [ROW])) == wave[:6].reshape(2, 3).tolist()
    assert load(tmp_path, [ROW], limit=1).names == [f"{name}[0]"]


@pytest.mark.parametrize("save", [np.save, np.savez_compressed])
def test_a_limit_reads_no_more_of_an_array(tmp_path, save):
    values = np.zeros((4000, 1000), np.float32)
    values[1] = 3
    save(tmp_path / "large", values)
    tracemalloc.start()
    dataset = load(tmp_path, [TensorSpec("x", (1, 1000), "int8")], limit=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [sample[0].max() for sample in dataset.samples] == [0, 3]
    assert peak < values.nbytes / 20
