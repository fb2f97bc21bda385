import pytest

from dse import parts
from dse.errors import InputError
from dse.fitting.prices import read_prices


def read(tmp_path, text, encoding="utf-8"):
    (file := tmp_path / "prices.csv").write_bytes(text.encode(encoding))
    return read_prices(file)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("part,price\nSTM32G474RE,3.5\nSTM32F446RE,12.25\n", "utf-8-sig"),
        ("STM32G474RET6 3.50\nf446re 12.25", "utf-8"),
        ("Teil;Preis\r\nSTM32G474RE;3,50 €\r\n;\r\nSTM32F446RE;12,25 €\r\n", "cp1252"),
        ("Qty\tUnit Price\tMPN\n1000\t$3.50\tSTM32G474RET6\n500\t$12.25\tSTM32F446RE\n", "utf-16"),
        ('STM32 prices,\n,\npart,EUR\nSTM32G474RE,"3,5"\nSTM32F446RE,"12,25"\n,15\n', "utf-8"),
        ("sep=;\npart;cost\nSTM32G474VE;4\nSTM32G474RE;3.5\nSTM32F446RE;12.25\n", "utf-8"),
    ],
)
def test_tables_as_they_are_saved(tmp_path, text, encoding):
    prices = read(tmp_path, text, encoding)
    amounts = {name: price.amount for name, price in prices.by_part.items()}
    assert (amounts, prices.notes) == ({"STM32G474xE": 3.5, "STM32F446xE": 12.25}, ())


def test_rows_that_are_left_out_are_named(tmp_path):
    prices = read(
        tmp_path, "part,price\nSTM32G474RE,3\nSTM32N657X0,9\nF446RE,n/a\nF401RE,\nESP32,2"
    )
    assert list(prices.by_part) == ["STM32G474xE"]
    assert [note.rpartition(": ")[2] for note in prices.notes] == [
        "ESP32, STM32N657X0",
        "F446RE, F401RE",
    ]


@pytest.mark.parametrize(
    "price", ["0", "0.00", "$0.00", "-0", "", "call", "On request", "NaN", "inf", "#DIV/0!", "$ -"]
)
def test_a_part_with_no_real_price_ranks_last(tmp_path, price):
    rows = [f"STM32G474RE,{price}", "STM32F446RE,9", f"STM32F446RC,{price}", "#STM32G474RE,1"]
    prices = read(tmp_path, "\n".join(["part,price", *rows, f"STM32F446VE,{price}"]))
    assert {name: each.amount for name, each in prices.by_part.items()} == {"STM32F446xE": 9}
    ordered = prices.ordered([parts.find("STM32G474RE"), parts.find("STM32F446RE")])
    assert [part.name for part in ordered] == ["STM32F446xE", "STM32G474xE"]
    (note,) = prices.notes
    assert "with no price are left out (3): STM32G474RE" in note


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "names no known STM32 part"),
        ("part,price\nSTM32G474RE,3-4\nSTM32F446RE,2", "line 2: column 'price' holds '3-4'"),
        ("part,price\nSTM32G474RE,0\nSTM32F446RE,0.00", "no prices above 0"),
        ("part;price\nSTM32G474RE;1.250", "may mark decimals or thousands"),
        ("part,price\nSTM32G474RE,3,50", "line 2: it has 3 cells under 2 titles"),
        ("part;price\nSTM32G474RE;1,250", "may mark decimals or thousands"),
        ("part,price 1,price 100\nSTM32G474RE,4,3", "may be 'price 1' or 'price 100'"),
        ("part,stock,price\nSTM32G474RE,400,", "holds no prices"),
        ("part,price\nSTM32G474RE,$4\nSTM32F446RE,£3", r"mixes \$ and £"),
        ("part,price\nSTM32G474RE,-4", "below zero"),
        ("PK\x03\x04\x00\x00\x08\x00", "Save the table as CSV"),
    ],
)
def test_refusals(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)
