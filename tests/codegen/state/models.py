"""Seeded models with state, window models, and unrolled recurrent layers."""

from types import SimpleNamespace

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from dse.models.make import Network
from dse.tflite.writer import OMITTED, Quantization
from tests.codegen.sound.cases import signal_file


class Stateful(Network):
    """Spelt as TFLite's converter spells variables and fused recurrent layers."""

    def __init__(self, seed=0):
        super().__init__(seed)
        self.firsts = {}

    def variable(self, name, shape, like, first=None):
        """Its handle, and what a step finds in it."""
        if not self.firsts:
            self.writer.operator("CALL_ONCE", [], [], init_subgraph_index=1)
        first = self.rng.integers(-128, 128, shape) if first is None else np.full(shape, first)
        self.firsts[name] = first.astype(np.int8), Quantization(like.scale, like.zero_point)
        if like.dtype == "float32":
            self.firsts[name] = np.float32(first / 100), None
        handle = self.handle(name)
        return handle, self.read(handle, shape, like)

    def handle(self, name):
        handle = self.writer.tensor(name, [], "resource")
        self.writer.operator("VAR_HANDLE", [], [handle])
        self.writer.graph.operators[-1].builtinOptions.sharedName = name
        return handle

    def read(self, handle, shape, like):
        reals = np.stack([np.resize(sample, shape) for sample in like.samples])
        scaling = {"scale": like.scale, "zero_point": like.zero_point}
        return self.operator("READ_VARIABLE", [handle], reals, dtype=like.dtype, **scaling)

    def assign(self, handle, value):
        self.writer.operator("ASSIGN_VARIABLE", [handle, value.index], [])

    def history(self, x, length, *, trims_first=False, first=None):
        """The latest `length` steps along axis 1, in either of the two usual spellings."""
        hop, name = x.shape[1], f"history_{len(self.firsts)}"
        kept = length if trims_first else length - hop
        handle, old = self.variable(name, (1, kept, *x.shape[2:]), x, first)
        old = self.strided_slice(old, np.s_[:, hop:]) if trims_first else old
        window = self.concatenate([old, x], axis=1)
        self.assign(handle, window if trims_first else self.strided_slice(window, np.s_[:, hop:]))
        return window

    def state_tensor(self, size, dtype, scale, zero_point=0):
        index = self.writer.tensor("state", [1, size], dtype, Quantization(scale, zero_point))
        self.writer.graph.tensors[index].isVariable = True
        return index

    def weights(self, shape, scale, dtype="int8", most=127):
        values = self.rng.integers(-most, most + 1, shape).astype(dtype)
        return self.writer.constant("weights", values, Quantization(scale))

    def lstm(self, x, units, *, cell_bits=12, clip=10.0, time_major=False):
        wide = x.dtype == "int16"
        shown = {"scale": 1 / 32000 if wide else 0.0077, "zero_point": 0 if wide else -4}
        hidden = self.state_tensor(units, x.dtype, **shown)
        cell = self.state_tensor(units, "int16", 2.0**-cell_bits)
        scales = self.rng.uniform(0.01, 0.06, 8) / np.repeat([x.shape[2], units], 4) ** 0.5
        matrices = [
            self.weights((units, depth), scale)
            for depth, scale in zip(np.repeat([x.shape[2], units], 4), scales, strict=True)
        ]
        bias_type = "int64" if wide else "int32"
        biases = [self.weights([units], x.scale * s, bias_type, 9000) for s in scales[:4]]
        inputs = [x, *matrices, *[OMITTED] * 3, *biases, *[OMITTED] * 2, hidden, cell]
        options = {"fused_activation_function": "tanh", "cell_clip": clip, "time_major": time_major}
        reals = self.rng.uniform(-1, 1, (*x.samples.shape[:3], units))
        return self.operator(
            "UNIDIRECTIONAL_SEQUENCE_LSTM",
            [*inputs, *[OMITTED] * 4],
            reals,
            options,
            dtype=x.dtype,
            **shown,
        )

    def svdf(self, x, units, rank, memory, dtype, zero_point=0):
        filters, wide = units * rank, dtype == "int16"
        scale, tap_scale = (0.0004, 0.00001) if wide else (0.05, 0.003)
        inputs = [
            x,
            self.weights((filters, x.shape[1]), 0.02 / x.shape[1] ** 0.5),
            self.weights((filters, memory), tap_scale, dtype, 30000 if wide else 127),
            self.weights([units], scale * tap_scale, "int32", 3000),
            self.state_tensor(filters * memory, dtype, scale, zero_point),
        ]
        reals = self.rng.uniform(-3, 3, (len(x.samples), 1, units))
        return self.operator("SVDF", inputs, reals, {"rank": rank})

    def build(self, *outputs):
        if not self.firsts:
            return super().build(*outputs)
        writer, main = self.writer, self.writer.graph
        writer.graph = schema.SubGraphT(tensors=[], operators=[], inputs=[], outputs=[])
        writer.model.subgraphs[1:] = [writer.graph]
        for name, (values, scaling) in self.firsts.items():
            if values is not None:
                given = [self.handle(name), writer.constant(name, values, scaling)]
                writer.operator("ASSIGN_VARIABLE", given, [])
        writer.graph = main
        return super().build(*outputs)


