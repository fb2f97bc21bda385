"""Seeded random networks, and random legal Configs for them."""

import numpy as np

import codegen
from dse.models.make import Network
from dse_base.target import Target

USUAL_TARGET = Target()
ACTIVATIONS = ["none", "relu", "relu6", "relu_n1_to_1"]
CHANNELS = [1, 2, 3, 4, 5, 7, 8, 12, 16, 18, 24, 40]


def pick(rng, options):
    return options[rng.integers(len(options))]


def random_window(rng, x, kernels=(1, 2, 3, 3, 3, 4, 5, 7), dilate=True):
    kernel = pick(rng, kernels)
    kernel = (kernel, kernel if rng.random() < 0.7 else pick(rng, kernels))
    stride = pick(rng, [(1, 1), (1, 1), (1, 1), (2, 2), (2, 2), (1, 2), (3, 1), (2, 3)])
    dilation = pick(rng, [(1, 1)] * 5 + [(2, 2), (1, 3)]) if dilate else (1, 1)
    fits = all((k - 1) * d < n for k, d, n in zip(kernel, dilation, x.shape[1:3], strict=True))
    window = {"kernel": kernel, "stride": stride, "padding": "same"}
    if fits and rng.random() < 0.3:
        window["padding"] = "valid"
    return window | ({"dilation": dilation} if dilate else {})


def random_layer(net, rng, x, kind):
    activation = pick(rng, ACTIVATIONS)
    weighted = {"activation": activation, "per_channel": bool(rng.random() < 0.8)}
    if kind == "pointwise":
        return net.conv(x, pick(rng, CHANNELS), **weighted)
    if kind == "dense":
        return net.conv(x, pick(rng, CHANNELS), **random_window(rng, x), **weighted)
    if kind == "depthwise":
        return net.depthwise(x, **random_window(rng, x), **weighted)
    if kind == "grouped":
        groups = pick(rng, [n for n in range(1, x.shape[-1] + 1) if x.shape[-1] % n == 0])
        filters = groups * pick(rng, [2, 3, 4, 9, 16])
        return net.conv(x, filters, groups=groups, **random_window(rng, x), **weighted)
    if kind == "multiplied":
        return net.depthwise(x, multiplier=pick(rng, [2, 3]), **random_window(rng, x), **weighted)
    if kind == "int4":
        window = random_window(rng, x, (1, 1, 2, 3))
        return net.conv(x, pick(rng, CHANNELS), weight_type="int4", **window, **weighted)
    if kind == "table":
        return net.unary(pick(rng, ["HARD_SWISH", "LOGISTIC", "TANH"]), x)
    if kind == "padded":
        rows, columns = rng.integers(0, 4, (2, 2)).tolist()
        x = net.pad(x, [(0, 0), rows, columns, (0, 0)])
        return random_layer(net, rng, x, pick(rng, ["dense", "depthwise"]))
    if kind == "pool":
        pool = pick(rng, [net.max_pool, net.average_pool])
        return pool(x, **random_window(rng, x, (1, 2, 3), dilate=False), activation=activation)
    if kind == "mean":
        return net.mean(x, pick(rng, [(1, 2), (1,), (2,)]), keep_dims=True)
    if kind == "residual":
        inner = net.depthwise(
            net.conv(x, pick(rng, CHANNELS), activation="relu6"), pick(rng, [3, 5])
        )
        operands = [x, net.conv(inner, x.shape[-1])][:: pick(rng, [1, -1])]
        return pick(rng, [net.add, net.add, net.sub, net.mul])(*operands, activation)
    if kind == "gate":
        return net.mul(x, net.conv(net.mean(x, keep_dims=True), x.shape[-1]), activation)
    if kind == "constant":
        shape = pick(rng, [(1,), x.shape[-1:], x.shape[1:], (x.shape[2], 1)])
        return pick(rng, [net.add, net.sub, net.mul])(x, net.constant(shape), activation)
    assert kind == "reshaped"
    return net.conv(net.reshape(x, (1, x.shape[2], x.shape[1], x.shape[3])), pick(rng, CHANNELS))


KINDS = ["pointwise", "dense", "depthwise", "residual"] * 3
KINDS += ["padded", "pool", "padded", "pool", "gate", "constant", "reshaped"]
KINDS += ["grouped", "int4", "table"]


def random_network(seed, blocks=5):
    """A chain with residuals, and now and then a side branch or an inner tensor as an output."""
    rng, net = np.random.default_rng(seed), Network(seed)
    x = net.input((1, *rng.integers(5, 24, 2).tolist(), pick(rng, [1, 3, 4, 8])))
    outputs = []
    for _ in range(blocks):
        x = random_layer(net, rng, x, pick(rng, KINDS))
        if rng.random() < 0.15:
            outputs.append(x if rng.random() < 0.5 else random_layer(net, rng, x, "dense"))
    if rng.random() < 0.4:
        x = net.fully_connected(net.mean(x), pick(rng, CHANNELS))
    return net.build(x, *(output for output in outputs if output is not x))


def random_config(seed, graph, patches=None, delivery=None, target=USUAL_TARGET):
    rng = np.random.default_rng(seed)
    options = {"delivery": delivery or "whole", "type": pick(rng, ["int8", "int8", "uint8"])}
    knobs = codegen.knobs(graph, codegen.Config.from_dict({"input": options}), target=target)
    config = {
        "input": options,
        "n_patches": 1,
        "inplace": {index: bool(rng.random() < 0.85) for index in knobs.inplace},
        "kernels": {index: pick(rng, names) for index, names in knobs.kernels.items()},
    }
    if knobs.splits and (rng.random() < 0.4 if patches is None else patches):
        split = pick(rng, list(knobs.splits))
        config |= {"split_index": split, "n_patches": int(rng.integers(2, knobs.splits[split] + 1))}
    plain = codegen.plan(graph, codegen.Config.from_dict(config), target=target)
    streams, taken = [], set()
    if config["n_patches"] > 1 or delivery == "rows":
        taken = {layer.index for layer in plain.layers[: plain.stages[0].last + 1]}
        if config["n_patches"] == 1 or rng.random() < 0.5:
            streams.append([plain.layers[0].index, plain.layers[plain.stages[0].last].index])
    for run in knobs.streamable:
        free = [index for index in run if index not in taken]
        while free:
            length = int(rng.integers(1, 9))
            if rng.random() < 0.7:
                streams.append([free[0], free[:length][-1]])
            free = free[length:]
    return config | {"streams": streams}
