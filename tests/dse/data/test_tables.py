"""Tables whose columns, header or numbers could be taken for something else."""

import re

import clevercsv
import numpy as np
import pandas as pd
import pytest

from dse.data import load
from dse.data.sequences import load_sequences
from dse.errors import InputError
from dse_base.tensors import TensorSpec

ROW = TensorSpec("features", (1, 3))
FLAT = TensorSpec("gesture", (1, 24))
VALUES = np.random.default_rng(0).integers(-7000, 7000, (8, 3)) / 8


def text_of(header, row="{x},{y},{z}", values=VALUES):
    rows = [row.format(x=x, y=y, z=z, n=n, odd=n % 2) for n, (x, y, z) in enumerate(values)]
    return "\n".join([header, *rows]) + "\n"


@pytest.fixture
def read(tmp_path):
    def read(files, spec=ROW):
        for name, text in (files if isinstance(files, dict) else {"a.csv": files}).items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text, encoding="utf-8")
        return load(tmp_path, [spec])

    return read


def values_of(dataset):
    return [sample[0].ravel().tolist() for sample in dataset.samples]


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("acc_z,acc_y,acc_x", "{z},{y},{x}"),
        ("Acc Y; ACC-Z ;accX", "{y};{z};{x}"),
        ("acc_z,time,battery,acc_x,acc_y", "{z},{n},3.3,{x},{y}"),
        ("# acc_y acc_x acc_z", "{y} {x} {z}"),
        ("acc_z,acc_x,acc_y\ng,g,g", "{z},{x},{y}"),
    ],
)
def test_columns_are_matched_by_their_titles(read, header, row):
    dataset = read({"a.csv": text_of("acc_x,acc_y,acc_z"), "b.csv": text_of(header, row)})
    assert values_of(dataset) == VALUES.tolist() * 2


@pytest.mark.parametrize(
    ("headers", "message"),
    [
        (["ax,ay,az", "gx,gy,gz"], r"1.csv has the columns 'gx', .*0.csv has 'ax'.*same titles"),
        (["x (g),y (g),z (g)", "x (mg),y (mg),z (mg)"], "same titles"),
        (["x,y,z\ng,g,g", "x,y,z\nmg,mg,mg"], "x in mg, but .* x in g"),
        (["a,a,b", "a,b,a"], "each title once"),
        (["x,y,z", "", "z,y,x"], "1.csv has no titles"),
        (["x,y,z\n1,5,2\nz,y,x"], "line 3: the titles come again in another order"),
    ],
)
def test_files_whose_titles_differ_are_refused(read, headers, message):
    with pytest.raises(InputError, match=message):
        read({f"{n}.csv": text_of(header) for n, header in enumerate(headers)})


@pytest.mark.parametrize(
    "title",
    [
        *("timestamp", "Time (s)", "time_ms", "t", "ts", "millis", "seconds_elapsed", "Zeit"),
        *("hostTimestamp", "ID", "sample_id", "idx", "Sample No.", "frame", "#", "", "Unnamed: 0"),
        *("subject", "lfd"),
    ],
)
def test_a_time_or_an_index_fills_no_missing_feature(read, title):
    assert values_of(read(text_of(f"{title},x,y,z", "{n},{x},{y},{z}"))) == VALUES.tolist()
    for spec in (ROW, TensorSpec("window", (1, 4, 3))):
        with pytest.raises(InputError, match="holds times, ids or row numbers") as refusal:
            read(text_of(f"{title},x,y", "{n},{x},{y}"), spec)
    cure = re.search("title it `(.*)`", str(refusal.value))[1]
    assert values_of(read(text_of(f"{cure},x,y", "{n},{x},{y}")))[7] == [7, *VALUES[7, :2]]


@pytest.mark.parametrize("time", ["{n}", "0.{n}0", "170000000{n}"])
def test_a_clock_is_known_without_a_title(read, time):
    assert values_of(read(text_of("", time + ",{x},{y},{z}"))) == VALUES.tolist()
    with pytest.raises(InputError, match=r"column 1 holds times.* in a header line"):
        read(text_of("", time + ",{x},{y}"))


