"""Layers that have no integer form, between a DEQUANTIZE and a QUANTIZE.

An island takes in the whole function of one value that such a layer is part of, such as a
softplus or a GELU. It then rounds only once, and the compiler makes a table of it.
"""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from dse.convert.calibration import Channels
from dse.convert.kinds import ELEMENTWISE, in_float
from dse.convert.network import REAL, Layer, Network, Tensor, floats

_SMALLEST = float(np.finfo(np.float32).tiny)
# Past this, layer by layer is both slower than a table and coarser.
_LONGEST_FUNCTION = 6
_SMALL_TANH = 0.25
# erf(x) = tanh(x (a + b x² + c x⁴)) to 4e-5, fitted by us up to where both round to 1.
_ERF_TERMS = (1.12814338, 0.10408119, -0.00178647)
_ERF_LIMIT = 4.0


def form_islands(network: Network) -> None:
    _split_divisions(network)
    sources = _sources(network)
    producers = {layer.output: layer for layer in network.layers}
    order = {layer: index for index, layer in enumerate(network.layers)}
    leaving = set(network.outputs)
    for layer in network.layers:
        source = sources.get(layer.output)
        leaving.update(t for t in layer.inputs if t in sources and sources[t] is not source)

    layers, network.layers = network.layers, []
    for layer in layers:
        members = [layer]
        if layer.output in sources and layer.output in leaving:
            members = sorted(_function_of(layer, sources, producers), key=order.__getitem__)
        if _needs_float(members, in_float(network.dtype)):
            _add_island(network, members)
        else:
            network.layers.append(layer)


def refine_tanhs(network: Network, seen: Mapping[Tensor, Channels]) -> None:
    """An int8 TANH has steps of 1/128, which is coarse where its results are all small."""
    layers, network.layers = network.layers, []
    for layer in layers:
        held = seen.get(layer.output)
        if layer.kind == "TANH" and held and max(held.high.max(), -held.low.min()) < _SMALL_TANH:
            _add_island(network, [layer])
        else:
            network.layers.append(layer)


def _sources(network: Network) -> dict[Tensor, Tensor]:
    """Maps each tensor that is a function of one value to the tensor that holds that value."""
    sources: dict[Tensor, Tensor] = {}
    read_otherwise = set(network.outputs).union(
        *(layer.inputs for layer in network.layers if layer.kind not in ELEMENTWISE)
    )
    for layer in network.layers:
        # TensorFlow's converter moves reshapes into the middle of such functions.
        is_inner_reshape = layer.kind == "RESHAPE" and layer.output not in read_otherwise
        variables = [each for each in layer.inputs if not each.is_number]
        variables = layer.inputs[:1] if is_inner_reshape else variables
        found = {each if each.quantization else sources.get(each, each) for each in variables}
        in_place = layer.kind in ELEMENTWISE and all(
            each.shape == layer.output.shape for each in variables
        )
        if (in_place or is_inner_reshape) and len(found) == 1:
            (source,) = found
            if source.dtype == REAL and source.data is None:
                sources[layer.output] = source
    return sources


def _function_of(
    last: Layer, sources: dict[Tensor, Tensor], producers: dict[Tensor, Layer]
) -> set[Layer]:
    members, pending = {last}, [last]
    while pending:
        for tensor in pending.pop().inputs:
            if sources.get(tensor) is sources[last.output] and producers[tensor] not in members:
                members.add(producers[tensor])
                pending.append(producers[tensor])
    return members


def _needs_float(members: Sequence[Layer], kinds: Collection[str]) -> bool:
    reals = [each for each in members if any(t.dtype == REAL for t in (*each.inputs, each.output))]
    steps = sum(each.kind != "RESHAPE" for each in reals)
    return steps > _LONGEST_FUNCTION or any(each.kind in kinds for each in reals)


def _split_divisions(network: Network) -> None:
    """a ÷ b becomes a × (1 ÷ b), whose second factor is a function of one value."""
    sources = _sources(network)
    layers, network.layers = network.layers, []
    for layer in layers:
        if layer.kind == "DIV" and layer.output.dtype == REAL and layer.output not in sources:
            dividend, divisor = layer.inputs
            reciprocal = layer.output.helper("reciprocal", divisor.shape)
            network.layers.append(Layer("DIV", [floats(1), divisor], reciprocal))
            layer.kind, layer.inputs = "MUL", [dividend, reciprocal]
        network.layers.append(layer)


def _add_island(network: Network, members: Sequence[Layer]) -> None:
    """Adds the layers as copies, since other readers may still want what lies inside it."""
    inner: dict[Tensor, Tensor] = {}
    result = members[-1].output

    def add(kind: str, *inputs: Tensor) -> Tensor:
        output = result.helper(kind.lower(), np.broadcast_shapes(*(t.shape for t in inputs)))
        output.dtype = "float32"
        network.layers.append(Layer(kind, list(inputs), output))
        return output

    for layer in members:
        for tensor in layer.activations:
            if tensor not in inner:
                inner[tensor] = add("DEQUANTIZE", tensor)
        inputs = [inner.get(each, each) for each in layer.inputs]
        kind, output = layer.kind, layer.output
        if kind in ("SQRT", "RSQRT", "LOG"):
            # Rounding can take a value just past the end of their domain.
            inputs = [add("MAXIMUM", inputs[0], floats(_SMALLEST))]
        elif kind == "ERF":
            x = add("MINIMUM", add("MAXIMUM", inputs[0], floats(-_ERF_LIMIT)), floats(_ERF_LIMIT))
            square, (a, b, c) = add("MUL", x, x), map(floats, _ERF_TERMS)
            factor = add("ADD", add("MUL", add("ADD", add("MUL", square, c), b), square), a)
            kind, inputs = "TANH", [add("MUL", x, factor)]
        if output.dtype == REAL or output is not result:
            dtype = "float32" if output.dtype == REAL else output.dtype
            inner[output] = output = output.helper("float", output.shape)
            output.dtype = dtype
        network.layers.append(Layer(kind, inputs, output, layer.options, layer.clip))
    if result.dtype == REAL:
        network.layers.append(Layer("QUANTIZE", [inner[result]], result))
