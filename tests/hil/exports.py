"""A small generated model, and running its export from Python."""

from functools import cache

import numpy as np

import dse
from dse import oracle
from dse.models.make import Network


@cache
def small_model():
    net = Network(seed=3)
    x = net.conv(net.input((1, 12, 10, 3)), 8, 3, activation="relu6")
    x = net.add(x, net.conv(net.depthwise(x, activation="relu6"), 8))
    return net.build(x, net.fully_connected(net.mean(x), 5))


def write_export(folder, **options):
    (folder / "small.tflite").write_bytes(small_model())
    return dse.compile(folder / "small.tflite", folder / "lib", **options).folder


def assert_matches_oracle(board, runs=2):
    """Byte for byte, in every output."""
    generator = np.random.default_rng(0)
    for _ in range(runs):
        image = generator.integers(-128, 128, (1, 12, 10, 3), np.int8)
        board.set_input(0, image)
        board.invoke()
        expected = oracle.run(small_model(), [image]).outputs
        assert len(expected) == len(board.outputs) == 2
        for details, wanted in zip(board.outputs, expected, strict=True):
            output = board.get_output(details.name)
            assert (output.dtype, output.shape) == (wanted.dtype, wanted.shape)
            assert output.tobytes() == wanted.tobytes()
