"""Every operator, random schedules and a keyword model on a Cortex-M33, M3 and M0+.

Each library's self-test compares all its tensors with the oracle's, on the emulated core.
"""

import shutil

import pytest

import codegen
from dse import oracle
from experiments.benchmark.seeded import keywords
from hil.devices.renode.process import Renode
from tests import operator_cases
from tests.codegen.graphs import random_config, random_network
from tests.dse.results.export import emulator

pytestmark = pytest.mark.slow

# Each new prefix would compile all the templates again, so one is generated and then replaced.
PREFIX = "placeholder"
MAIN = """#include <stdint.h>
{declarations}
static int (*const selftests[])(void *) = {{{selftests}}};
enum {{ COUNT = sizeof selftests / sizeof *selftests }};
static _Alignas(8) uint8_t arena[{arena_bytes}];
volatile uint32_t passed[COUNT], done;

int main(void)
{{
    for (int i = 0; i < COUNT; ++i)
        passed[i] = selftests[i](arena) == 0;
    done = 1;
    return 0;
}}
"""


@pytest.fixture(scope="module")
def renode():
    with Renode() as monitor:
        yield monitor


def library(name, model, config):
    def reference(inputs):
        evaluation = oracle.run(model, inputs)
        return evaluation.tensors, evaluation.outputs

    plan = codegen.plan(codegen.load(model), codegen.Config.from_dict(config))
    files = codegen.generate(plan, PREFIX) | codegen.generate_selftest(plan, reference, PREFIX)

    def renamed(text):
        return text.replace(PREFIX, name).replace(PREFIX.upper(), name.upper())

    return {renamed(file): renamed(text) for file, text in files.items()}, plan.arena_bytes


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    models = {
        f"op_{name}": (operator_cases.make(name, 0).model, {}) for name in operator_cases.CASES
    }
    for seed in range(4):
        model = random_network(seed)
        models[f"random_{seed}"] = model, random_config(seed, codegen.load(model))
    models["speech"] = keywords(), {}

    folder = shutil.copytree(emulator.PROJECT, tmp_path_factory.mktemp("cores") / "firmware")
    sources, arenas = [], []
    for name, (model, config) in models.items():
        files, arena_bytes = library(name, model, config)
        for file, text in files.items():
            (folder / file).write_text(text)
        sources += [file for file in files if file.endswith(".c")]
        arenas.append(arena_bytes)
    (folder / "libraries.mk").write_text(f"C_SOURCES += {' '.join(sources)}\nLEVEL = -O2\n")
    (folder / "main.c").write_text(
        MAIN.format(
            declarations="\n".join(f'#include "{name}.h"' for name in models),
            selftests=", ".join(f"{name}_selftest" for name in models),
            arena_bytes=max(arenas),
        )
    )
    return folder, list(models)


@pytest.mark.parametrize("core", ["cortex-m33", "cortex-m3", "cortex-m0+"])
def test_every_tensor_is_exact(renode, project, core):
    folder, names = project
    emulator.build(folder, core, names)
    assert emulator.uses_simd(folder) == (core in emulator.WITH_DSP)
    read = emulator.emulate(renode, folder, core)
    assert [name for index, name in enumerate(names) if not read("passed", index)] == []
