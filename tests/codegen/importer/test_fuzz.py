"""A damaged file is refused cleanly, or builds into C that is safe and agrees with the oracle."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import codegen
from dse import oracle
from tests import operator_cases
from tests.codegen.harness import Host, differences, random_inputs
from tests.codegen.importer.mutations import damaged_bytes, damaged_field

COMMON = [name for name in operator_cases.CASES if name not in operator_cases.RARE]

pytestmark = pytest.mark.filterwarnings("error")


def unnamed(model):
    """Every changed byte gives the header another identifier."""
    return replace(codegen.load(model), sha256=64 * "0")


def survivors(name, rounds, seed=0):
    """The mutants of a case that are not refused, and whose C is not the original's."""
    model = operator_cases.make(name, seed).model
    rng = np.random.default_rng([seed, *name.encode()])
    seen = [codegen.generate(codegen.plan(unnamed(model), codegen.Config()))]
    for number in range(rounds):
        mutant = (damaged_field if number % 2 else damaged_bytes)(model, rng)
        try:
            codegen.describe(mutant)
            graph = unnamed(mutant)
        except codegen.ModelError:
            continue
        plan = codegen.plan(graph, codegen.Config())
        if (files := codegen.generate(plan)) not in seen:
            seen.append(files)
            yield mutant, plan


def assert_sound(mutant, plan):
    inputs = random_inputs(plan.graph, 0)
    with tempfile.TemporaryDirectory() as folder:
        program = Host(plan, Path(folder))
        try:
            assert differences(mutant, plan, program, inputs) == []
        except oracle.OracleError:
            # LiteRT also checks parts of a file that no result depends on, such as descriptions.
            program(b"".join(values.tobytes() for values in inputs))


@pytest.mark.sweep(every=4)
@pytest.mark.parametrize(
    "name", [*COMMON, *(pytest.param(name, marks=pytest.mark.slow) for name in operator_cases.RARE)]
)
def test_mutants_are_refused_or_generate(name):
    for _, plan in survivors(name, 16):
        assert plan.arena_bytes >= sum(tensor.nbytes for tensor in plan.inputs)


@pytest.mark.parametrize("name", ["conv", "strided_slice", "resize_bilinear"])
def test_a_few_surviving_mutants_are_sound(name):
    found = list(survivors(name, 40))[:2]
    assert found
    for mutant, plan in found:
        assert_sound(mutant, plan)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", [*COMMON, "gather_by_computed_indices", "dynamic_update_slice", "batch_matmul"]
)
def test_surviving_mutants_are_sound(name):
    for mutant, plan in list(survivors(name, 50, seed=1))[::5][:2]:
        assert_sound(mutant, plan)


def test_a_real_model_cut_short_anywhere_is_refused(shared):
    model = (shared / "models/int8/micro-speech.tflite").read_bytes()
    for length in range(0, len(model) - 100, 97):
        with pytest.raises(codegen.ModelError, match=r"not a TFLite file|truncated or damaged"):
            codegen.load(model[:length])
