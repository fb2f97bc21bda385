"""Seeded damage to a YAML file."""

import re

_WORDS = [
    *("", "~", "[]", "{}", "[[1]]", "{a: 1}", "true", "-1", "0", "1e99", "0.5", "9" * 40, "'"),
    *("x" * 5000, "../..", "~nobody/x", "a://b", '"\\0"', '"a\\nb"', "*a", "&a", "é", ":", "\t"),
]


def mutated(text, generator):
    """One word replaced, or one line dropped, doubled or cut."""
    if generator.random() < 0.8:
        word = generator.choice(list(re.finditer(r"[\w./-]+", text)))
        return text[: word.start()] + generator.choice(_WORDS) + text[word.end() :]
    lines = text.splitlines(keepends=True)
    at = generator.randrange(len(lines))
    lines[at] = generator.choice(["", lines[at] * 2, lines[at][: len(lines[at]) // 2]])
    return "".join(lines)
