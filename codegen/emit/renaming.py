"""Another prefix for C that is already written, perhaps by an earlier version of the generator."""

import re
from collections.abc import Mapping

_OURS = re.compile(r"\b(?:model(?=_|\.[ch]\b)|MODEL(?=_))(\w*(?:\.[ch]\b)?)")
_COMMENT = re.compile(r"/\*.*?\*/", re.DOTALL)
_ONLY_IN_COMMENTS = {"model_selftest.c"}


def renamed(
    sources: Mapping[str, str], name: str, beside: Mapping[str, str] | None = None
) -> dict[str, str]:
    """Comments quote the model's own names, such as model_1/conv2d, and those stay.

    `beside` has the rest of the library, whose names the comments may mention.
    """
    known = {**(beside or {}), **sources}
    code = " ".join([*known, *(_COMMENT.sub(" ", text) for text in known.values())])
    words = {match[0] for match in _OURS.finditer(code)} | _ONLY_IN_COMMENTS

    def rename(match: re.Match[str]) -> str:
        prefix = name if match[0].startswith("model") else name.upper()
        return prefix + match[1] if match[0] in words else match[0]

    return {_OURS.sub(rename, file): _OURS.sub(rename, text) for file, text in sources.items()}
