"""Which tensors stand for a model's float inputs and outputs in the arena."""

from typing import Any

from dse.oracle.rewrite import dtype_of, is_stored, shape_of
from dse.tflite.writer import Writer

_RESHAPES = {"RESHAPE", "SQUEEZE", "EXPAND_DIMS"}
_PLACE_BY_PLACE = {
    *("ADD", "SUB", "MUL", "DIV", "POW", "FLOOR_DIV", "FLOOR_MOD", "SQUARED_DIFFERENCE"),
    *("MINIMUM", "MAXIMUM", "ABS", "NEG", "SIGN", "SQUARE", "SQRT", "RSQRT", "FLOOR", "CEIL"),
    *("ROUND", "EXP", "LOG", "SIN", "COS", "TANH", "LOGISTIC", "ELU", "GELU", "HARD_SWISH"),
    *("RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1", "LEAKY_RELU", "PRELU"),
}


def opened(model: bytes) -> Writer:
    """The file, with any float input that is moved about before its QUANTIZE quantised at once."""
    file = Writer.editing(model)
    tensors = file.graph.tensors
    for index in file.graph.inputs:
        *floats, last = _way_in(file, index)
        for moved in floats if len(floats) > 1 else ():
            tensors[moved].type = tensors[last].type
            tensors[moved].quantization = tensors[last].quantization
    return file


def boundary(file: Writer) -> tuple[list[int], list[int]]:
    """The model's inputs and outputs, inside any float boundary."""
    inputs = [_way_in(file, index)[-1] for index in file.graph.inputs]
    writers = {int(i): operator for operator in file.graph.operators for i in operator.outputs}
    return inputs, [_way_out(file, int(index), writers, inputs) for index in file.graph.outputs]


def _way_in(file: Writer, index: int) -> list[int]:
    """The tensors from a float input to the result of its QUANTIZE, if nothing else reads them."""
    way = [int(index)]
    while dtype_of(file.graph.tensors[way[-1]]) == "float32" and way[-1] not in file.graph.outputs:
        readers = [
            operator
            for operator in file.graph.operators
            if way[-1] in operator.inputs and file.operator_name(operator) != "SHAPE"
        ]
        name = file.operator_name(readers[0]) if len(readers) == 1 else ""
        if name not in {*_RESHAPES, "TRANSPOSE", "QUANTIZE"} or readers[0].outputs[0] in way:
            break
        way.append(int(readers[0].outputs[0]))
        if name == "QUANTIZE":
            return way
    return way[:1]


def _way_out(file: Writer, output: int, writers: dict[int, Any], inputs: list[int]) -> int:
    """The tensor that is dequantised, if only a float tail follows; else the output itself."""
    tensors, starts, seen = file.graph.tensors, [], set()
    wanted, at_end = [output], True
    while wanted:
        if (index := wanted.pop()) in seen:
            continue
        seen.add(index)
        if index not in writers or dtype_of(tensors[index]) != "float32":
            return output
        name, read = file.operator_name(writers[index]), [int(i) for i in writers[index].inputs]
        if name == "DEQUANTIZE":
            starts += read
        elif name in _RESHAPES:
            wanted += read[:1]
        elif name in _PLACE_BY_PLACE or (at_end and name in ("SOFTMAX", "LOG_SOFTMAX")):
            read, at_end = [i for i in read if not is_stored(file, i)], False
            if any(shape_of(tensors[i]) != shape_of(tensors[index]) for i in read):
                return output
            wanted += read
        else:
            return output
    return starts[0] if len(starts) == 1 and (len(seen) == 1 or starts[0] not in inputs) else output