@pytest.mark.parametrize("header", ["T,P,H", "Id,Iq,n", "rise_time,UV index,count"])
def test_features_with_the_names_of_counters_are_kept(read, header):
    assert values_of(read(text_of(header))) == VALUES.tolist()


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("time,x,y,z\ns,g,g,g", "0.{n},{x},{y},{z}"),
        ("time,x,y,z\n,[m/s²],[m/s²],[m/s²]", "0.{n},{x},{y},{z}"),
        ("Logger 7\nTime;T;p;rh\nms;°C;hPa;%", "{n};{x};{y};{z}"),
        ("id,x,y,z\n-,ticks,ticks,ticks", "{n},{x},{y},{z}"),
        ("Rate,100,Hz\nx,y,z,unused", "{x},{y},{z},0.5"),
        ("400,410,420", "{x},{y},{z}"),
        ("400,410,420,label", "{x},{y},{z},{odd}"),
        ("nm,400.5,410.5,420.5", "{n},{x},{y},{z}"),
        (",0,1,2", "{n},{x},{y},{z}"),
        ("x,y,z\n#0.5,1.5,2.5\n# rate,1,2", "{x},{y},{z}"),
        ('#0.5,1.5,2.5\n# a 5" disc, "new', "{x},{y},{z}"),
        ("x, y, z, valid", "{x}, {y}, {z}, {odd}"),
    ],
)
def test_rows_above_the_data_are_no_samples(read, header, row):
    values = VALUES / 1024 + 1 / 2**14
    assert values_of(read(text_of(header, row, values))) == values.tolist()


@pytest.mark.parametrize(
    "text",
    [
        pd.DataFrame([[7, 8, 9], [4, 5, 6]]).to_csv(index=False),
        "1,2,3\n0.5,1.5,4.5\n2.5,0.5,0.25\n",
        "400.5,410.5,420.5\n0.5,1.5,4.5\n2.5,0.5,0.25\n1.5,1.5,1.5\n",
        "400,410,420\n5,1,4\n2,0,7\n1,3,1\n",
    ],
)
def test_numbers_that_may_be_a_header_are_refused(read, text):
    with pytest.raises(InputError, match="line 1: its numbers may be the columns' titles"):
        read(text)
    assert len(read("a,b,c\n" + text).samples) == text.count("\n")
    assert len(read(text.partition("\n")[2]).samples) == text.count("\n") - 1


@pytest.mark.parametrize("separator", ";\t|")
def test_a_point_that_may_group_thousands_is_refused(read, separator):
    def first(*cells):
        return values_of(read(f"x;y;z\n{';'.join(cells)}\n".replace(";", separator)))[0]

    with pytest.raises(InputError, match=r"the point in 1.750 may mark .* as 1.7500"):
        first("1.750", "2.500", "850")
    assert first("1.7500", "2.500", "850") == [1.75, 2.5, 850]
    assert first("1.750", "2,5", "850") == [1750, 2.5, 850]
    assert first("1.750", "1.000.000", "850") == [1750, 1e6, 850]
    assert first("1 750,5", "1'000", "1\u202f000") == [1750.5, 1000, 1000]
    assert first("1,750", "1,00,000", "0.5") == [1750, 1e5, 0.5]
    with pytest.raises(InputError, match="may mark decimals"):
        first("1.750", "2,5", "0.5")


@pytest.mark.parametrize(
    ("header", "first", "second"),
    [("label,x,y,z", "#1", "B"), ("label,x,y,z", "#1", "#2"), ("", "#0000ff", "red")],
)
def test_labels_that_start_with_a_hash_are_no_comments(read, header, first, second):
    rows = [f"{(first, second)[n % 2]},{x},{y},{z}" for n, (x, y, z) in enumerate(VALUES)]
    dataset = read("\n".join(["# from the bench", header, *rows[:3], "# pause, 5 s", *rows[3:]]))
    assert values_of(dataset) == VALUES.tolist()
    assert dataset.labels.tolist() == [0, 1] * 4


