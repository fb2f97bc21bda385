"""Whole networks of the kinds that users bring, in every kind of schedule."""

import pytest

import codegen
from tests import networks
from tests.codegen.graphs import random_config
from tests.codegen.harness import CortexM4, Host, assert_exact


@pytest.mark.sweep(every=5)
@pytest.mark.parametrize("name", networks.NETWORKS)
def test_the_smallest_build_is_exact(name):
    model = networks.make(name)
    smallest = codegen.front(codegen.load(model))[0]
    plan, program = assert_exact(model, smallest.config.to_dict(), CortexM4)
    assert program.stack_bytes <= plan.stack_bytes


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("name", networks.NETWORKS)
def test_patches_and_streams_are_exact(name, seed):
    model = networks.make(name, seed)
    config = random_config(seed, codegen.load(model), patches=True)
    assert_exact(model, config, [CortexM4, Host][seed % 2])


def test_a_channel_shuffle_does_not_end_a_stream():
    graph = codegen.load(networks.make("shuffle"))
    shuffles = {layer.index for layer in graph.layers if layer.operator == "TRANSPOSE"}
    assert shuffles <= {index for run in codegen.knobs(graph).streamable for index in run}


def test_an_nchw_input_can_be_patched():
    assert len(codegen.knobs(codegen.load(networks.make("face_landmarks"))).splits) > 3
