"""`input.state=auto` pairs only where there is no doubt, and otherwise lists the choices."""

import re

import pytest
import yaml

import codegen
from codegen.passes.state.pairing import Flow, pair
from dse.models.make import Network


def paired(model, option="auto"):
    graph = codegen.load(model)
    return dict(pair(graph.inputs, graph.outputs, option, Flow.of(graph)))


def cell(net, x, state):
    """The next value of a state that leaks."""
    leaked = net.mul(state, net.constant((), 30))
    return net.add(net.fully_connected(x, state.shape[1]), leaked)


def denoiser(order, names=("a", "b"), sizes=(6, 4), gives_mask=True):
    """Its data and its state each have the size of an output. `order` places the two."""
    net = Network()
    given = {role: net.input((1, sizes[role]), name=names[role]) for role in order}
    after = cell(net, given[0], given[1])
    mask = net.fully_connected(after, sizes[0])
    return net.build(mask if gives_mask else net.mul(mask, given[0]), after)


def with_a_gain():
    """The gain has the size of the scores, and is no state."""
    net = Network()
    x, gain, state = (net.input((1, size)) for size in (3, 2, 4))
    after = cell(net, x, state)
    return net.build(net.mul(net.fully_connected(after, 2), gain), after)


@pytest.mark.parametrize(
    "model",
    [denoiser((0, 1)), denoiser((0, 1), ("audio", "gru_state"), gives_mask=False)],
    ids=["by the flow", "by the names"],
)
def test_data_that_fits_an_output_stays_data(model):
    assert paired(model) == {1: 1}


@pytest.mark.parametrize(
    ("model", "right"),
    [
        (denoiser((1, 0)), {0: 1}),
        (denoiser((1, 0), ("frame", "h_in"), (8, 8)), {0: 1}),
        (denoiser((0, 1), gives_mask=False), {1: 1}),
        (with_a_gain(), {2: 1}),
    ],
    ids=["state first", "one size", "both pass through", "other data"],
)
def test_a_doubt_is_refused_with_choices_that_work(model, right):
    with pytest.raises(codegen.ConfigError, match="it is unclear") as refusal:
        paired(model)
    choices = [*map(yaml.safe_load, re.findall(r"-u 'input\.state=(.*)'", str(refusal.value)))]
    assert right in choices
    assert [paired(model, choice.items()) for choice in choices] == choices


def test_a_real_models_states_are_found(shared):
    assert paired((shared / "models/products/rnnoise.tflite").read_bytes()) == {1: 3, 2: 2, 3: 0}
