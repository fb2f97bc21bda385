"""The edits that make LiteRT's reference kernels compute what TFLite Micro does.

Tensors are only ever appended, so every source tensor keeps its index.
"""

import copy
from collections.abc import Collection
from typing import Any

import numpy as np
from ai_edge_litert.schema_py_generated import BuiltinOperator, TensorType
from numpy.typing import NDArray

from dse.tflite.writer import OMITTED, Quantization, Writer

_OUTPUT_CHANNEL_AXIS = {"CONV_2D": 0, "DEPTHWISE_CONV_2D": 3}
_TYPE_NAMES: dict[int, str] = {
    code: name.lower() for name, code in vars(TensorType).items() if name.isupper()
}


def keep_computable(file: Writer, given: Collection[int]) -> list[int]:
    """Keep the operators that follow from the `given` tensors, and return what they compute."""
    known = {*given, *(i for i in range(OMITTED, len(file.graph.tensors)) if is_stored(file, i))}
    kept, computed = [], []
    for operator in file.graph.operators:
        needs = set(operator.inputs)
        if file.operator_name(operator) == "SHAPE":
            needs -= set(file.graph.inputs)  # A float input is never given, yet has a shape.
        if known.issuperset(needs) and not known.issuperset(operator.outputs):
            kept.append(operator)
            known.update(operator.outputs)
            computed += [int(index) for index in operator.outputs]
    file.graph.operators = kept
    return computed


def mend(file: Writer, given: Collection[int] = ()) -> None:
    """Put right what TFLite Micro overlooks and LiteRT refuses. `given` are the inputs."""
    file.model.signatureDefs = file.model.metadata = None
    for code in file.model.operatorCodes:
        code.version = 2 if code.builtinCode == BuiltinOperator.BROADCAST_TO else 1
    for tensor in file.graph.tensors:
        if tensor.quantization is not None and len(shape_of(tensor)) == 1:
            tensor.quantization.quantizedDimension = 0
    for operator in file.graph.operators:
        if (axis := _OUTPUT_CHANNEL_AXIS.get(file.operator_name(operator))) is not None:
            _supply_bias(file, operator, axis)
        elif file.operator_name(operator) == "TRANSPOSE_CONV" and operator.inputs[0] in given:
            shape = shape_of(file.graph.tensors[operator.outputs[0]])
            operator.inputs = [_integers(file, *shape), *operator.inputs[1:]]


def fully_connected_as_convolution(file: Writer) -> None:
    """LiteRT requantises FULLY_CONNECTED in float; its 1×1 CONV_2D rounds as TFLite Micro does."""
    operators, file.graph.operators = file.graph.operators, []
    tensors = file.graph.tensors
    for operator in operators:
        is_dense = file.operator_name(operator) == "FULLY_CONNECTED"
        if not is_dense or dtype_of(tensors[operator.inputs[0]]) not in ("int8", "int16"):
            file.graph.operators.append(operator)
            continue
        (source, weights, *bias), (result,) = operator.inputs, operator.outputs
        units, depth = shape_of(tensors[weights])
        pixels = _reshaped_copy(file, source, (1, 1, 1, depth))
        filters = _reshaped_copy(file, weights, (units, 1, 1, depth))
        products = _reshaped_copy(file, result, (1, 1, 1, units))
        file.operator("RESHAPE", [source, _integers(file, 1, 1, -1, depth)], [pixels])
        file.operator(
            "CONV_2D",
            [pixels, filters, *bias],
            [products],
            stride_h=1,
            stride_w=1,
            fused_activation_function=getattr(
                operator.builtinOptions, "fusedActivationFunction", 0
            ),
        )
        file.operator("RESHAPE", [products, _dense_shape(file, operator, units)], [result])


def _supply_bias(file: Writer, operator: Any, channel_axis: int) -> None:
    source, weights, *bias = operator.inputs
    tensors = file.graph.tensors
    if tensors[source].type != TensorType.INT8 or (bias and bias[0] != OMITTED):
        return
    scale = tensors[source].quantization.scale[0] * tensors[weights].quantization.scale
    zeros = np.zeros(tensors[weights].shape[channel_axis], np.int32)
    operator.inputs = [source, weights, file.constant("zero bias", zeros, Quantization(scale))]


def shape_of(tensor: Any) -> list[int]:
    return [] if tensor.shape is None else [int(size) for size in tensor.shape]


def leaves_open(tensor: Any, shape: tuple[int, ...]) -> bool:
    """Whether a tensor with free sizes may have this shape."""
    signature = [] if tensor.shapeSignature is None else list(tensor.shapeSignature)
    sizes = zip(signature, shape, strict=False)
    return -1 in signature and len(signature) == len(shape) and all(s in (-1, n) for s, n in sizes)


def dtype_of(tensor: Any) -> str:
    return _TYPE_NAMES[tensor.type]


def is_stored(file: Writer, index: int) -> bool:
    """Whether an operator's input needs no value from outside or from another operator."""
    if index == OMITTED:
        return True
    tensor = file.graph.tensors[index]
    has_data = file.model.buffers[tensor.buffer].data is not None
    return bool(tensor.isVariable or has_data or 0 in shape_of(tensor))


def values_of(file: Writer, index: int) -> NDArray[Any]:
    """Returns the values of a constant."""
    tensor = file.graph.tensors[index]
    data = file.model.buffers[tensor.buffer].data
    return np.frombuffer(b"" if data is None else bytes(data), dtype_of(tensor)).reshape(
        shape_of(tensor)
    )


def _reshaped_copy(file: Writer, index: int, shape: tuple[int, ...]) -> int:
    tensor = copy.copy(file.graph.tensors[index])
    tensor.shape, tensor.shapeSignature = list(shape), None
    file.graph.tensors.append(tensor)
    return len(file.graph.tensors) - 1


def _integers(file: Writer, *values: int) -> int:
    return file.constant("integers", np.array(values, np.int32))


def _dense_shape(file: Writer, operator: Any, units: int) -> int:
    """A tensor with the shape of a FULLY_CONNECTED's output. The stored one may be stale."""
    if not getattr(operator.builtinOptions, "keepNumDims", False):
        return _integers(file, -1, units)
    rank = len(shape_of(file.graph.tensors[operator.inputs[0]]))
    shape, rows, result = (file.tensor("sizes", [n], "int32") for n in (rank, rank - 1, rank))
    file.operator("SHAPE", operator.inputs[:1], [shape], out_type="int32")
    file.operator("SLICE", [shape, _integers(file, 0), _integers(file, rank - 1)], [rows])
    file.operator("CONCATENATION", [rows, _integers(file, units)], [result])
    return result
