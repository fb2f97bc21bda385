"""An emulated board, kept warm from one image to the next."""

import os
import re
import tty
from pathlib import Path

from pydantic.alias_generators import to_pascal

from boards import Board, Region
from dse_base.target import Outside
from dse_base.templates import package_templates
from hil.build.image import Image
from hil.devices.renode.process import Renode
from hil.errors import BoardFault, BuildFault, HilError

_HERE = Path(__file__).parent
_PAGE_BYTES = 4096
_MIPS = 100  # only relates SysTick to instructions: no figure depends on it
_QUANTUM_SECONDS = 0.002

_FIGURES = {  # of a Target, for the Chip in timing/Pipeline.cs
    *("flash_line_bytes", "prefetch", "code_cache_bytes", "data_cache_bytes", "coupled_bytes"),
    *("code_miss_cycles", "constant_miss_cycles", "arena_miss_cycles"),
}

_FAULTS = {"UndefinedAt": "an undefined instruction", "UnalignedAt": "an unaligned access"}

_STRAY_ACCESS = re.compile(
    r"0x(\w+)\]\s*(?:\(.*\) )?(Read|Write)\w* .*non existing peripheral at (\w+)"
)


def require_platform(board: Board) -> str:
    if board.platform is None:
        raise HilError(
            f"{board.name} has no platform.repl, so Renode cannot run it: "
            "name a farm file with a real one, or choose another board."
        )
    return board.platform


class Machine:
    def __init__(self, board: Board) -> None:
        chip = require_platform(board)
        self._board = board
        self._timed = False
        self._image: Image | None = None
        # Our own end of the terminal stays open, or Renode's would fail whenever no port is.
        renodes_end, self._terminal = os.openpty()
        try:
            tty.setraw(self._terminal)
            self.port_path = os.ttyname(self._terminal)
            self.renode = Renode(pass_fds=[renodes_end])
        except BaseException:
            os.close(self._terminal)
            raise
        finally:
            os.close(renodes_end)
        try:
            self._create(chip, renodes_end)
        except BaseException:
            self.close()
            raise

    def load(self, image: Image, clock_hz: int, idle_hz: int | None = None) -> None:
        """Put an image in flash and start it from reset. It was built for `clock_hz`.

        `idle_hz` makes the counter follow the host's clock at another rate than that.
        """
        chip = self._board.chip(clock_hz)
        figures = chip.model_dump(include=_FIGURES)
        origin = self._board.facts.flash.origin
        contents = {origin: image.flash_contents(), **image.outside_contents()}
        for address, data in contents.items():
            (self.renode.folder / f"{address}.bin").write_bytes(data)
        self.renode.command(
            "serial MaySleep false",
            "pause",
            "machine Reset",
            *(f"sysbus LoadBinary $CWD/{address}.bin {address}" for address in contents),
            f"cpu VectorTableOffset {origin}",
            "cpu IsHalted false",
            f"counter FirmwareEnd {image.section('.firmware').stop}",
            f"counter Frequency {clock_hz if idle_hz is None else idle_hz}",
            *(
                f'counter Describe "{to_pascal(name)}" {figure:d}'
                for name, figure in figures.items()
            ),
            *(
                f"counter DescribeOutside {m.origin} {m.size} {round(64 * m.byte_cycles)} "
                f"{m.seek_cycles} {str(m.writable).lower()}"
                for m in chip.outside
            ),
            "serial MaySleep true",
            "start",
        )
        self.renode.warnings.clear()
        self._image = image

    def count_cycles(self, on: bool) -> None:
        if on != self._timed:
            self.renode.command(
                "serial MaySleep false", f"counter Time {str(on).lower()}", "serial MaySleep true"
            )
            self._timed = on

    def last_run(self) -> tuple[int, int]:
        """Returns a timed run's instructions, and the stack that it reserved, in bytes.

        Raises BuildFault if the run did what Renode allows and the real core does not.
        """
        assert self._image
        figures = ("Instructions", "LowestStackPointer", *_FAULTS)
        text = self.renode.command(*(f"counter {figure}" for figure in figures))
        instructions, lowest, *places = (int(number, 16) for number in re.findall(r"0x\w+", text))
        for cause, place in zip(_FAULTS.values(), places, strict=True):
            if place:
                where = self._image.function_at(place) or "no function"
                raise BuildFault(f"hard fault ({cause}) at {place:#010x} in {where}")
        return instructions, max(0, self._image.section(".model_stack").stop - lowest)

    def check(self) -> None:
        """Raise what Renode only logs, and a chip would answer with a bus fault."""
        if not self.renode.running:
            raise BoardFault("Renode has died")
        for warning in list(self.renode.warnings):
            if stray := _STRAY_ACCESS.search(warning):
                where = self._image.function_at(int(stray[1], 16)) if self._image else None
                what = f"{stray[2].lower()} at {stray[3]}, where there is no memory"
                raise BuildFault(f"hard fault ({what}) in {where or 'unknown code'}")
            if "CPU abort" in warning:
                raise BuildFault(f"hard fault ({warning.partition(': ')[2].rstrip('.')})")

    def close(self) -> None:
        self.renode.close()
        os.close(self._terminal)

    def _create(self, chip: str, descriptor: int) -> None:
        template = package_templates(__package__, ".").get_template("platform.repl.j2")
        platform = template.render(
            facts=self._board.facts,
            uart=self._board.uart,
            memories=_memories(self._board),
            spare_bytes=self._board.spare_bytes,
            pipeline=self._board.chip().pipeline,
            mips=_MIPS,
            descriptor=descriptor,
            chip=chip,
        )
        sources = [path.read_text("utf-8") for path in sorted(_HERE.rglob("*.cs"))]
        (self.renode.folder / "platform.repl").write_text(platform, encoding="utf-8")
        self.renode.include_csharp("".join(sources))
        self.renode.command("logLevel 2", "mach create")
        try:
            self.renode.command("machine LoadPlatformDescription $CWD/platform.repl")
        except BoardFault as fault:
            if not self.renode.running:
                raise
            raise HilError(f"Check the files of {self._board.folder}. {fault}") from None
        self.renode.command(
            "emulation SetGlobalAdvanceImmediately true",
            f'emulation SetGlobalQuantum "{_QUANTUM_SECONDS}"',
        )


def _memories(board: Board) -> list[range]:
    """Flash and SRAM in whole pages, with regions that overlap or touch joined."""
    joined: list[range] = []
    regions: list[Region | Outside] = [board.facts.flash, *board.facts.sram.values()]
    for region in sorted([*regions, *board.chip().outside], key=lambda r: r.origin):
        start = region.origin // _PAGE_BYTES * _PAGE_BYTES
        stop = -(-(region.origin + region.size + board.spare_bytes) // _PAGE_BYTES) * _PAGE_BYTES
        if joined and start <= joined[-1].stop:
            last = joined.pop()
            start, stop = last.start, max(stop, last.stop)
        joined.append(range(start, stop))
    return joined
