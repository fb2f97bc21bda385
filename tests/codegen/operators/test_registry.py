"""Registering a kernel gets it tested: each variant runs on each type that it accepts."""

from functools import cache

import pytest

import codegen
from codegen.kernels import PORTABLE, VARIANTS
from codegen.operators import sound
from codegen.operators.loop import Loop
from codegen.operators.ring import Append
from codegen.passes import prepare
from tests import operator_cases
from tests.codegen.harness import assert_exact, chip_for
from tests.codegen.state import models as stepping

SEEDS = range(6)
EVERY_VARIANT = [
    pytest.param(operator, variant, id=f"{operator.__name__}-{variant.name}")
    for operator, variants in VARIANTS.items()
    for variant in variants
    if operator.__module__ != sound.__name__  # no file has these: tests/codegen/sound runs them
]


@cache
def seeded(name, seed):
    case = stepping.case(name, seed) if name in stepping.CASES else operator_cases.make(name, seed)
    return case, prepare(codegen.load(case.model), codegen.InputOptions(), prune=True).layers


def accepted_types(variant):
    return {
        (side, str(dtype))
        for signature in variant.kernel.types
        for side, types in (("input", signature.inputs), ("output", [signature.output]))
        for dtype in frozenset().union(*types)
    }


def types_of(layer):
    return {*(("input", str(t.dtype)) for t in layer.inputs), ("output", str(layer.output.dtype))}


def served(variant, seed):
    """Each case with layers that the variant's kernel can run, and those layers."""
    chip, _ = chip_for(variant)
    twins = {
        operator: twin
        for operator, others in VARIANTS.items()
        for twin in others
        if (twin.name, twin.kernel) == (variant.name, variant.kernel)
    }
    for name in (*operator_cases.CASES, *stepping.CASES):
        case, layers = seeded(name, seed)
        layers = [x for x in layers if type(x.op) in twins and twins[type(x.op)].serves(x, chip)]
        if layers:
            yield case, layers


@pytest.mark.sweep(every=10)
@pytest.mark.parametrize(("operator", "variant"), EVERY_VARIANT)
def test_a_seeded_case_runs_it_on_every_type(operator, variant):
    # These only copy bytes, whatever their type.
    untried = {operator} | (set() if operator in (Append, Loop) else accepted_types(variant))
    for seed in SEEDS:
        for case, layers in served(variant, seed):
            tried = {type(layer.op) for layer in layers}.union(*map(types_of, layers))
            if not untried & tried:
                continue
            untried -= tried
            pins = {layer.index: variant.name for layer in layers}
            # test_exact.py runs the planner's own choice at seed 0.
            if seed or not pins.items() <= default_kernels(case.model).items():
                chip, runner = chip_for(variant)
                assert_exact(case.model, {"kernels": pins}, runner, case.inputs, chip=chip)
        if not untried:
            return
    pytest.fail(f"add a case to tests/operator_cases that runs it on {untried}")


def default_kernels(model):
    return codegen.plan(codegen.load(model)).config.kernels


@pytest.mark.parametrize("operator", VARIANTS, ids=lambda operator: operator.__name__)
def test_a_portable_kernel_takes_whatever_the_others_do(operator):
    portable = [variant for variant in VARIANTS[operator] if variant.name == PORTABLE]
    for variant in VARIANTS[operator]:
        assert accepted_types(variant) <= set().union(*map(accepted_types, portable))
