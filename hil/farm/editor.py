"""Changing a farm file so that its comments and spellings stay."""

import io
import re
from collections.abc import Mapping, Sequence
from copy import copy
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.resolver import VersionedResolver

Entry = Mapping[str, str | None]

_NULL = "tag:yaml.org,2002:null"


class _AsSpelled(VersionedResolver):
    """Every value is text or null, so that a serial number such as 0123E45 is never a float."""

    @property
    def versioned_resolver(self) -> Any:
        return {None: [(_NULL, re.compile(r"(~|null|)$", re.IGNORECASE))]}


def edited(text: str, changes: Mapping[int, Entry], additions: Sequence[Entry]) -> str:
    """Returns the text with new values for the boards at some positions, and more boards after the
    others.
    """
    yaml = YAML()
    yaml.Resolver, yaml.preserve_quotes, yaml.width = _AsSpelled, True, 1 << 20
    yaml.indent(mapping=2, sequence=4, offset=2)
    # ruamel drops comments that stand before a document, or in place of one.
    head = re.split(r"(?m)^(?!(?: *#.*|---)?$)", text + "\n" * (text[-1:] != "\n"), maxsplit=1)[0]
    root = next(filter(None, yaml.load_all(text[len(head) :])), CommentedMap())
    if root.get("boards") is None:
        root["boards"] = CommentedSeq()
    for position, values in changes.items():
        root["boards"][position].update(values)
    for entry in additions:
        _append(root["boards"], CommentedMap(entry))
    yaml.dump(root, body := io.StringIO())
    return head + body.getvalue()


def _append(boards: CommentedSeq, entry: CommentedMap) -> None:
    """Comment lines after a list belong to the next key, but ruamel ties them to the last value."""
    node: Any = boards
    while isinstance(node, CommentedMap | CommentedSeq) and node:
        key, place = (list(node)[-1], 2) if isinstance(node, CommentedMap) else (len(node) - 1, 0)
        if comment := node.ca.items.get(key, [None] * 4)[place]:
            own, _, following = comment.value.partition("\n")
            moved = copy(comment)
            comment.value, moved.value = own + "\n", "\n" + following
            if following:
                entry.ca.items[list(entry)[-1]] = [None, None, moved, None]
            break
        node = node[key]
    boards.append(entry)