def test_a_row_that_may_be_commented_out_is_refused(read):
    text = "label,x,y,z\nwalk,1,5,3\n{},4,5,6\n"
    with pytest.raises(InputError, match="line 3: '#walk' may be a name"):
        read(text.format("#walk"))
    assert len(read(text.format("# walk")).samples) == 1
    assert len(read(text.format('"#walk"')).samples) == 2


@pytest.mark.parametrize(
    ("title", "cell"), [("valid", "1"), ("valid", "{odd}"), ("mode", "1"), ("device", "imu")]
)
def test_a_flag_does_not_override_the_folders(read, title, cell):
    text = text_of(f"x,y,z,{title}", "{x},{y},{z}," + cell)
    assert read({"0/a.csv": text, "1/a.csv": text}).labels.tolist() == [0] * 8 + [1] * 8


def test_a_column_that_may_hold_labels_beside_folders_needs_a_title(read):
    def labels(title):
        text = text_of(f"x,y,z,{title}", "{x},{y},{z},c{odd}")
        return read({"ann/a.csv": text, "bob/a.csv": text}).labels_for(2)[0].tolist()

    with pytest.raises(InputError, match="column 'kind' may hold labels"):
        labels("kind")
    assert labels("label") == [0, 1] * 8
    assert labels("unused") == [0] * 8 + [1] * 8


def test_a_recording_in_a_class_folder_is_one_sequence(read, tmp_path):
    read({"run/a.csv": text_of("x,y,z"), "walk/a.csv": text_of("x,y,z")})
    sequences = load_sequences([tmp_path], [ROW], None)
    assert values_of(sequences) == [VALUES.ravel().tolist()] * 2
    assert sequences.labels.tolist() == [0, 1]


def test_rows_of_steps_fill_a_flat_input(read):
    whole, short = text_of("")[1:], text_of("", values=VALUES[:5])[1:]
    sample = VALUES.ravel().tolist()
    assert values_of(read("x,y,z\n" + whole * 2, FLAT)) == [sample] * 2
    assert values_of(read(text_of("time,x,y,z", "{n},{x},{y},{z}"), FLAT)) == [sample]
    cut = read("x,y,z\n" + "\n".join([whole, short, whole, whole]), FLAT)
    assert values_of(cut) == [sample] * 3
    assert cut.notes[-1].endswith("left out: 5.")


@pytest.mark.parametrize(
    ("text", "size", "message"),
    [
        (text_of("x,y,z"), 6, "an empty line after every 2 rows"),
        (text_of("time,x", "{n},{x}"), 2, "column 'time' holds times"),
        (text_of("x,y,z,kind", "{x},{y},{z},1"), 24, "may or may not take column 'kind'"),
        ("3,25\n-1,5\n" * 4, 8, "3,25 may be one number or two"),
        (text_of("x,y,z", "{x},{y},{z} m/s2"), 8, "column 'z' holds '.* m/s2'"),
        (text_of("") * 3, 48, "an empty line after every 16 rows"),
    ],
)
def test_a_flat_input_is_not_filled_by_guesswork(read, text, size, message):
    with pytest.raises(InputError, match=message):
        read(text, TensorSpec("flat", (1, size)))


@pytest.mark.parametrize(
    "text",
    [
        "Bench log\n\nacc 0 (g)\n0.5\n-1.25\n2.5\n",
        "acc 0 (g)\n0,5\n-1,25\n2,5\n",
        "0,5 -1,25 2,5\n",
        "   0.5   -1.25    2.5\n",
        "0.5, -1.25, 2.5, sit down\n",
    ],
)
def test_spaces_and_commas_that_separate_nothing(read, text):
    assert values_of(read(text)) == [[0.5, -1.25, 2.5]]


def test_only_a_sample_of_a_large_table_is_sniffed(read, monkeypatch):
    detect, sizes = clevercsv.Detector.detect, []

    def counted(self, sample, *arguments, **options):
        sizes.append(sample.count("\n"))
        return detect(self, sample, *arguments, **options)

    monkeypatch.setattr(clevercsv.Detector, "detect", counted)
    assert len(read(text_of("x,y,z", values=np.tile(VALUES, (100, 1)))).samples) == 800
    assert sizes == [50]