def wake_word(net):
    x = net.history(net.input((1, 3, 1, 12)), 5)
    x = net.conv(x, 16, (5, 1), 3, padding="valid", activation="relu")
    long, short = net.split(net.history(x, 19, first=-128), 2)
    x = net.concatenate(
        [
            first := net.depthwise(long, (19, 1), padding="valid"),
            net.depthwise(
                net.strided_slice(short, np.s_[:, -7:]),
                (7, 1),
                padding="valid",
                scale=first.scale,
                zero_point=first.zero_point,
            ),
        ]
    )
    x = net.depthwise(net.history(net.conv(x, 8), 4, trims_first=True), (4, 1), padding="valid")
    return [net.fully_connected(net.reshape(net.history(x, 6), (1, -1)), 3)]


def odd_histories(net):
    """Rows of odd bytes, a history that is an output, and one with time across its columns."""
    x = net.input((1, 2, 5))
    window = net.history(x, 7)
    pooled = net.max_pool(net.history(net.expand_dims(x, 2), 6, trims_first=True), (3, 1))
    return [window, net.mean(window, axes=[1]), pooled]


def running_values(net):
    """A sum, a delay of two steps, and a variable that is read after it is written."""
    x = net.input((1, 6))
    scaling = {"scale": x.scale, "zero_point": x.zero_point}
    (total, before), (one, last), (two, older) = (net.variable(n, (1, 6), x) for n in "abc")
    net.assign(total, net.add(net.mul(before, net.constant((), 40)), x, **scaling))
    net.assign(two, last)
    net.assign(one, x)
    return [net.sub(net.read(total, (1, 6), x), older), last]


def histories_of_floats(net):
    """The converter's default, which leaves the variables out of quantisation."""
    x = net.input((1, 2, 1, 4))
    for trims_first in (False, True):
        window = net.history(net.unary("DEQUANTIZE", x), 5, trims_first=trims_first)
        x = net.conv(net.unary("QUANTIZE", window, scale=x.scale * 1.3), 4, (4, 1), padding="valid")
    # It takes the next value from the quantised window.
    handle, old = net.variable("requantised", (1, 2, 1, 4), new := net.unary("DEQUANTIZE", x))
    scaling = {"scale": x.scale, "zero_point": x.zero_point}
    window = net.unary("QUANTIZE", net.concatenate([old, new], axis=1), **scaling)
    net.assign(handle, net.unary("DEQUANTIZE", net.strided_slice(window, np.s_[:, -2:])))
    x = net.conv(window, 4, (3, 1), padding="valid")
    # Another reader needs this one in float.
    window = net.history(net.unary("DEQUANTIZE", x), 3)
    return [net.unary("QUANTIZE", window, scale=scale) for scale in (0.01, 0.02)]


def lstms(net):
    x = net.lstm(net.input((1, 17, 12)), 12, cell_bits=11, clip=1.5)
    return [net.lstm(x, 5, cell_bits=14, clip=0.0)]


def lstm_of_one_step(net):
    return [net.lstm(net.reshape(net.input((1, 7)), (1, 1, 7)), 8, time_major=True)]


def lstm_in_16_bits(net):
    x = net.unary("QUANTIZE", net.input((1, 3, 6)), dtype="int16", scale=1 / 8000, zero_point=0)
    return [net.lstm(x, 4)]


def svdfs(net):
    return [net.svdf(net.svdf(net.input((1, 10)), 6, 2, 5, "int16"), 3, 1, 4, "int8")]


def time_filters(net):
    """Both types of byte, in and out."""
    x = net.depthwise(net.input((1, 9, 2, 8)), (3, 1), padding="valid", activation="relu")
    return [net.depthwise(x, (2, 1), 2, dilation=(2, 1), padding="valid")]


def unrolled(net, steps=9, *, backwards=False, sequence=True):
    """A cell with two states, as dse convert writes one: every step with the same scales."""
    units, operators = 5, net.writer.graph.operators
    x = net.fully_connected(net.input((steps, 3)), units)
    fixed, level = {"scale": 1 / 50, "zero_point": 3}, {"scale": 1 / 128, "zero_point": 0}
    state, memory = net.constant((1, units), 0, **level), net.constant((1, units), 3, **fixed)
    results, matrix = [], None
    for row in range(steps)[:: -1 if backwards else 1]:
        given = net.slice(x, (row, 0), (1, units))
        recalled = net.fully_connected(state, units, **fixed)
        matrix = matrix or operators[-1].inputs[1:]
        operators[-1].inputs[1:] = matrix
        memory = net.add(net.mul(memory, net.constant((), 40), **fixed), given, **fixed)
        state = net.unary("TANH", net.add(memory, recalled, **fixed))
        results.append(state)
    joined = net.concatenate(results[:: -1 if backwards else 1], axis=0) if sequence else state
    return [joined, memory]


CASES = {
    build.__name__: build
    for build in (
        *(wake_word, odd_histories, running_values, lstms, lstm_of_one_step, lstm_in_16_bits),
        *(histories_of_floats, svdfs, time_filters, unrolled),
    )
}


CASES["signal"] = signal_file


def make(build, seed=0, **options):
    if build is signal_file:
        return signal_file(seed)
    net = Stateful(seed)
    return net.build(*build(net, **options))


def case(name, seed):
    """As those of tests.operator_cases, with the harness's own inputs."""
    return SimpleNamespace(model=make(CASES[name], seed), inputs=None)
