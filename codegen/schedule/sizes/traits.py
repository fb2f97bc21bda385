"""Counts what makes compiled C long: its operators, constants, loops and calls."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

_FUNCTION = re.compile(
    r"^#define (?P<macro>\w+)\(.*?\) (?P<expansion>[^\n]*)"
    r"|^(?P<kind>\w[^\n(]*?)(?P<name>\w+)\([^\n]*\)\n\{\n(?P<body>.*?)^\}",
    re.DOTALL | re.MULTILINE,
)
_NUMBER = r"(?:0x[\da-fA-F.]+(?:p[-+]?\d+)?|\d[\d.]*(?:e[-+]?\d+)?)[uf]?"
_TOKEN = re.compile(
    rf"(?:[*/%] )?{_NUMBER}|\w+\(?|&&|\|\||<<|>>|[<>=!]=|->|\+\+|--|[-+*/%&|^?<>=\[]"
)
_COUNTED_LOOP = re.compile(r"for \(\w+ \w+ = (\w+); \w+ < (\w+); (?:\+\+\w+|\w+ \+= (\d+))")
_CALL = re.compile(r"(\w+)\(")
_DOUBLING = re.compile(r"\* 2\.0f|\b2\.0f \*|/ 0\.5f")
_DIVISION = re.compile(r"(\w*) [/%]=? (\w+|\()")

_WORDS = {
    **{word: word for word in ("for", "if", "while", "?", "*", "=", "[", "->", "float", "double")},
    **dict.fromkeys(("+", "-", "++", "--"), "+"),
    **dict.fromkeys(("<<", ">>"), "shift"),
    **dict.fromkeys(("&", "|", "^"), "bitwise"),
    **dict.fromkeys(("<", ">", "<=", ">=", "==", "!="), "comparison"),
    **dict.fromkeys(("&&", "||"), "&&"),
    **dict.fromkeys(("/", "%"), "/ variable"),
    **dict.fromkeys(("int64_t", "uint64_t"), "64 bits"),
    **dict.fromkeys(("model_min(", "model_max("), "min"),
    **{
        f"model_{helper}(": helper
        for helper in (
            *("clamp", "high_product", "rescale", "rescale_wide", "int4"),
            *("dot_halves", "dot_bytes", "max_bytes"),
        )
    },
}
# At -O3, GCC writes out a loop of so many turns, unless that takes too much code.
_MOST_PEELED_TURNS, _MOST_PEELED_CHARACTERS = 17, 3000
_CHARACTERS_A_UNIT, _SHORT_CHARACTERS = 16, 160


class Reading(NamedTuple):
    traits: Mapping[str, float]
    copies: Mapping[str, int]
    """How often each function or macro is written out, if all that can be are inlined."""
    divides: bool
    """Whether it divides by anything but a power of two."""
    doubles: bool
    """Whether it multiplies a float by two, which GCC does by adding."""


@dataclass
class _Function:
    body: str
    inlined: bool
    public: bool


def read(text: str, constants: Mapping[str, int]) -> Reading:
    """`constants` are the variables whose values the compiler knows."""
    functions = {
        found["macro"] or found["name"]: _Function(
            found["expansion"] or found["body"],
            inlined="OWN_FRAME" not in (found["kind"] or ""),
            public="static" not in (found["kind"] or "static"),
        )
        for found in _FUNCTION.finditer(text)
    }
    traits: dict[str, float] = {}
    copies, divides = Counter[str](), False

    def add(trait: str, amount: float) -> None:
        traits[trait] = traits.get(trait, 0) + amount

    lengths = _lengths(functions, constants, peeling=False)
    for name, function in reversed(functions.items()):  # Callers come after their callees.
        if function.public or (copies[name] and not function.inlined):
            copies[name] = 1
            add("functions", 1)
        if not copies[name]:
            continue
        short = lengths[name] <= _SHORT_CHARACTERS
        weight = copies[name] if short else 1
        add("repeated", (copies[name] - weight) * len(function.body) / _CHARACTERS_A_UNIT)
        for token, count in Counter(_TOKEN.findall(function.body)).items():
            if token.endswith("(") and token[:-1] in functions:
                copies[token[:-1]] += count * copies[name]
            elif trait := _trait(token):
                add(trait, count * weight)
        for loop in _COUNTED_LOOP.finditer(function.body):
            if (turns := _turns(loop, constants)) is not None:
                add("single turn" if turns < 2 else "two turns" if turns < 3 else "turns", weight)
        divides = divides or any(map(_is_true_division, _DIVISION.findall(function.body)))
    peeled = _lengths(functions, constants, peeling=True)
    for name, function in functions.items():
        if function.public or not function.inlined:
            add("length", lengths[name] / _CHARACTERS_A_UNIT)
            add("peeled", (peeled[name] - lengths[name]) / _CHARACTERS_A_UNIT)
    counted = {name: amount for name, amount in traits.items() if amount}
    return Reading(counted, copies, divides, bool(_DOUBLING.search(text)))


@lru_cache(maxsize=4096)
def _trait(token: str) -> str | None:
    if token in _WORDS:
        return _WORDS[token]
    operator, _, number = token.rpartition(" ")
    if not number[0].isdigit():
        return "call" if token.startswith("model_") and token.endswith("(") else None
    if not re.fullmatch(r"(0x[\da-fA-F]+|\d+)u?", number):
        return "real"
    value = int(number.rstrip("u"), 0)
    if value < 2:
        return None
    if operator:
        kind = "power of two" if _is_power_of_two(value) else "small" if value < 256 else "large"
        return f"{operator.replace('%', '/')} {kind}"
    return f"below 2^{next(bits for bits in (5, 8, 12, 16, 64) if value < 2**bits)}"


def _is_power_of_two(value: int) -> bool:
    return value & (value - 1) == 0


def _is_true_division(operands: tuple[str, str]) -> bool:
    dividend, divisor = (operand.rstrip("u") for operand in operands)
    return not divisor.isdigit() or not (dividend.isdigit() or _is_power_of_two(int(divisor)))


def _turns(loop: re.Match[str], constants: Mapping[str, int]) -> int | None:
    first, end = (int(word) if word.isdigit() else constants.get(word) for word in loop.group(1, 2))
    return None if first is None or end is None else -(-(end - first) // int(loop[3] or 1))


def _lengths(
    functions: Mapping[str, _Function], constants: Mapping[str, int], peeling: bool
) -> dict[str, int]:
    """The characters of each function with its callees inlined. Indents show where a loop ends."""
    lengths: dict[str, int] = {}
    inlined: dict[str, int] = {}
    for name, function in functions.items():
        # For each open loop: its indent, its turns and its length so far.
        loops, kept = [[-1, 1, 0]], False
        for line in (*function.body.splitlines(), "}"):
            if not (code := line.lstrip()):
                continue
            indent = len(line) - len(code)
            while indent <= loops[-1][0]:
                _, turns, length = loops.pop()
                loops[-1][2] += length * (turns if turns * length <= _MOST_PEELED_CHARACTERS else 1)
            if code != "MODEL_KEEP_LOOP":
                loops[-1][2] += len(code) + sum(inlined.get(n, 0) for n in _CALL.findall(code))
            if peeling and not kept and (loop := _COUNTED_LOOP.match(code)):
                count = _turns(loop, constants) or 1
                loops.append([indent, count if count <= _MOST_PEELED_TURNS else 1, 0])
            kept = code == "MODEL_KEEP_LOOP"
        lengths[name] = loops[0][2]
        inlined[name] = lengths[name] * function.inlined
    return lengths
