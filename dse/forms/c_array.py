"""A .tflite file that was written into C source, as `xxd -i` and Arduino's tools do."""

import re

from dse.errors import InputError

_STRING = r'"(?:[^"\\\n]|\\.)*"'
_COMMENT_OR_STRING = re.compile(
    rf"/\*.*?\*/|//[^\n]*|({_STRING}|'(?:[^'\\\n]|\\.){{1,4}}')", re.DOTALL
)
_DIRECTIVE = re.compile(r"^[ \t]*#.*", re.MULTILINE)
_INITIALISER = re.compile(rf"\{{([^{{}};]*)\}}|((?:{_STRING}\s*)+)")
_NAME = re.compile(r"(\w+)\s*\[[^\]]*\][^\[;]*$")
_BYTE = re.compile(r"(?:\([\w ]+\)\s*)?(?:(-?\s*(?:0[xX][\da-fA-F]+|\d+))[uU]?|'\\x([\da-fA-F]+)')")
_MAGIC = b"TFL3"
_DECLARATION_CHARACTERS = 400


def model_in(source: str, file: str) -> bytes:
    """Returns the one model among the arrays of a C or C++ file, or says why there is none."""
    joined = re.sub(r"\r\n?", "\n", source).replace("\\\n", "")
    code = _DIRECTIVE.sub("", _COMMENT_OR_STRING.sub(lambda found: found[1] or " ", joined))
    models: dict[bytes, str] = {}
    for found in _INITIALISER.finditer(code):
        if (data := _bytes_of(found, file)) and data[4:8] == _MAGIC:
            before = code[max(found.start() - _DECLARATION_CHARACTERS, 0) : found.start()]
            models[data] = name[1] if (name := _NAME.search(before)) else "an array"
    if len(models) > 1:
        raise InputError(
            f"{file} holds {len(models)} models: {', '.join(models.values())}. "
            "Copy the array that you want into a file of its own, and give that file."
        )
    if not models:
        raise InputError(_why_no_model(source, code, file))
    return next(iter(models))


def _bytes_of(initialiser: re.Match[str], file: str) -> bytes | None:
    listed, strings = initialiser.groups()
    if listed is None or listed.lstrip().startswith('"'):
        pieces = (piece[1:-1] for piece in re.findall(_STRING, strings or listed))
        try:
            return b"".join(
                p.encode("latin-1").decode("unicode_escape").encode("latin-1") for p in pieces
            )
        except UnicodeError:
            return None
    items = listed.strip().removesuffix(",").split(",")
    values = {item: _value(item) for item in set(items)}
    data = [values[item] for item in items]
    if None in data and data[4:8] == list(_MAGIC):
        raise InputError(
            f"{file} holds a model, but {items[data.index(None)].strip()[:40]!r} in its array is "
            "no byte. Write the file again, as with: xxd -i model.tflite > model.cc"
        )
    return None if None in data else bytes(value or 0 for value in data)


def _value(item: str) -> int | None:
    if not (found := _BYTE.fullmatch(item.strip())):
        return None
    digits = "".join((found[1] or f"0x{found[2]}").split())
    try:
        number = int(digits, 8 if re.match(r"-?0\d", digits) else 0)
    except ValueError:
        return None
    return number % 256 if -128 <= number <= 255 else None


def _why_no_model(source: str, code: str, file: str) -> str:
    if re.search(r"Edge ?Impulse|\bEI_CLASSIFIER|edge-impulse-sdk|ei_aligned", source, re.I):
        return (
            f"{file} is Edge Impulse's C++, and holds no .tflite: its EON compiler turns the model "
            "into code. Download the model as TensorFlow Lite (int8 quantized) from the project's "
            "dashboard, or deploy with the EON compiler off and give the header in tflite-model/."
        )
    if included := re.search(r'(?:INCBIN\w*\(\s*\w+,|\.incbin|#\s*embed)\s*\\?"([^"\\]+)', source):
        return f"{file} only includes {included[1]}. Give that file."
    if re.search(r"0x54,\s*0x46,\s*0x4c,\s*0x33", code, re.IGNORECASE):
        return f"{file} ends in the middle of its model. Copy it again."
    if re.search(r"\bextern\b[^;=]*\[[^;=]*;", code):
        return f"{file} only declares its array. Give the .c, .cc or .cpp file that has its bytes."
    return (
        f"{file} is text, but none of its arrays is a TensorFlow Lite model. Give the model's own "
        "file, or C source with its bytes, as `xxd -i model.tflite` writes."
    )
