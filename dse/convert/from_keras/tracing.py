"""Runs a Keras model on one symbolic sample, and has TensorFlow write that as a float .tflite."""

import io
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, redirect_stdout
from typing import Any, NamedTuple

from dse.convert.network import Shape
from dse.convert.source import first_line, fixed_shapes, require
from dse.errors import InputError


class Traced(NamedTuple):
    tflite: bytes
    inputs: Sequence[str]
    outputs: Sequence[str]
    states: Sequence[str]
    """Each state of a stateful layer is a further input, and its next value a further output."""


def trace(model: Any, name: str, shapes: Mapping[str, Shape]) -> Traced:
    tf = require("tensorflow", "keras")
    freezing = require("tensorflow.python.framework.convert_to_constants", "keras")
    if not (declared := _inputs_of(model)):
        raise InputError(f"{name} does not know its input's shape. Start it with keras.Input.")
    names = [str(tensor.name).partition(":")[0] for tensor in declared]
    free = {n: [1, *(s or "?" for s in t.shape[1:])] for n, t in zip(names, declared, strict=True)}
    fixed = fixed_shapes(name, free, shapes)
    specs = [tf.TensorSpec(fixed[n], t.dtype) for n, t in zip(names, declared, strict=True)]
    stateful = [layer for layer in model._flatten_layers() if _keeps_state(layer)]
    states = {
        f"{layer.name}/state{number}": tf.TensorSpec((1, *state.shape[1:]))
        for layer in stateful
        for number, state in enumerate(tf.nest.flatten(layer.states))
    }

    def step(*tensors: Any) -> list[Any]:
        given, lasts = iter(tensors[len(specs) :]), dict[str, list[Any]]()
        with ExitStack() as stack:
            for layer in stateful:
                firsts = [next(given) for _ in tf.nest.flatten(layer.states)]
                stack.enter_context(_state_outside(layer, firsts, lasts))
            structure = getattr(model, "_inputs_struct", getattr(model, "_nested_inputs", None))
            inputs = list(tensors[: len(specs)])
            packed = tf.nest.pack_sequence_as(structure, inputs) if len(inputs) > 1 else inputs[0]
            results = tf.nest.flatten(model(packed, training=False))
        return [*results, *(state for layer in stateful for state in lasts[layer.name])]

    try:
        function = tf.function(step, autograph=False).get_concrete_function(
            *specs, *states.values()
        )
        frozen = freezing.convert_variables_to_constants_v2(function, lower_control_flow=False)
        converter = tf.lite.TFLiteConverter.from_concrete_functions([frozen])
        # What has no builtin operator is then refused by name, with all the rest.
        sets = tf.lite.OpsSet
        converter.target_spec.supported_ops = [sets.TFLITE_BUILTINS, sets.SELECT_TF_OPS]
        converter.allow_custom_ops = True
        with redirect_stdout(io.StringIO()):
            data = bytes(converter.convert())
    except Exception as error:
        raise InputError(
            f"TensorFlow cannot convert {name}: {first_line(error)}. Replace that layer, or give "
            "a float .tflite or an .onnx file of the model."
        ) from error
    count = len(function.outputs) - len(states)
    outputs = list(getattr(model, "output_names", None) or [model.layers[-1].name])
    if len({*outputs, *names}) != count + len(names):
        outputs = [f"output_{number}" for number in range(count)]
    return Traced(data, names, outputs, list(states))


def _inputs_of(model: Any) -> list[Any]:
    try:
        return list(model.inputs or ())
    except (AttributeError, ValueError):
        return []


def _keeps_state(layer: Any) -> bool:
    return hasattr(layer, "cell") and bool(getattr(layer, "stateful", False))


@contextmanager
def _state_outside(layer: Any, firsts: list[Any], lasts: dict[str, list[Any]]) -> Iterator[None]:
    """Makes a stateful layer start from `firsts`, and leave its last states in `lasts`."""
    own_call, returned_state = layer.call, layer.return_state

    def call(sequences: Any, *_: Any, **options: Any) -> Any:
        output, *states = own_call(sequences, **(options | {"initial_state": firsts}))
        lasts[layer.name] = states
        return (output, *states) if returned_state else output

    # Keras 2 keeps the batch of training in these.
    specs = ("input_spec", "state_spec") if hasattr(layer, "state_spec") else ()
    changes = {"stateful": False, "return_state": True, "call": call} | dict.fromkeys(specs)
    before = {key: getattr(layer, key) for key in changes}
    try:
        for key, value in changes.items():
            object.__setattr__(layer, key, value)
        yield
    finally:
        for key, value in before.items():
            object.__setattr__(layer, key, value)
