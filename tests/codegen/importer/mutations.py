"""Seeded damage to .tflite files: to their bytes, and to single fields of their tables."""

import struct

import numpy as np

from dse.tflite.writer import Writer, serialize

INTEGERS = [0, 1, 2, 3, 4, 5, 7, 8, 9, 17, 127, -1, -2, -128, 255, 256, 32767, 65536]
INTEGERS += [2**24, 2**31 - 1, -(2**31)]
REALS = [0.0, -1.0, 1e-45, 1e-20, 1e-9, 1e-4, 0.5, 1.0, 300.0, 1e9, 3e38, np.inf, np.nan]


def pick(rng, options):
    return options[rng.integers(len(options))]


def damaged_bytes(model, rng):
    data = bytearray(model)
    for _ in range(rng.integers(1, 4)):
        at = int(rng.integers(len(data) - 3))
        match rng.integers(8):
            case 0:
                return bytes(data[:at])
            case 1:
                del data[at : at + int(rng.integers(1, 9))]
            case 2 | 3:
                data[at] ^= 1 << rng.integers(8)
            case 4:
                struct.pack_into("<f", data, at & ~3, pick(rng, REALS))
            case _:
                struct.pack_into("<i", data, at & ~3, pick(rng, INTEGERS))
    return bytes(data)


def damaged_field(model, rng):
    """A well-formed flatbuffer that tells one lie."""
    file = Writer.editing(model)
    graph = file.graph
    tensor, operator = pick(rng, graph.tensors), pick(rng, graph.operators)
    indices = range(-1, len(graph.tensors) + 1)
    lists = [(tensor, "shape", INTEGERS)] * 2 + [(operator, "inputs", indices)] * 2
    lists += [(operator, "outputs", indices), (graph, pick(rng, ["inputs", "outputs"]), indices)]
    if tensor.quantization:
        lists += [(tensor.quantization, "scale", REALS)] * 2
        lists += [(tensor.quantization, "zeroPoint", INTEGERS)]
    buffer = file.model.buffers[tensor.buffer]
    match rng.integers(10):
        case 0:
            tensor.type = int(rng.integers(20))
        case 1:
            code = file.model.operatorCodes[operator.opcodeIndex]
            code.builtinCode = code.deprecatedBuiltinCode = int(rng.integers(127))
        case 2 | 3 if operator.builtinOptions and vars(operator.builtinOptions):
            name, old = pick(rng, list(vars(operator.builtinOptions).items()))
            if isinstance(old, bool | int | float):
                new = pick(rng, {bool: [not old], float: REALS}.get(type(old), INTEGERS))
                small = name in ("padding", "weightsFormat", "mode") or name.endswith(
                    ("Type", "Function")
                )
                setattr(operator.builtinOptions, name, new % 8 if small else new)
        case 4 | 5 if buffer.data is not None and len(buffer.data) % 4 == 0:
            values = buffer.data.view(np.int32).copy()
            values[rng.integers(len(values))] = pick(rng, INTEGERS)
            buffer.data = values.view(np.uint8)
        case _:
            owner, name, options = pick(rng, lists)
            values = list(() if getattr(owner, name) is None else getattr(owner, name))
            at = int(rng.integers(len(values) or 1))
            new = [pick(rng, options)]
            values[at : at + 1] = pick(rng, [new, new, new, [], new + values[at : at + 1]])
            setattr(owner, name, values)
    return serialize(file.model)
