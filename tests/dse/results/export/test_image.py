"""`--image`: one firmware runs any model's image from any slot, and refuses the bad ones."""

import hashlib
import json
import shutil
import struct
import sys
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

import codegen
import dse
from dse import oracle
from dse.cli import main
from dse.results.export.exported import find_library
from experiments.benchmark.ruler import CHIPS
from hil.devices.renode.process import Renode
from tests.dse.results.export import emulator, exports
from tests.dse.simulated import simulate, small_model

OK, MISALIGNED, MISSING, OTHER_FORMAT, TRUNCATED, CORRUPTED, OTHER_CORE, TOO_LARGE = range(8)
WORDS = dict(format=8, bytes=12, core=16, fpu=20, arena=28, state=32, stack=36, run=44, inputs=68)  # noqa: C408
BOARDS = {"cortex-m4": "nucleo-l4r5zi", "cortex-m0+": "nucleo-g0b1re"}


class Slot(NamedTuple):
    image: bytes
    status: int
    sample: bytes = b"0"
    expected: bytes = b"0"
    steps: int = 1
    model_id: int = 0
    skew: int = 0
    room: int | None = None


@pytest.fixture(autouse=True)
def no_picture(monkeypatch):
    monkeypatch.setattr("dse.results.export.lifecycle.draw_lifecycle", lambda *_: b"")


def word(image, name):
    return struct.unpack_from("<I", image, WORDS[name])[0]


def forged(image, **words):
    """With other words in its header, and a CRC that fits them."""
    changed = bytearray(image)
    for name, value in words.items():
        struct.pack_into("<I", changed, WORDS[name], value)
    struct.pack_into("<I", changed, 4, zlib.crc32(changed[8:]))
    return bytes(changed)


def good_slot(folder, model, board, **options):
    exports.export(model, folder, board=board, image=True, **options)
    shape = codegen.load(model).inputs[0].shape
    sample = np.random.default_rng(0).integers(-128, 128, shape, np.int8)
    expected = oracle.run(model, [sample]).outputs[0].tobytes()
    model_id = int(hashlib.sha256(model).hexdigest()[:8], 16)
    assert f"MODEL_ID 0x{model_id:08x}u" in (folder / "model.h").read_text()
    image = (folder / "model.bin").read_bytes()
    return Slot(image, OK, sample.tobytes(), expected, model_id=model_id)


def window_slot(folder, board):
    """A model with state: frames that are all alike fill its window."""
    _, model = exports.sound()
    updates = {"input.delivery": "frames", "input.time_axis": 1}
    slot = good_slot(folder, model, board, updates=updates)
    frame = np.frombuffer(slot.sample, np.int8)[:6]
    expected = oracle.run(model, [np.broadcast_to(frame, (1, 20, 1, 6)).copy()]).outputs[0]
    assert word(slot.image, "state")
    return slot._replace(expected=expected.tobytes(), steps=20)


def bad_slots(image):
    half, flipped = len(image) // 2, bytearray(image)
    flipped[-1] ^= 4
    return [
        Slot(image, MISALIGNED, skew=4),
        Slot(b"\xff" * 256, MISSING),
        Slot(forged(image, format=2), OTHER_FORMAT),
        Slot(image[:half], TRUNCATED),
        Slot(image, TRUNCATED, room=40),
        Slot(image[:half].ljust(len(image), b"\xff"), CORRUPTED),
        Slot(bytes(flipped), CORRUPTED),
        Slot(forged(image, bytes=4), CORRUPTED),
        Slot(forged(image, run=len(image) + 1), CORRUPTED),
        Slot(forged(image, inputs=2**32 - 1), CORRUPTED),
        Slot(forged(image, fpu=3), OTHER_CORE),
        *(Slot(forged(image, **{name: 20_000}), TOO_LARGE) for name in ("arena", "state", "stack")),
    ]


def slots_header(slots):
    def listed(data):
        return "{" + ",".join(map(str, data)) + "}"

    lines = ["struct slot { const uint8_t *at, *input, *expected; size_t bytes; int steps; };"]
    rows = []
    for number, slot in enumerate(slots):
        memory = '__attribute__((section(".qspi")))' * (number % 2)
        content = listed(bytes(slot.skew + 8 * number) + slot.image)
        lines += [
            f"{memory} static const _Alignas(8) uint8_t image{number}[] = {content};",
            f"static const uint8_t in{number}[] = {listed(slot.sample)};",
            f"static const uint8_t out{number}[] = {listed(slot.expected)};",
        ]
        at, nbytes = f"image{number} + {slot.skew + 8 * number}", slot.room or len(slot.image)
        rows.append(f"{{{at}, in{number}, out{number}, {nbytes}, {slot.steps}}}")
    lines += [f"#define SLOT_COUNT {len(slots)}", "static const struct slot slots[] = {"]
    return "\n".join([*lines, ",\n".join(rows), "};"])


