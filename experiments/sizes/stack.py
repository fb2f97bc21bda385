"""The deepest stack on any path through a linked image, from its disassembly."""

import re
from bisect import bisect_right
from collections.abc import Collection
from typing import NamedTuple

_FUNCTION = re.compile(r"^([0-9a-f]+) <(.+)>:$", re.MULTILINE)
_INSTRUCTION = re.compile(r"^ *([0-9a-f]+):\t([a-z][a-z0-9]*)\S*\t?([^@;\n]*)", re.MULTILINE)
_CONDITION = "(eq|ne|cs|cc|mi|pl|vs|vc|hi|ls|ge|lt|gt|le)?"
_BRANCH = re.compile(rf"(bl|blx|bx|b|cbz|cbnz){_CONDITION}")
_TARGET = re.compile(r"([0-9a-f]+) <")
_MOST_BYTES = 1 << 16


class _Step(NamedTuple):
    growth: int = 0
    goes_on: bool = True
    jump: int | None = None
    call: int | None = None
    calls_pointer: bool = False
    switches: bool = False


class Disassembly:
    """What `objdump -d --no-show-raw-insn` printed for an image."""

    def __init__(self, text: str, roots: Collection[str]) -> None:
        starts = {int(address, 16): name for address, name in _FUNCTION.findall(text)}
        self.functions = {name: address for address, name in starts.items()}
        lines = [(int(at, 16), name, rest.strip()) for at, name, rest in _INSTRUCTION.findall(text)]
        self._steps = {at: _step(name, operands) for at, name, operands in lines}
        self._addresses, self._starts = list(self._steps), list(starts)
        named = {target for step in self._steps.values() for target in (step.jump, step.call)}
        # The linker kept these although nothing branches to them, so a pointer leads there.
        self._pointed_to = [
            address
            for address, name in starts.items()
            if address not in named and name not in roots and not name.startswith("__")
        ]
        self._known: dict[tuple[int, frozenset[int]], int] = {}

    def depth(self, function: str, leaving_out: Collection[str] = ()) -> int:
        """Counts the function's callees too, but for those that are left out."""
        skipped = frozenset(self.functions[name] for name in leaving_out)
        return self._depth(self.functions[function], skipped)

    def _depth(self, entry: int, skipped: frozenset[int]) -> int:
        if entry in skipped:
            return 0
        if (entry, skipped) not in self._known:
            self._known[entry, skipped] = 0  # libgcc calls into the middle of its own routines
            self._known[entry, skipped] = self._walk(entry, skipped)
        return self._known[entry, skipped]

    def _walk(self, entry: int, skipped: frozenset[int]) -> int:
        reached: dict[int, int] = {}
        pending, switches, deepest = [(entry, 0)], list[tuple[int, int]](), 0
        while pending or (pending := self._unreached_case(switches, reached)):
            address, depth = pending.pop()
            if address not in self._steps or address in skipped:
                continue
            if address in reached and reached[address] >= depth:
                continue
            if depth > _MOST_BYTES:
                raise ValueError(f"The stack grows without end at {address:#x}.")
            reached[address], step = depth, self._steps[address]
            depth += step.growth
            callees = [step.call] if step.call else []
            if step.calls_pointer and not skipped:
                callees = self._pointed_to
            inside = max((self._depth(callee, skipped) for callee in callees), default=0)
            deepest = max(deepest, depth + inside)
            if step.switches:
                switches.append((address, depth))
            if step.jump is not None:
                pending.append((step.jump, depth))
            following = bisect_right(self._addresses, address)
            if step.goes_on and following < len(self._addresses):
                pending.append((self._addresses[following], depth))
        return deepest

    def _unreached_case(
        self, switches: list[tuple[int, int]], reached: Collection[int]
    ) -> list[tuple[int, int]]:
        """Any code of a function that nothing else leads to is taken for a case of its switch."""
        for switch, depth in switches:
            function = bisect_right(self._starts, switch)
            first = bisect_right(self._addresses, self._starts[function - 1])
            for address in self._addresses[first:]:
                if bisect_right(self._starts, address) != function:
                    break
                if address not in reached and self._steps[address] != _PADDING:
                    return [(address, depth)]
        return []


_PADDING = _Step(jump=-1)


def _step(name: str, operands: str) -> _Step:
    if name == "nop":
        return _PADDING
    if branch := _BRANCH.fullmatch(name):
        return _branch(branch[1], bool(branch[2]), operands)
    conditional = bool(re.fullmatch(rf"(?:v?pop|ldmia|ldr|ldrd|add|mov){_CONDITION[:-1]}", name))
    growth = _growth(name, operands)
    if conditional:
        return _Step(max(growth, 0))
    if "pc}" in operands or (operands.startswith("pc,") and growth):
        return _Step(goes_on=False)
    if name in ("tbb", "tbh") or operands.startswith("pc,"):
        return _Step(goes_on=False, switches=True)
    return _Step(growth, goes_on=name != "udf")


def _branch(kind: str, conditional: bool, operands: str) -> _Step:
    if kind in ("bx", "blx"):
        returns = operands == "lr" and kind == "bx"
        return _Step(goes_on=conditional or kind == "blx", calls_pointer=not returns)
    (target,) = (int(digits, 16) for digits in _TARGET.findall(operands))
    if kind != "bl":
        return _Step(goes_on=conditional or kind != "b", jump=target)
    if "<__gnu_thumb1_case" in operands:
        return _Step(goes_on=False, call=target, switches=True)
    if "+0x" in operands and "<__" not in operands:  # Armv6-M has no other long jump
        return _Step(goes_on=False, jump=target)
    return _Step(call=target)


def _growth(name: str, operands: str) -> int:
    if name.startswith(("push", "vpush")) or (name.startswith("stmdb") and "sp!" in operands):
        return _list_bytes(operands)
    if name.startswith(("pop", "vpop")) or (name.startswith("ldm") and "sp!" in operands):
        return -_list_bytes(operands)
    if moved := re.search(r"\[sp, #(-?\d+)\]!|\[sp\], #(-?\d+)", operands):
        return -int(moved[1] or moved[2])
    if not operands.startswith("sp,") or name.startswith(("ldm", "stm", "vldm", "vstm", "cmp")):
        return 0
    if name.startswith(("add", "sub")) and (size := re.fullmatch(r"sp, (?:sp, )?#(\d+)", operands)):
        return int(size[1]) * (1 if name.startswith("sub") else -1)
    raise ValueError(f"Cannot tell how far `{name} {operands}` moves the stack.")


def _list_bytes(operands: str) -> int:
    total = 0
    for item in operands[operands.index("{") + 1 : -1].split(", "):
        ends = [int(number) for number in re.findall(r"\d+", item)] or [0]
        total += (ends[-1] - ends[0] + 1) * (8 if item.startswith("d") else 4)
    return total
