"""PyTorch models that change their own tensors, against the module itself over a long sequence."""

import copy
import importlib

import numpy as np
import pytest

import codegen
from dse import oracle
from dse.convert import convert
from dse.errors import InputError
from tests.codegen.harness import assert_exact
from tests.dse.convert.onnx_models import tensors

pytestmark = pytest.mark.torch

STEPS = 600


@pytest.fixture(scope="module")
def torch():
    return importlib.import_module("torch")


def module_of(torch, forward, **buffers):
    """A module with a head from 4 values to 3, whose forward is `forward(torch, self, ...)`."""

    class Module(torch.nn.Module):
        def forward(self, x, h=None):
            return forward(torch, self, x, *([] if h is None else [h]))

    torch.manual_seed(0)
    module = Module()
    module.head, module.conv = torch.nn.Linear(4, 3), torch.nn.Conv1d(4, 4, 3)
    for name, first in buffers.items():
        module.register_buffer(name, torch.tensor(first))
    return module.eval()


def frames(torch, count=STEPS, seed=0):
    return torch.rand(count, 1, 4, generator=torch.Generator().manual_seed(seed)) * 2 + 1


def stepped(model, sequence):
    """What the int8 file gives at each step, in real values."""
    graph = codegen.load(model)
    (given,), (result,), kept, results = graph.inputs, graph.outputs, None, []
    for frame in sequence:
        codes = np.clip(np.rint(frame / given.scale) + given.zero_point, *given.limits)
        step = oracle.run(model, [codes.astype(given.spec.dtype)], kept)
        kept = step.kept
        results.append((step.outputs[0].astype(float) - result.zero_point) * result.scale)
    return np.array(results)


def assert_follows(torch, module, conversion, limit=0.03):
    sequence, source = frames(torch, seed=1), copy.deepcopy(module)
    with torch.no_grad():
        wanted = np.array([source(frame.clone()).numpy().copy() for frame in sequence])
    errors = stepped(conversion.tflite, sequence.numpy()).reshape(wanted.shape) - wanted
    assert np.abs(errors).max() < limit * np.ptp(wanted)


def slow_mean(torch, m, x):
    y = m.head(x - m.mean)
    m.mean.mul_(0.998).add_(0.002 * x)
    return y


def assigned(torch, m, x):
    m.mean = 0.99 * m.mean + 0.01 * x
    m.peak = torch.maximum(m.peak * 0.995, x)
    return m.head(m.mean * m.peak)


def counted(torch, m, x):
    with torch.no_grad():
        m.count += 1
        m.total += x
    return m.head(x - m.total / m.count)


def shifted(torch, m, x):
    m.window[:, :, :-1] = m.window[:, :, 1:].clone()
    m.window[:, :, -1] = x
    return m.head(m.conv(m.window).flatten(1))


def flagged(torch, m, x):
    m.level.copy_(torch.where(m.started, m.level, x))
    m.started.fill_(True)
    m.unread.copy_(x)
    return m.head(x - m.level / 4)


def recurrent(torch, m, x):
    m.h.copy_(torch.tanh(m.head(torch.cat([x[:, :1], m.h], 1))))
    return m.h


ROW = [[0.0] * 4]
KEEPING = {
    slow_mean: {"mean": [[-1.0, 0.0, 0.5, 4.0]]},
    assigned: {"mean": ROW, "peak": [[5.0] * 4]},
    counted: {"count": 2, "total": ROW},
    shifted: {"window": [[[0.5, -1.0, 2.0]] * 4]},
    flagged: {"level": ROW, "started": False, "unread": ROW},
    recurrent: {"h": [[0.9, -0.9, 0.5]]},
}


@pytest.mark.parametrize("forward", KEEPING)
def test_buffers_become_the_librarys_state(torch, forward):
    module = module_of(torch, forward, **KEEPING[forward])
    # The counter passes what calibration saw.
    data = frames(torch, 100 if forward is counted else STEPS)
    conversion = convert(module, data, example_inputs=data[0])
    assert_follows(torch, module, conversion, 0.1 if forward in (counted, flagged) else 0.03)
    assert len(conversion.compare()) == 1
    plan, _ = assert_exact(conversion.tflite)
    assert len(plan.graph.states) == len(KEEPING[forward].keys() - {"unread"})


