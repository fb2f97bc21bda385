"""Another prefix for C that is already written, perhaps by an earlier version of the generator."""

import re
from collections.abc import Mapping

from codegen.templating import C_COMMENT

_OURS = re.compile(r"\b(?:model(?=_|\.[ch]\b)|MODEL(?=_))(\w*(?:\.[ch]\b)?)")
# Where comments quote a tensor's name: in the header, the table of buffers and a layer's title.
_QUOTING = re.compile(
    r"(^/\* .*: (?:u?int\d+|float32|bool), .*|^ \* +\d+ +\d+  .*|\A/\* Operator .*\n \* \S+$)",
    re.MULTILINE,
)
_ONLY_IN_COMMENTS = {"model_selftest.c", "model_sections"}


def renamed(
    sources: Mapping[str, str], name: str, beside: Mapping[str, str] | None = None
) -> dict[str, str]:
    """Comments quote the model's own names, such as model_1/conv2d, and those stay.

    `beside` has the rest of the library, whose names the comments may mention.
    """
    known = {**(beside or {}), **sources}
    code = " ".join([*known, *(C_COMMENT.sub(" ", text) for text in known.values())])
    words = {match[0] for match in _OURS.finditer(code)} | _ONLY_IN_COMMENTS

    def rename(match: re.Match[str]) -> str:
        prefix = name if match[0].startswith("model") else name.upper()
        return prefix + match[1] if match[0] in words else match[0]

    def rename_in(text: str) -> str:
        pieces = _QUOTING.split(text)
        pieces[::2] = [_OURS.sub(rename, piece) for piece in pieces[::2]]
        return "".join(pieces)

    return {rename_in(file): rename_in(text) for file, text in sources.items()}
