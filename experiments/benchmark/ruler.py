"""Counts a library with the ruler, an instruction counter that shares no code with this project."""

import json
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import codegen
from dse.errors import InputError

DEFAULT_BOARD = "nucleo-l4r5zi"
# The boards whose chip the ruler can time: its name for each, and the core's flags.
CHIPS = {
    "nucleo-g0b1re": ("g0b1", ("-mcpu=cortex-m0plus",)),
    "nucleo-l4r5zi": ("l4r5", ("-mcpu=cortex-m4", "-mfpu=fpv4-sp-d16")),
    "nucleo-u575zi": ("u575", ("-mcpu=cortex-m33", "-mfpu=fpv5-sp-d16")),
    "nucleo-h7a3zi": ("h7a3", ("-mcpu=cortex-m7", "-mfpu=fpv5-d16")),
    "disco-f746ng": ("f746", ("-mcpu=cortex-m7", "-mfpu=fpv5-sp-d16")),
}
_FLAGS = (
    *("-O2", "-mthumb"),
    *("-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections"),
    *("-nostartfiles", "--specs=nano.specs", "--specs=nosys.specs"),
)


@dataclass(frozen=True)
class Ruler:
    folder: Path

    def __post_init__(self) -> None:
        if not (self.folder / "ruler.py").is_file():
            raise InputError(f"{self.folder} has no ruler.py. Leave --ruler out to use Renode.")

    def count(
        self,
        plan: codegen.Plan,
        sample: bytes,
        expected: bytes,
        *,
        board: str = DEFAULT_BOARD,
        watch_data: bool = False,
    ) -> dict[str, Any]:
        """The ruler's own figures. A wrong output or a faulting access is an error."""
        if board not in CHIPS:
            raise InputError(f"The ruler cannot time {board}. It has {', '.join(CHIPS)}.")
        chip, flags = CHIPS[board]
        core = [*flags, *["-mfloat-abi=hard"] * any("-mfpu" in flag for flag in flags)]
        options = [f"--chip={chip}", *["--data"] * watch_data]
        with tempfile.TemporaryDirectory() as name:
            work = Path(name)
            for file, text in codegen.generate(plan).items():
                (work / file).write_text(text, encoding="utf-8")
            (work / "in.bin").write_bytes(sample)
            (work / "out.bin").write_bytes(expected)
            sources = [self.folder / "bench.c", *sorted(work.glob("*.c"))]
            elf, script = work / "bench.elf", self.folder / "bench.ld"
            _run("arm-none-eabi-gcc", *_FLAGS, *core, "-T", script, "-I", work, *sources, "-o", elf)
            files = "--input", work / "in.bin", "--expect", work / "out.bin"
            ruler = sys.executable, self.folder / "ruler.py"
            figures: dict[str, Any] = json.loads(_run(*ruler, elf, *files, *options))
        if plan.config.input.delivery == "rows":
            # The ruler's wrapper keeps a whole image, which stands for the camera.
            figures["ram_bytes"] -= len(sample)
        return figures


def _run(*command: str | Path) -> str:
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode:
        raise RuntimeError(f"{command[0]} failed: {result.stdout}{result.stderr}")
    return result.stdout
