"""A seeded classifier with every kind of layer that takes int4, and data that it gets right."""

import numpy as np

from dse import oracle
from dse.data import Dataset
from dse.models.make import Network

CLASSES = 4


def classifier():
    net = Network(seed=3)
    x = net.conv(net.input((1, 8, 8, 4)), 32, 3, 2, activation="relu")
    x = net.depthwise(x, 3, activation="relu")
    x = net.conv(x, 32, 3, groups=2, dilation=2, activation="relu", bias=False)
    x = net.fully_connected(net.reshape(x, (1, 512)), 24, per_channel=True)
    return net.build(net.softmax(net.fully_connected(x, CLASSES)))


def pictures(count, seed=0):
    """Smooth, so that taps are correlated as in real ones."""
    random = np.random.default_rng(seed)
    coarse = random.normal(0, 50, (count, 2, 2, 4)).repeat(4, axis=1).repeat(4, axis=2)
    return (coarse + random.normal(0, 8, coarse.shape)).clip(-128, 127).astype(np.int8)


def classes_of(model, inputs):
    return np.array([oracle.run(model, [x[None]]).outputs[0].argmax() for x in inputs])


def dataset(inputs, labels=None):
    return Dataset([[x[None]] for x in inputs], list(map(str, range(len(inputs)))), labels)
