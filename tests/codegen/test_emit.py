"""What every generated library promises."""

import re
import subprocess
import sys

import pytest

import codegen
from codegen.emit.reviewing import without_idle_arithmetic
from dse.models.make import Network
from tests.codegen.graphs import random_network
from tests.codegen.harness import CortexM4, assert_exact, differences, random_inputs
from tests.codegen.test_kernels import every_family

DIGEST = """
import hashlib, sys, codegen
plan = codegen.front(codegen.load(sys.stdin.buffer.read()))[0]
print(hashlib.sha256(repr(codegen.generate(plan)).encode()).hexdigest())
"""


@pytest.fixture(scope="module")
def plan():
    return codegen.plan(codegen.load(every_family()))


@pytest.mark.slow
def test_every_process_writes_the_same_bytes(monkeypatch):
    digests = set()
    for hash_seed in "12":
        monkeypatch.setenv("PYTHONHASHSEED", hash_seed)
        digests.add(
            subprocess.check_output([sys.executable, "-c", DIGEST], input=random_network(3))
        )
    assert len(digests) == 1


def test_every_file_may_ship_in_closed_firmware(plan):
    for text in codegen.generate(plan).values():
        assert "open or closed, without attribution" in text


def test_a_name_replaces_every_prefix(plan):
    files = codegen.generate(plan, "kws")
    assert all(name.startswith("kws") for name in files)
    assert "void kws_run(void *arena);" in files["kws.h"]
    assert not re.search(r"\b(model|MODEL)_", "".join(files.values()))


@pytest.mark.parametrize("name", ["", "9lives", "my-model", "a b", "é"])
def test_a_name_that_is_no_identifier_is_refused(plan, name):
    with pytest.raises(codegen.ConfigError, match="cannot be a C prefix"):
        codegen.generate(plan, name)


def test_a_layers_file_does_not_change_with_another_layers_variant(plan):
    """The object cache counts on it."""
    config = plan.config.replace(kernels=plan.config.kernels | {2: "portable"})
    before, after = (
        codegen.generate(p) for p in (plan, codegen.plan(codegen.load(every_family()), config))
    )
    changed = {name for name in before.keys() & after.keys() if before[name] != after[name]}
    assert all("_shared_" in name for name in before.keys() ^ after.keys())
    assert changed - {"model.c", "model.h"} == {"model_layer_2.c"}


def test_one_wrong_bias_is_traced_to_its_layer(tmp_path):
    def damaged(files):
        source = re.sub(r"(?<={\n    )0x\w{8}", "0x00f00000", files["model_layer_3.c"], count=1)
        return files | {"model_layer_3.c": source}

    model = every_family()
    plan, _ = assert_exact(model, target=CortexM4)
    program = CortexM4(plan, tmp_path, edit=damaged)
    wrong = differences(model, plan, program, random_inputs(codegen.load(model), 0))
    assert wrong[0].startswith("3: ")


def test_layers_that_are_alike_share_their_assembly():
    net = Network(0)
    x = net.input((1, 8, 8, 16))
    for _ in range(3):
        x = net.conv(x, 16, activation="relu")
    config = codegen.Config.from_dict({"kernels": dict.fromkeys(range(3), "2x4")})
    files = codegen.generate(codegen.plan(codegen.load(net.build(x)), config))
    routines = re.findall(r"__asm__ volatile\(\n.*?\);", "".join(files.values()), re.DOTALL)
    assert len(set(routines)) == len(routines)
    assert "The same routine is in model_" in "".join(files.values())


def test_idle_arithmetic_goes_and_comments_stay():
    source = "/* a * 1 */ x[0 + i * 1 + 0] = (y / 1 - 0) * 1.5f * 16 + 0 * z;"
    assert without_idle_arithmetic(source) == "/* a * 1 */ x[i] = (y) * 1.5f * 16 + 0 * z;"
