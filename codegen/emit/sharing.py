"""Keeps one copy of each assembly routine that several layers have alike."""

import re
from collections.abc import Mapping


def with_routines_shared(files: Mapping[str, str], prefix: str) -> dict[str, str]:
    """The first file with a routine keeps it, and the others call that."""
    routine = re.compile(
        rf"^{prefix.upper()}_ASSEMBLY (?P<name>\w+)(?P<code>(?P<parameters>\(.*?\))\n\{{.*?^\}})",
        re.DOTALL | re.MULTILINE,
    )
    holders: dict[str, tuple[str, str]] = {}
    called = set()
    for file, text in files.items():
        for found in routine.finditer(text):
            if holders.setdefault(found["code"], (file, found["name"]))[1] != found["name"]:
                called.add(found["code"])

    def shared(found: re.Match[str]) -> str:
        if found["code"] not in called:
            return found[0]
        file, name = holders[found["code"]]
        declared = f"void {name}{found['parameters'].replace(f' {prefix.upper()}_UNUSED', '')};"
        if name == found["name"]:
            defined = f"{prefix.upper()}_SHARED_ASSEMBLY {name}{found['code']}"
            return f"/* Later layers call this too. */\n{declared}\n{defined}"
        return f"/* The same routine is in {file}. */\n{declared}\n#define {found['name']} {name}"

    return {file: routine.sub(shared, text) if called else text for file, text in files.items()}
