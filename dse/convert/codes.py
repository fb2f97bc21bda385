"""Quantised codes that a model uses as numbers, or under another scale than they were made with.

A network's tensor always holds real values, and its quantisation says which codes those have.
"""

import numpy as np

from dse.convert import operations
from dse.convert.kinds import MOVES
from dse.convert.network import REAL, Network, Quantization, Tensor, floats
from dse.convert.source import UnsupportedError


def pin(network: Network, tensor: Tensor, grid: Quantization) -> Tensor:
    """Return the tensor's values, rounded to a grid."""
    if tensor.quantization == grid:
        return tensor
    pinned = network.add("QUANTIZE", [tensor], tensor.name, tensor.shape)
    pinned.quantization = grid
    return pinned


def reinterpret(network: Network, tensor: Tensor, grid: Quantization, name: str) -> Tensor:
    """Return what the tensor's codes stand for on another grid."""
    old = tensor.quantization
    if old is None or old == grid:
        return tensor
    factor, offset = grid.scale / old.scale, (old.zero_point - grid.zero_point) * grid.scale
    if tensor.data is not None:
        result = floats(tensor.data * factor + offset)
    else:
        # In float32 no code is lost on the way, and the compiler makes one table of it.
        shape = tensor.shape
        reals = network.add("DEQUANTIZE", [tensor], f"{name}/reals", shape, dtype="float32")
        for kind, term in (("MUL", factor), ("ADD", offset)):
            label = f"{name}/{kind.lower()}"
            reals = network.add(
                kind, [reals, floats(np.float32(term))], label, shape, dtype="float32"
            )
        result = network.add("QUANTIZE", [reals], name, shape)
    result.quantization = grid
    return result


def cast(network: Network, tensor: Tensor, dtype: str, name: str) -> Tensor:
    """Refuse to truncate an input that will be rounded first, where 3 could become 2.99 and 2."""
    if tensor.dtype == REAL and dtype == "int32" and (given := _rounded_input(network, tensor)):
        raise UnsupportedError(
            f"it truncates values of the input {given.name!r}, which int8 does not hold exactly; "
            "give whole numbers an integer input of their own, or round them before the cast"
        )
    return operations.cast(network, tensor, dtype, name)


def _rounded_input(network: Network, tensor: Tensor) -> Tensor | None:
    """Return the input whose values the tensor only moves, unless the file gave them a scale."""
    for layer in reversed(network.layers):
        if layer.output is tensor and layer.kind in MOVES and not tensor.quantization:
            tensor = layer.inputs[0]
    return tensor if tensor in network.inputs and not tensor.quantization else None
