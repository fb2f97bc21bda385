"""docs/firmware.md, followed to the letter but for the number of trials."""

import re
import shutil
import sys
from pathlib import Path

import pytest

from dse import oracle
from hil.devices.renode.process import Renode
from tests.dse.results.export import emulator, exports

DOCS = Path(__file__).parents[4] / "docs"
MAIN = """
volatile uint32_t done, sound, thousandths, feeds;
static const int8_t sample[] = {SAMPLE};

void feed_watchdog(void)
{
    ++feeds;
}

int main(void)
{
    sound = wake_is_sound();
    thousandths = (uint32_t)(first_score(sample) * 1000);
    done = 1;
}
"""


def blocks(language, page="firmware.md"):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)


@pytest.mark.slow
def test_from_a_model_to_firmware(tmp_path):
    net, model = exports.sound()
    (tmp_path / "wake.tflite").write_bytes(model)
    firmware = shutil.copytree(emulator.PROJECT, tmp_path / "firmware")
    (commands,), (make,), (calls,) = map(blocks, ("sh", "make", "c"))
    (options,) = blocks("c", "library.md")
    commands = re.sub(r"search.trials=\d+", "search.trials=2", commands)
    exports.run(
        "bash", "-ec", f'dse() {{ "{sys.executable}" -m dse "$@"; }}\n{commands}', cwd=tmp_path
    )

    (sample,) = net.random_inputs(0)
    main = calls + MAIN.replace("SAMPLE", ", ".join(map(str, sample.ravel())))
    (firmware / "main.c").write_text(main)
    (firmware / "my_options.h").write_text(options)
    (firmware / "libraries.mk").write_text(
        f"{make}C_INCLUDES += -DWAKE_OPTIONS='\"my_options.h\"'\n"
    )
    emulator.build(firmware, "cortex-m4", ["wake"])
    with Renode() as renode:
        read = emulator.emulate(renode, firmware, "cortex-m4")
        assert read("sound") == 1
        assert read("feeds") > 0
        probability = (int(oracle.run(model, [sample]).outputs[0].flat[0]) + 128) / 256
        assert read("thousandths") == int(probability * 1000) > 0
