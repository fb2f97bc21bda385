"""A .tflite file in float, or in TensorFlow 1's uint8, to a Network."""

from collections.abc import Mapping, Sequence

from dse import oracle
from dse.convert.from_tflite import operators  # noqa: F401 (registers them)
from dse.convert.from_tflite.file import File
from dse.convert.from_tflite.loops import unroll_loops
from dse.convert.from_tflite.reader import Reader
from dse.convert.from_tflite.tensor_lists import replace_tensor_lists
from dse.convert.from_tflite.variables import expose_variables
from dse.convert.network import Array, Shape
from dse.convert.source import Source, first_line
from dse.errors import InputError


def load_tflite(
    data: bytes, name: str, shapes: Mapping[str, Shape], outputs: Sequence[str]
) -> Source:
    try:
        return _load(File(data, name), outputs, shapes)
    except InputError:
        raise
    except Exception as error:
        # A flatbuffer has no checksum, and damage shows up as any kind of exception.
        raise InputError(f"{name} is truncated or damaged: {first_line(error)}.") from error


def _load(file: File, outputs: Sequence[str], shapes: Mapping[str, Shape]) -> Source:
    file.check_unquantized()
    replace_tensor_lists(file)
    file.fix_inputs(shapes)
    file.choose_outputs(outputs)
    states = expose_variables(file)
    file.drop_unused()
    file.dequantize_weights()
    inputs, results = tuple(map(file.port, file.inputs)), list(file.outputs)
    reference = file.to_bytes()

    reader = Reader(file, unroll_loops(file))
    network = reader.read()
    network.states = {network.inputs[i]: network.outputs[o] for i, o in states}
    ports = tuple(
        file.port(index, tensor.shape)
        for index, tensor in zip(results, network.outputs, strict=True)
    )

    def run(samples: Sequence[Sequence[Array]]) -> list[list[Array]]:
        runs = (oracle.run(reference, file.feeds(sample)) for sample in samples)
        return [[tensors[index] for index in results] for tensors in runs]

    return Source(
        file.name, "LiteRT", network, inputs, ports, run, frozenset(file.computed), reader.notes
    )
