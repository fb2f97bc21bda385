"""One assembly function. Its cost comes from its own instructions, so the two cannot drift apart.

Prices are those of the Cortex-M4 Technical Reference Manual, section 3.3, with no wait states.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from math import prod

REGISTERS = (*(f"r{number}" for number in range(13)), "lr")
MAX_OFFSET = 4095
"""The largest immediate offset of a load or a store."""

_LOW_REGISTERS = frozenset(REGISTERS[:8])
_CALLER_SAVED = frozenset((*REGISTERS[:4], "r12"))
_REFILL_CYCLES = 2
_NARROW_REACH = {"ldr": 124, "str": 124, "ldrh": 62, "strh": 62, "ldrb": 31, "strb": 31}


class Routine:
    """Instructions in order. Those inside `repeated` count as often as it says."""

    def __init__(self, registers: Sequence[str] = REGISTERS, frame_words: int = 0) -> None:
        self.lines: list[str] = []
        self.code_bytes = 0
        self._cycles: dict[tuple[str, ...], float] = defaultdict(float)
        self._times = 1.0
        self._counts: tuple[str, ...] = ()
        self._just_loaded: str | None = None
        self._labels = 0
        self._frame_words = frame_words
        self._saved = [r for r in REGISTERS if r in registers and r not in _CALLER_SAVED]
        if self._saved:
            self.op(f"push {{{', '.join(self._saved)}}}", cycles=1 + len(self._saved))
        if frame_words:
            self.op(f"sub sp, sp, #{4 * frame_words}", size=2)

    def cycles(self, **counts: float) -> float:
        """The cost of one call, given the counts that are known only at run time."""
        return sum(c * prod(counts[name] for name in names) for names, c in self._cycles.items())

    @contextmanager
    def repeated(self, times: float | str) -> Iterator[None]:
        outer = self._times, self._counts
        if isinstance(times, str):
            self._counts += (times,)
        else:
            self._times *= times
        yield
        self._times, self._counts = outer

    @contextmanager
    def loop(self, times: float | str, condition: str = "ne") -> Iterator[None]:
        """A body that runs at least once, and again while it leaves `condition` true."""
        top = self.new_label()
        self.place(top)
        with self.repeated(times):
            yield
            self.op(f"b{condition} {top}b", cycles=1 + _REFILL_CYCLES)
        self.charge(-_REFILL_CYCLES)

    @contextmanager
    def unless(self, condition: str, share_run: float | str) -> Iterator[None]:
        """A body that is jumped over when `condition` holds."""
        after = self.new_label()
        self.op(f"b{condition} {after}f", cycles=1 + _REFILL_CYCLES, size=2)
        with self.repeated(share_run):
            self.charge(-_REFILL_CYCLES)
            yield
        self.place(after)

    def unrolled(self, count: str, several: int, body: Callable[[int], None]) -> None:
        """Work through `count` items, perhaps none: `several` at a time, and then one by one."""
        self.op(f"subs {count}, #{several}", size=2)
        with self.unless("lt", "any_passes"), self.loop("passes", "ge"):
            body(several)
            self.op(f"subs {count}, #{several}", size=2)
        self.op(f"adds {count}, #{several}", size=2)
        with self.unless("eq", "any_left"), self.loop("left"):
            body(1)
            self.op(f"subs {count}, #1", size=2)

    def unrolled_cycles(self, count: int, several: int) -> float:
        passes, left = divmod(count, several) if several > 1 else (0, count)
        return self.cycles(passes=passes, any_passes=passes > 0, left=left, any_left=left > 0)

    def new_label(self) -> int:
        self._labels += 1
        return self._labels

    def place(self, label: int) -> None:
        self.lines.append(f"{label}:")
        self._just_loaded = None

    def note(self, text: str) -> None:
        self.lines.append(f"/* {text} */")

    def charge(self, cycles: float) -> None:
        self._cycles[self._counts] += cycles * self._times

    def op(self, text: str, cycles: float = 1, size: int = 4) -> None:
        self.lines.append(text)
        self.code_bytes += size
        self.charge(cycles)
        self._just_loaded = None

    def load(self, opcode: str, target: str, base: str, offset: int = 0, step: int = 0) -> None:
        """A load costs two cycles, or one straight after another that it does not depend on."""
        pipelined = self._just_loaded not in (None, base)
        self._access(opcode, target, base, offset, step, 1 if pipelined else 2)
        self._just_loaded = target

    def store(self, opcode: str, source: str, base: str, offset: int = 0, step: int = 0) -> None:
        self._access(opcode, source, base, offset, step, 1)

    def _access(
        self, opcode: str, data: str, base: str, offset: int, step: int, cycles: int
    ) -> None:
        if not 0 <= offset <= MAX_OFFSET or not 0 <= step <= 255 or (offset and step):
            raise ValueError(f"no {opcode} has offset {offset} and step {step}")
        address = f"[{base}, #{offset}]" if offset else f"[{base}]"
        narrow = data in _LOW_REGISTERS and not step and offset <= _NARROW_REACH.get(opcode, -1)
        narrow &= base in _LOW_REGISTERS or base == "sp"
        text = f"{opcode} {data}, {address}" + (f", #{step}" if step else "")
        self.op(text, cycles, 2 if narrow else 4)

    def add(self, target: str, source: str, amount: int) -> None:
        """Add any constant, with no spare register and without touching the flags."""
        opcode, rest = ("sub" if amount < 0 else "add"), abs(amount)
        while rest > MAX_OFFSET:
            low_bits = rest.bit_length() - 8
            self.op(f"{opcode} {target}, {source}, #{rest >> low_bits << low_bits}")
            source, rest = target, rest & ((1 << low_bits) - 1)
        if rest or source != target:
            self.op(f"{opcode}w {target}, {source}, #{rest}")

    def constant(self, target: str, value: int) -> None:
        high, low = divmod(value % 2**32, 2**16)
        self.op(f"movw {target}, #{low:#x}")
        if high:
            self.op(f"movt {target}, #{high:#x}")

    def leave(self) -> None:
        if self._frame_words:
            self.op(f"add sp, sp, #{4 * self._frame_words}", size=2)
        restored = ["pc" if register == "lr" else register for register in self._saved]
        if restored:
            self.op(f"pop {{{', '.join(restored)}}}", cycles=1 + len(restored))
        if "pc" not in restored:
            self.op("bx lr", size=2)
        self.charge(_REFILL_CYCLES)