@pytest.mark.slow
@pytest.mark.parametrize("core", BOARDS)
def test_one_firmware_runs_each_image_and_refuses_the_bad_ones(tmp_path, core):
    board, (_, vision) = BOARDS[core], exports.vision()
    first = good_slot(tmp_path / "first", small_model(), board, max_sram="12k")
    slots = [
        first,
        good_slot(tmp_path / "retrained", small_model(1), board, config=tmp_path / "first"),
        good_slot(tmp_path / "rows", vision, board, updates={"input.delivery": "rows"}),
        window_slot(tmp_path / "steps", board),
        good_slot(tmp_path / "m7", vision, "nucleo-h7a3zi")._replace(status=OTHER_CORE, model_id=0),
        *bad_slots(first.image),
        first,
    ]
    assert slots[0].expected != slots[1].expected
    (tmp_path / "slots.h").write_text(slots_header(slots))
    (tmp_path / "build").mkdir()
    exports.run(
        *(
            "arm-none-eabi-gcc",
            *emulator.CPU_FLAGS[core].split(),
            "-mthumb",
            "-Os",
            "-I.",
            "-Ifirst",
        ),
        *("-std=c11", "-Wall", "-Wextra", "-Werror", "-nostartfiles", "--specs=nano.specs"),
        *(Path(__file__).with_name("updating.c"), "first/model_loader.c"),
        *(emulator.PROJECT / "startup.c", "-T", emulator.PROJECT / "link.ld"),
        *("-o", "build/firmware.elf"),
        cwd=tmp_path,
    )
    with Renode() as renode:
        read = emulator.emulate(renode, tmp_path, core)
        for number, slot in enumerate(slots):
            found = [read(name, number) for name in ("statuses", "right", "ids")]
            assert found == [slot.status, slot.status == OK, slot.model_id], number
            if slot.status == OK:
                assert 0 < read("stack_used", number) <= word(slot.image, "stack")


CALLER = """
#include "model_loader.h"
extern const uint8_t blob[];
__asm__(".section .rodata\\n.balign 32\\nblob: .incbin \\"model.bin\\"\\n.text");
#define IMAGE ((const struct model_image *)blob)
void model_run(void *arena) { model_image_run(IMAGE, arena, 0, 0, 0); }
void *model_input(void *arena, int index) { return model_image_input(IMAGE, arena, index); }
void *model_output(void *arena, int index) { return model_image_output(IMAGE, arena, index); }
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    "board", ["nucleo-g0b1re", "nucleo-l4r5zi", "nucleo-u575zi", "nucleo-h7a3zi"]
)
def test_an_image_takes_the_cycles_of_its_library(shared, tmp_path, board):
    ruler, samples, (chip, core) = shared / "ruler-v2", shared / "models/samples", CHIPS[board]
    folder = tmp_path / "lib"
    compiled = dse.compile(
        shared / "models/int8/mlperf-kws.tflite", folder, board=board, image=True
    )
    (folder / "caller.c").write_text(CALLER)

    def cycles(*sources):
        exports.run(
            *(
                "arm-none-eabi-gcc",
                "-O2",
                "-mthumb",
                *core,
                *["-mfloat-abi=hard"] * (len(core) > 1),
            ),
            *(
                "-ffunction-sections",
                "-fdata-sections",
                "-Wl,--gc-sections",
                "-nostartfiles",
                "-I.",
            ),
            *("--specs=nano.specs", "-T", ruler / "bench.ld", ruler / "bench.c", *sources),
            cwd=folder,
        )
        files = "--input", samples / "mlperf-kws.in.bin", "--expect", samples / "mlperf-kws.out.bin"
        command = sys.executable, ruler / "ruler.py", "a.out", *files, "--chip", chip
        return json.loads(exports.run(*command, cwd=folder))["chip_cycles"]

    library = cycles(*(file for file in compiled.library.sources if file.endswith(".c")))
    image = cycles("caller.c", "model_loader.c")
    print(f"{board}: {image / library - 1:+.2%}")
    assert image == pytest.approx(library, rel=0.02)


def test_the_header_describes_the_model_and_a_rebuild_leaves_no_old_image(tmp_path):
    _, model = exports.sound()
    exports.export(model, folder := tmp_path / "lib", name="wake", image=True)
    image, tensor = (folder / "wake.bin").read_bytes(), codegen.load(model).inputs[0]
    assert image == forged(image)
    assert (image[:4], word(image, "bytes"), word(image, "core")) == (b"DSEI", len(image), 4)
    assert word(image, "fpu") == 0
    described = struct.unpack_from("<11Ifi", image, 76)
    assert described == (0, 120, 4, 1, 20, 1, 6, 0, 0, 0, 0, tensor.scale, tensor.zero_point)
    assert "no signature" in (folder / "README.md").read_text()
    assert folder / "wake_loader.c" not in find_library(folder).sources
    exports.run("cc", "-std=c11", "-Wall", "-Wextra", "-Werror", "-c", "wake_loader.c", cwd=folder)

    exports.export(model, folder, name="wake")
    assert not {"wake.bin", "wake_loader.c", "wake_loader.h"} & {p.name for p in folder.iterdir()}


def test_a_trial_exports_as_an_image(tmp_path):
    run = simulate(tmp_path, {"search.trials": 1}).run
    assert main(["export", str(run.path), "-o", str(tmp_path / "lib"), "--image"]) == 0
    image = (tmp_path / "lib/model.bin").read_bytes()
    assert word(image, "arena") == run.rows()[0]["arena_bytes"]


def test_nothing_is_written_where_there_can_be_no_image(tmp_path, monkeypatch):
    _, model = exports.sound()
    with pytest.raises(dse.InputError, match="weights in sram"):
        exports.export(model, tmp_path / "lib", image=True, updates={"weights_region": "sram"})
    monkeypatch.setattr(shutil, "which", lambda *_: None)
    with pytest.raises(dse.InputError, match="arm-none-eabi-gcc is not on PATH"):
        exports.export(model, tmp_path / "lib", image=True)
    assert not (tmp_path / "lib").exists()
