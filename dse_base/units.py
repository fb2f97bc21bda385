"""Quantities as people write and read them. A bad one raises ValueError."""

import math
import re
from collections.abc import Mapping

_BYTES = {"": 1, "b": 1, "byte": 1, "bytes": 1} | {
    prefix + suffix: 1024**power
    for power, prefix in enumerate("kmg", start=1)
    for suffix in ("", "b", "ib")
}
_SECONDS = {
    spelling: seconds
    for seconds, spellings in {
        1e-6: "us µs μs",
        1e-3: "ms msec",
        1.0: "s sec secs second seconds",
        60.0: "min mins minute minutes",
        3600.0: "h hr hrs hour hours",
        86400.0: "d day days",
    }.items()
    for spelling in spellings.split()
}
_JOULES = {"pj": 1e-12, "nj": 1e-9, "uj": 1e-6, "µj": 1e-6, "μj": 1e-6, "mj": 1e-3, "j": 1}
_AMPERES = {"na": 1e-9, "ua": 1e-6, "µa": 1e-6, "μa": 1e-6, "ma": 1e-3, "a": 1}
_HERTZ = {"hz": 1, "khz": 10**3, "mhz": 10**6}

# Groups of three digits are thousands. Any other comma could be a decimal one, and is refused.
_QUANTITY = re.compile(
    r"(?P<number>[1-9]\d{0,2}(?:[,_ ]\d{3})+|\d+(?:\.\d*)?(?:e[+-]?\d+)?|\.\d+) ?(?P<unit>[^\W\d]*)"
)


def parse_size(value: object) -> int:
    """Returns bytes. `48k`, `48 kB` and `48KiB` all mean 48 × 1024."""
    if isinstance(value, str) and re.fullmatch(r"0[xX][0-9a-fA-F]{1,12}", value.strip()):
        value = int(value, 16)
    size = _scaled(value, _BYTES)
    # A bare 28.000 is twenty-eight thousand in much of the world.
    bare_fraction = re.fullmatch(r"\s*\d*\.\d*\s*(b|bytes?)?\s*", str(value).lower())
    if size is None or size < 1 or bare_fraction:
        raise ValueError(f"{value!r} is not a size: write it as 48k, 1.5M or 28000 (bytes).")
    return int(size)


def parse_seconds(value: object) -> float:
    """Returns seconds. The unit is required, since a bare 90 could be milliseconds or minutes."""
    seconds = _scaled(value, _SECONDS)
    if seconds is None:
        raise ValueError(f"{value!r} is not a time: write it with a unit, as 90ms, 20min or 8h.")
    return seconds


def parse_hertz(value: object) -> int:
    """Returns hertz. A bare number must be plainly in hertz, since a bare 80 could be either."""
    hertz = _scaled(value, _HERTZ | {"": 1})
    if hertz is None or hertz < 10_000:
        raise ValueError(f"{value!r} is not a clock rate: write it with a unit, as 80MHz.")
    return round(hertz)


def parse_joules(value: object) -> float:
    return _required(value, _JOULES, "an energy: write it with a unit, as 500uJ or 1.5mJ")


def parse_amperes(value: object) -> float:
    return _required(value, _AMPERES, "a current: write it with a unit, as 5uA or 1.2mA")


def parse_volts(value: object) -> float:
    return _required(value, {"": 1, "v": 1, "mv": 1e-3}, "a voltage: write it as 3.3V")


def parse_coulombs(value: object) -> float:
    units = {f"{unit}h": 3600 * amperes for unit, amperes in _AMPERES.items()}
    return _required(value, units, "a battery's capacity: write it with a unit, as 220mAh")


def parse_price(value: object) -> float:
    """A currency's sign is passed over, since a table of prices has only one."""
    bare = re.sub(r"^(\d+),(\d\d?)$", r"\1.\2", str(value).strip("$€£¥ "))
    return _required(bare, {"": 1}, "a price: write it as a number above 0, such as 2.50")


def _required(value: object, units: Mapping[str, float], wanted: str) -> float:
    if (quantity := _scaled(value, units)) is None:
        raise ValueError(f"{value!r} is not {wanted}.")
    return quantity


def parse_accuracy(value: object) -> float:
    """Returns percent. A bare number below 1 is a share, since nobody asks for less than 1%."""
    match = re.fullmatch(r"(\d{1,3}(?:[.,]\d+)?|\.\d+) ?(%?)", " ".join(str(value).split()))
    number = float(match[1].replace(",", ".")) if match else 0
    if not match or not 0 < number <= 100 or (number == 1 and not match[2]):
        raise ValueError(f"{value!r} is not an accuracy: write it as a percentage, such as 85%.")
    return round(100 * number, 9) if number < 1 and not match[2] else number


def format_hertz(hertz: float) -> str:
    return f"{hertz / 1e6:.9g}MHz"


def format_size(size_bytes: float) -> str:
    """An exact count, such as `28,000 B`."""
    return f"{size_bytes:,.0f} B"


def format_limit(size_bytes: int) -> str:
    """Writes it as it was probably typed: `256 KiB`, or `28,000 B`."""
    return format_size(size_bytes) if size_bytes % 1024 else f"{size_bytes // 1024:,} KiB"


def format_seconds(seconds: float) -> str:
    """A rounded duration, such as `42 s`, `7 min` or `1 h 05 min`."""
    if seconds < 90:
        return f"{seconds:.0f} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours} h {minutes:02} min" if hours else f"{minutes} min"


def _scaled(value: object, units: Mapping[str, float]) -> float | None:
    """The positive, finite quantity that `value` spells, or None."""
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return None
    match = _QUANTITY.fullmatch(" ".join(str(value).lower().split()))
    if match is None or match["unit"] not in units:
        return None
    factor = units[match["unit"]]
    if "," in match["number"] and match["unit"] not in ("", "b", "byte", "bytes", "hz"):
        return None  # 1,500 MB is a megabyte and a half to a German reader
    quantity = float(re.sub("[,_ ]", "", match["number"])) * factor
    return quantity if math.isfinite(quantity) and 0 < quantity < 2**53 else None
