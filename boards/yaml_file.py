"""The one reader of the YAML files that users write: experiments, Configs, farms and boards.

It takes files as editors really save them (byte order marks, UTF-16, Windows-1252, CRLF,
no-break spaces, curly quotes) and gives plain dicts, lists, strings, numbers, booleans and None.
"""

import codecs
import re
import warnings
from collections.abc import Container
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

MAX_FILE_BYTES = 1 << 20
MAX_VALUES = 100_000  # counted with aliases expanded
MAX_DEPTH = 32

_BYTE_ORDER_MARKS = (  # UTF-32's little-endian mark begins with UTF-16's
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
# A leading zero keeps a value text: probe serial numbers look like 0670FF49 or 066934E52.
_INTEGER = re.compile(r"[-+]?(0|[1-9](_?[0-9]){0,30}|0x[0-9a-fA-F](_?[0-9a-fA-F]){0,30})")
_FLOAT = re.compile(r"[-+]?((0|[1-9][0-9]{0,30})(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]{1,2})?")
_CURLY_QUOTED = re.compile("[\u201c\u201e\u2018](.*)[\u201d\u201c\u2019]")
_STANDARD_TAG = "tag:yaml.org,2002:"


class YamlError(Exception):
    """A file cannot be read as YAML. The message names the file, the line and the cure."""


def read_yaml(path: Path | str, verbatim: Container[str] = ()) -> dict[str, Any]:
    """The mapping in a file; an empty file gives an empty one.

    What stands under a key in `verbatim` stays text as it is spelled: 0x08000000, 1.10, off.
    """
    value = parse_yaml(read_text(Path(path)), str(path), verbatim)
    if value is None:
        return {}
    if not isinstance(value, dict):
        raise YamlError(f"{path} must hold `key: value` lines, with a space after each colon.")
    return {str(key): item for key, item in value.items()}


def read_text(path: Path) -> str:
    """Decoded and tidied, as the parser will see it."""
    try:
        if path.is_dir():
            raise YamlError(f"{path} is a folder: give the path of a YAML file.")
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except FileNotFoundError:
        raise YamlError(f"{path} does not exist: check the path.") from None
    except OSError as error:
        raise YamlError(f"{path} cannot be read ({error.strerror}): check the path.") from None
    if len(data) > MAX_FILE_BYTES:
        raise YamlError(f"{path} is larger than 1 MB: is it really the YAML file you meant?")
    return _tidy(_decode(data, path))


def parse_yaml(text: str, source: str, verbatim: Container[str] = ()) -> Any:
    """The value that `text` spells. `source` names it in messages."""
    values = [_Builder(source, verbatim).build(root, 0) for root in compose(_tidy(text), source)]
    values = [value for value in values if value is not None]
    if len(values) > 1:
        raise YamlError(f"{source} holds several documents: remove the `---` line between them.")
    return values[0] if values else None


def _tidy(text: str) -> str:
    text = re.sub("[\u00a0\u2007\u202f]", " ", text.rstrip("\x1a\x00"))
    text = re.sub("[\ufeff\u200b]", "", text)
    text = re.sub(r"\r+\n|\r", "\n", text)
    text = re.sub(r"(?m)(?<![ \t])[ \t]+$", "", text)
    return re.sub(r"(?<=[^\s])[ ]?\t[ \t]*", " ", text)  # between tokens; never in the indentation


def compose(text: str, source: str) -> list[Node]:
    """Each document's nodes, which know their places in the text."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return list(YAML(typ="safe", pure=True).compose_all(text))
    except MarkedYAMLError as error:
        raise YamlError(_explain(error, text, source)) from None
    except RecursionError:
        raise YamlError(f"{source} is nested too deeply: check its brackets.") from None
    except (YAMLError, AssertionError, ValueError, OverflowError):
        raise YamlError(f"{source} is not YAML text: save it as plain text, in UTF-8.") from None


def _decode(data: bytes, path: Path) -> str:
    encodings = [name for mark, name in _BYTE_ORDER_MARKS if data.startswith(mark)][:1]
    if not encodings and b"\0" in data[:2]:
        encodings = ["utf-16-be" if data[0] == 0 else "utf-16-le"]
    for encoding in encodings or ["utf-8", "cp1252"]:
        try:
            return data.decode(encoding)
        except UnicodeDecodeError:
            continue
    raise YamlError(f"{path} is not YAML text: save it as plain text, in UTF-8.")


def _explain(error: MarkedYAMLError, text: str, source: str) -> str:
    mark = error.problem_mark or error.context_mark
    number = mark.line if mark else 0
    line = [*text.split("\n"), ""][number]
    if "\t" in line:
        cure = "Indent with spaces, not tabs."
    elif "\\" in line and '"' in line:
        cure = "Write a Windows path in single quotes, or with forward slashes."
    else:
        cure = "Check the indentation, brackets and quotes on this line and the one before."
    return f"{source}, line {number + 1}: {error.problem or error.context}. {cure}"


class _Builder:
    """Turns parsed nodes into plain values, within the limits on size."""

    def __init__(self, source: str, verbatim: Container[str]) -> None:
        self._source, self._verbatim = source, verbatim
        self._count = 0

    def build(self, node: Node, depth: int, as_text: bool = False) -> Any:
        self._count += 1
        if depth > MAX_DEPTH or self._count > MAX_VALUES:
            raise self._error(node, "too many nested or repeated values. Check the aliases.")
        tag = str(node.tag)
        if not tag.startswith(_STANDARD_TAG) or "python" in tag:
            raise self._error(node, f"the tag {tag} means nothing here. Remove it, or quote it.")
        if isinstance(node, MappingNode):
            return self._mapping(node, depth + 1)
        if isinstance(node, SequenceNode):
            return [self.build(item, depth + 1, as_text) for item in node.value]
        text = str(node.value)
        if re.search("[\0\ud800-\udfff]", text):
            raise self._error(node, "a value holds a character that is not text. Retype it.")
        value = text if getattr(node, "style", None) else _plain_scalar(text)
        return text if as_text and isinstance(value, int | float) else value

    def _mapping(self, node: MappingNode, depth: int) -> dict[Any, Any]:
        inherited: dict[Any, Any] = {}
        values: dict[Any, Any] = {}
        lines: dict[str, int] = {}
        for key_node, value_node in node.value:
            if not isinstance(key_node, ScalarNode):
                raise self._error(key_node, "a key must be a name or a number.")
            key = self.build(key_node, depth)
            if not isinstance(key, str | int) or isinstance(key, bool):
                key = key_node.value
            if str(key) in lines:
                first = lines[str(key)]
                raise self._error(key_node, f"{key} is already set on line {first}. Keep one.")
            lines[str(key)] = key_node.start_mark.line + 1
            value = self.build(value_node, depth, str(key) in self._verbatim)
            if key != "<<":
                values[key] = value
                continue
            for parent in value if isinstance(value, list) else [value]:
                if not isinstance(parent, dict):
                    raise self._error(key_node, "`<<` must be followed by a mapping's alias.")
                inherited = parent | inherited
        return inherited | values

    def _error(self, node: Node, message: str) -> YamlError:
        return YamlError(f"{self._source}, line {node.start_mark.line + 1}: {message}")


def _plain_scalar(text: str) -> Any:
    if text.lower() in ("", "~", "null"):
        return None
    if text.lower() in _BOOLEANS:
        return _BOOLEANS[text.lower()]
    if _INTEGER.fullmatch(text):
        return int(text, 0)
    if _FLOAT.fullmatch(text):
        return float(text)
    quoted = _CURLY_QUOTED.fullmatch(text)
    return quoted[1] if quoted else text