@pytest.mark.parametrize(("is_decomposed", "activations"), [(False, "int16"), (True, "int8")])
def test_buffers_of_a_saved_program(torch, tmp_path, is_decomposed, activations):
    module, data = module_of(torch, assigned, **KEEPING[assigned]), frames(torch)
    program = torch.export.export(copy.deepcopy(module), (data[0],))
    program = program.run_decompositions({}) if is_decomposed else program
    torch.export.save(program, tmp_path / "m.pt2")
    assert_follows(torch, module, convert(tmp_path / "m.pt2", data, activations=activations))


def test_a_tensor_that_is_no_buffer_and_is_changed_in_place(torch):
    module, data = module_of(torch, slow_mean), frames(torch)
    module.mean = torch.ones(1, 4)
    program = torch.export.export(copy.deepcopy(module), (data[0],))
    assert_follows(torch, module, convert(program, data))


def rebound(torch, m, x):
    m.kept = x if m.kept is None else 0.9 * m.kept + x
    return m.head(m.kept)


def python_count(torch, m, x):
    m.kept = (m.kept or 0) + 1
    return m.head(x if m.kept < 1000 else -x)


def through_data(torch, m, x):
    m.mean.data = 0.9 * m.mean + x
    return m.head(m.mean)


def by_a_counter(torch, m, x):
    m.count += 1
    m.mean.index_copy_(1, m.count.reshape(1) % 4, x[:, :1])
    return m.head(m.mean)


@pytest.mark.parametrize(
    ("forward", "message"),
    [
        (rebound, "changes kept at each call.*register_buffer"),
        (python_count, "changes kept at each call.*register_buffer"),
        (through_data, r"assigns to mean\.data.*mean\.copy_"),
        (by_a_counter, r"Scatter.*torch\.cat"),
    ],
)
def test_state_that_cannot_be_kept_is_refused_by_name(torch, forward, message):
    module, data = module_of(torch, forward, mean=ROW, count=0), frames(torch, 8)
    module.kept = None
    with pytest.raises(InputError, match=message):
        convert(module, data, example_inputs=data[0])


def test_what_is_only_written_is_no_state(torch):
    def forward(torch, m, x):
        m.latest = m.head(x.mul_(2))
        m.count += 1
        return m.latest

    module, data = module_of(torch, forward, count=0), frames(torch, 64)
    conversion = convert(module, data, example_inputs=data[0])
    assert not codegen.load(conversion.tflite).states
    assert_follows(torch, module, conversion)


def test_an_overwritten_input_is_state_or_is_dropped_as_the_user_says(torch):
    module = module_of(torch, lambda torch, m, x, h: m.head(h.mul_(0.5).add_(x)))
    data, example = frames(torch, 32), (torch.zeros(1, 4), torch.zeros(1, 4))
    program = torch.export.export(module, example)
    with pytest.raises(InputError, match=r"input h.*--state h=h_next.*--outputs linear\."):
        convert(program, data)
    assert convert(program, data, state={"h": "h_next"}).compare()[0].relative_l2 < 0.03
    assert convert(program, (data, data), outputs=["linear"]).compare()[0].relative_l2 < 0.03


def test_batch_norm_in_training_mode_is_named(torch):
    module, data = torch.nn.Sequential(torch.nn.BatchNorm1d(1)), frames(torch, 8)
    with pytest.raises(InputError, match=r"BatchNorm '0' .* training mode\. Call eval"):
        convert(torch.export.export(module, (data[:1],)), data)


@pytest.mark.parametrize("kind", ["GRUCell", "LSTMCell"])
def test_a_cell_with_a_linear_head(torch, kind):
    """Its gates are `linear` nodes inside the export, and so is the name of its output."""

    class Cell(torch.nn.Module):
        def forward(self, x, *state):
            after = self.cell(x, state if len(state) > 1 else state[0])
            after = after if len(state) > 1 else (after,)
            return self.head(after[0]), *after

    torch.manual_seed(0)
    module, data = Cell(), frames(torch, 64) - 2
    module.cell, module.head = getattr(torch.nn, kind)(4, 8), torch.nn.Linear(8, 2)
    states = [torch.zeros(1, 8) for _ in range(2 if kind == "LSTMCell" else 1)]
    state = {1: 1, 2: 2} if kind == "LSTMCell" else "auto"
    conversion = convert(module, data, example_inputs=(data[0], *states), state=state)
    assert list(tensors(conversion.tflite)["linear"].shape) == [1, 2]
    assert conversion.compare()[0].relative_l2 < 0.03
