"""A model that is called step by step, with its state as inputs and outputs."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from codegen.config import Port
from codegen.passes.state.pairing import DoubtfulPairsError, Flow, Option, pair
from dse.convert import network as networks
from dse.convert.network import Array
from dse.convert.source import Source
from dse.convert.variables import Variable, shown
from dse.errors import InputError

StateOption = str | Mapping[Port, Port] | Sequence[tuple[Port, Port]] | None
Pairs = Mapping[int, int]
"""It maps from the position of an input to that of the output that replaces it."""


class Overwritten(networks.Port):
    """An output for what the model leaves in one of its inputs, which may or may not be state."""


def pair_states(source: Source, option: StateOption) -> dict[int, int]:
    """Returns the pairs that the file has, and those that `input.state` would pair for the
    compiler.
    """
    network = source.network
    if option:
        for first, second in _chosen(source, _checked(option)):
            _check_layouts(source.inputs[first], source.outputs[second])
            network.states[network.inputs[first]] = network.outputs[second]
    pairs = {network.inputs.index(i): network.outputs.index(o) for i, o in network.states.items()}
    _check_overwritten(source, pairs)
    return pairs


def _checked(option: StateOption) -> Option:
    if option == "auto":
        return "auto"
    if isinstance(option, Mapping):
        return list(option.items())
    if not isinstance(option, list | tuple) or any(np.shape(each) != (2,) for each in option):
        raise InputError(f"The state cannot be {option!r}: give auto, or each input's output.")
    return option


def _chosen(source: Source, option: Option) -> Sequence[tuple[int, int]]:
    network = source.network
    inputs, outputs = (shown(side, side) for side in (source.inputs, source.outputs))
    if option == "auto" and len(inputs) <= 1 + len(handed_over(source)) and network.states:
        return ()  # The file itself has named all the state that there can be.
    steps = [(layer.kind, layer.inputs, layer.output) for layer in network.layers]
    try:
        return pair(inputs, outputs, option, Flow(network.inputs, network.outputs, steps))
    except DoubtfulPairsError as error:
        raise InputError(error.message(_in_both_spellings)) from None


def _in_both_spellings(pairs: Pairs) -> str:
    options = " ".join(f"--state {first}={second}" for first, second in pairs.items())
    return f"{options} (in other commands, -u 'input.state={dict(pairs)}')"


def _check_layouts(read: networks.Port, written: networks.Port) -> None:
    positions = np.arange(np.prod(read.shape))
    first, second = (port.to_tflite(positions.reshape(port.shape)) for port in (read, written))
    if not np.array_equal(first.ravel(), second.ravel()):
        raise InputError(
            f"The int8 model would hold {read.name} and {written.name} in different orders, as "
            "feature maps become channels-last. Export the model with both flattened to one row."
        )


def _check_overwritten(source: Source, pairs: Pairs) -> None:
    outputs = shown(source.outputs, source.outputs)
    loose = [
        port.name
        for index, port in enumerate(outputs)
        if isinstance(port, Overwritten) and index not in pairs.values()
    ]
    if loose:
        named = {name.removesuffix("_next"): name for name in loose}
        options = " ".join(f"--state {first}={second}" for first, second in named.items())
        mapping = ", ".join(f"{first}: {second}" for first, second in named.items())
        others = " ".join(port.name for port in outputs if port.name not in loose)
        raise InputError(
            f"{source.name} overwrites its input {', '.join(named)}. If the next call takes that "
            f"as its state, give dse convert {options} (in other commands, "
            f"-u 'input.state={{{mapping}}}'). If not, give dse convert --outputs {others}."
        )


def handed_over(source: Source) -> dict[int, int]:
    """Return the pairs that stay inputs and outputs of the int8 file, for `input.state`."""
    network = source.network
    pairs = {network.inputs.index(i): network.outputs.index(o) for i, o in network.states.items()}
    return {i: o for i, o in pairs.items() if not isinstance(source.inputs[i], Variable)}


def describe(source: Source) -> list[str]:
    """Return notes on the state that the int8 file keeps, and on the state that it hands over."""
    notes = []
    if kept := [port.name for port in source.inputs if isinstance(port, Variable)]:
        notes.append(
            f"The model keeps {', '.join(kept)} from call to call, so its library runs a step at "
            "a time. The calibration data was read as one sequence."
        )
    if pairs := handed_over(source):
        ends = [(source.inputs[i].name, source.outputs[o].name) for i, o in pairs.items()]
        notes.append(
            f"The state is inputs and outputs ({', '.join(map(' ← '.join, ends))}). "
            f"The library keeps it with -u 'input.state={pairs}'."
        )
    return notes


def hint(source: Source) -> str:
    """Gives advice for data that does not fit a model which may have a state that nobody named."""
    inputs, outputs = (shown(side, side) for side in (source.inputs, source.outputs))
    shapes = {port.shape for port in inputs}
    if handed_over(source) or len(inputs) < 2 or shapes.isdisjoint(p.shape for p in outputs):
        return ""
    return (
        " If some inputs are a state, give only the others, in order, with dse convert --state auto"
        " (in other commands, -u input.state=auto)."
    )


def in_order(
    step: Callable[[list[Array]], Sequence[Array]],
    samples: Sequence[Sequence[Array]],
    pairs: Pairs,
) -> tuple[list[list[Array]], list[list[Array]]]:
    """Each step's inputs and outputs, when only the first state is taken from the samples."""
    inputs: list[list[Array]] = []
    outputs: list[list[Array]] = []
    for sample in samples:
        given = list(sample)
        for first, second in pairs.items() if outputs else ():
            given[first] = outputs[-1][second].reshape(given[first].shape)
        inputs.append(given)
        outputs.append(list(step(given)))
    return inputs, outputs


def with_states(
    source: Source, frames: Sequence[Sequence[Array]], pairs: Pairs
) -> list[list[Array]]:
    """Return whole samples, made from those of the other inputs by following the state."""

    def whole(frame: Sequence[Array]) -> list[Array]:
        rest = iter(frame)
        return [
            _first_value(port) if index in pairs else next(rest)
            for index, port in enumerate(source.inputs)
        ]

    return in_order(lambda sample: source.run([sample])[0], list(map(whole, frames)), pairs)[0]


def _first_value(port: networks.Port) -> Array:
    if isinstance(port, Variable):
        return port.first
    return np.full(port.shape, port.zero_point, port.dtype)
