"""Parts and families by the names that datasheets, CubeMX and distributors give them."""

import re
from collections.abc import Iterable
from contextlib import suppress
from difflib import get_close_matches

from dse.errors import InputError
from dse.parts.catalogue import parts_of, series
from dse.parts.part import Part

# STM32 F446 R E, then perhaps a package, a temperature range, options, and TR for a reel.
_NAME = re.compile(
    r"(?P<line>[A-Z][A-Z\d]{3})(?P<pins>[A-Z])(?P<size>[A-Z\d])"
    r"(?:[A-Z](?:[\dX](?P<options>[A-Z]*?))?)?(?:-(?P<variant>[A-Z]))?(?:[-/]?TR)?"
)
_LIKE_A_NAME = re.compile(r"STM32[A-Z]{1,3}\d|([CFGHLU]\d|W[BL][E\d])[A-Z\d]{3,}(\+\d.*)?$")
_FAMILY_NAMES = {"L4+": ("L4P", "L4Q", "L4R", "L4S"), "H7RS": ("H7R", "H7S")}


def looks_like_part(name: str) -> bool:
    """Known or not. A title such as `STM32 prices` does not."""
    return bool(_LIKE_A_NAME.match("".join(name.split()).upper()))


def find(name: str) -> Part:
    """STM32F446xE, stm32f446re, STM32F446RET6TR, STM32F446RETx and F446RE are all the same.

    A suffix such as +16M gives the part external flash.
    """
    bare, _, external = name.partition("+")
    if external.strip():
        return find(bare).with_flash(external.strip())
    text = _plain(name)
    relatives = parts_of(text[:2]) if text[:2] in series() else ()
    if match := _NAME.fullmatch(text):
        plain, suffix = (
            f"STM32{match['line']}x{match['size']}",
            match["variant"] or match["options"],
        )
        named = {part.name: part for part in relatives}
        part = named.get(f"{plain}-{suffix}") or named.get(plain)
        start = f"STM32{match['line']}{match['pins']}"
        if part and (match["pins"] == "X" or any(c.startswith(start) for c in part.order_codes)):
            return part
    if same_line := [part.name for part in relatives if part.line == text[:4]]:
        cure = f"That line has {', '.join(sorted(same_line))}, with x for the pin count."
    elif close := get_close_matches(f"STM32{text[:4]}x{text[5:6]}", [p.name for p in relatives], 1):
        cure = f"Did you mean {close[0]}?"
    else:
        cure = f"The series are {', '.join(series())}; describe another with `dse boards new`."
    raise InputError(f"{name} is not a known STM32 part. {cure}")


def select(families: Iterable[str] = ()) -> list[Part]:
    """The parts whose names start so, such as G4, L4+, H72 or STM32F446; with none, all."""
    chosen: dict[str, Part] = {}
    for name in [n for names in families for n in re.split(r"[,;\s]+", names) if n] or series():
        text = re.sub(r"X+$", "", _plain(name))
        starts = _FAMILY_NAMES.get(text, (text,))
        found = [
            part
            for one in series()
            if text and one.startswith(text[:2])
            for part in parts_of(one)
            if part.name.upper().removeprefix("STM32").startswith(starts)
        ]
        if not found:
            raise InputError(
                f"--family: no part's name starts with {name}. Give {', '.join(series())}, "
                "or a longer start such as L4+ or H72."
            )
        chosen |= {part.name: part for part in found}
    return sorted(chosen.values(), key=lambda p: (p.flash_bytes, p.max_sram_bytes(), p.name))


def is_family(name: str) -> bool:
    """Whether it starts the names of some parts, and is no part's whole name."""
    with suppress(InputError):
        return not find(name)
    with suppress(InputError):
        return bool(name.strip(",; ") and select([name]))
    return False


def _plain(name: str) -> str:
    return "".join(name.split()).upper().removeprefix("STM32")
