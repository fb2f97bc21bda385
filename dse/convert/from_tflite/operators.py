"""What each of TFLite's operators becomes. Shapes come from a run of the file."""

import math
from functools import reduce
from itertools import accumulate

import numpy as np

from dse.convert import codes, operations, recurrent
from dse.convert.from_tflite.reader import Call, translates
from dse.convert.kinds import ELEMENTWISE, WEIGHT_AXIS
from dse.convert.network import (
    ACTIVATIONS,
    BYTE_INPUTS,
    REAL,
    UNBOUNDED,
    Tensor,
    floats,
    integers,
    tensor_type,
)
from dse.convert.source import UnsupportedError

_CLIPS = {name.upper(): limits for limits, name in ACTIVATIONS.items() if limits != UNBOUNDED}
_CLIPS["RELU_0_TO_1"] = (0, 1)


@translates(
    *("AVERAGE_POOL_2D", "MAX_POOL_2D", "MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", "PRELU"),
    *("SOFTMAX", "LOG_SOFTMAX", "L2_NORMALIZATION", "RESIZE_NEAREST_NEIGHBOR", "RESIZE_BILINEAR"),
    *("PAD", "PADV2", "MIRROR_PAD", "STRIDED_SLICE", "REVERSE_V2", "TILE", "BROADCAST_TO"),
    *("SPACE_TO_BATCH_ND", "BATCH_TO_SPACE_ND", "DEPTH_TO_SPACE", "SPACE_TO_DEPTH"),
)
def _unchanged(call: Call) -> Tensor:
    tensor, parameters = call.input(), map(call.constant, range(1, len(call.operands)))
    if call.kind == "STRIDED_SLICE" and (plain := _as_slice(call)):
        return plain
    return call.network.add(call.kind, [tensor, *parameters], call.name, call.shape, **call.options)


def _as_slice(call: Call) -> Tensor | None:
    tensor, options = call.input(), call.options
    begin, end, strides = (call.constant(position).values.tolist() for position in (1, 2, 3))
    if (
        options["ellipsis_mask"]
        or options["new_axis_mask"]
        or options["offset"]
        or {*strides} != {1}
    ):
        return None
    picks = [range(size) for size in tensor.shape]
    for axis, (first, last) in enumerate(zip(begin, end, strict=True)):
        first = None if options["begin_mask"] >> axis & 1 else first
        last = None if options["end_mask"] >> axis & 1 else last
        shrinks = options["shrink_axis_mask"] >> axis & 1
        picks[axis] = picks[axis][first:][:1] if shrinks else picks[axis][first:last]
    sliced = _slice(call, [each.start for each in picks], tuple(map(len, picks)))
    return call.network.reshape(sliced, call.shape)


@translates(*WEIGHT_AXIS)
def _weighted(call: Call) -> Tensor:
    source, bias = (2, 3) if call.kind == "TRANSPOSE_CONV" else (0, 2)
    tensor, weights = call.input(source), call.input(1)
    if weights.data is None and call.kind == "FULLY_CONNECTED":
        rows = call.network.reshape(tensor, (math.prod(call.shape[:-1]), weights.shape[1]))
        shape = (rows.shape[0], call.shape[-1])
        product = call.network.add("BATCH_MATMUL", [rows, weights], call.name, shape, adj_y=True)
        product = call.network.reshape(product, call.shape)
        if call.has(bias):
            return call.network.arithmetic("ADD", product, call.input(bias), call.name)
        return product
    stated, weights = weights.quantization, floats(call.constant(1).values)
    if stated and stated.zero_point == 0:
        weights.weight_scales = np.full(call.shape[-1], stated.scale)
    offsets = call.constant(bias) if call.has(bias) else floats(np.zeros(call.shape[-1]))
    inputs = [recurrent.held(call.network, tensor, f"{call.name}/input"), weights, offsets]
    return call.network.add(call.kind, inputs, call.name, call.shape, **call.options)


@translates("BATCH_MATMUL")
def _matrix_product(call: Call) -> Tensor:
    (left, right), options = call.inputs(), call.options
    if right.data is None or math.prod(right.shape[:-2]) > 1 or options["adj_x"]:
        return call.network.add(call.kind, [left, right], call.name, call.shape, **options)
    weights = right.data.reshape(right.shape[-2:])
    product = operations.dense(
        call.network, left, weights if options["adj_y"] else weights.T, 0, call.name
    )
    return call.network.reshape(product, call.shape)


@translates(*ELEMENTWISE - {"AFFINE", "CLIP", "ERF", "CAST"}, "NEG", "SQUARE", "SELECT")
def _elementwise(call: Call) -> Tensor:
    kind, operands = call.kind, call.inputs()
    if kind == "SELECT":
        # Its condition may be one flag for each index of the first axis.
        shape = operands[0].shape + (1,) * (len(call.shape) - len(operands[0].shape))
        kind, operands[0] = "SELECT_V2", call.network.reshape(operands[0], shape)
    return operations.elementwise(call.network, kind, operands, call.name, **call.options)


@translates("ADD_N")
def _sum(call: Call) -> Tensor:
    operands = sorted(call.inputs(), key=lambda tensor: tensor.data is not None)
    return reduce(lambda a, b: call.network.arithmetic("ADD", a, b, call.name), operands)


@translates(*_CLIPS)
def _clip(call: Call) -> Tensor:
    return operations.clip(call.network, call.input(), _CLIPS[call.kind], call.name)


@translates("CAST")
def _cast(call: Call) -> Tensor:
    dtype = call.reader.probed[call.results[0]].dtype
    if dtype.kind in "iu" and dtype.itemsize < 4:
        raise UnsupportedError(f"it casts to {dtype}, which wraps around")
    tensor, given = call.input(), call.reader.file.type_of(call.operands[0])
    if given in BYTE_INPUTS and tensor.quantization:
        tensor = codes.reinterpret(call.network, tensor, BYTE_INPUTS[given], call.name)
    return codes.cast(call.network, tensor, tensor_type(dtype), call.name)


@translates("QUANTIZE", "DEQUANTIZE")
def _same_values(call: Call) -> Tensor:
    """The reader keeps the scale of every tensor that has one."""
    return call.input()


@translates("ARG_MAX", "ARG_MIN")
def _position(call: Call) -> Tensor:
    inputs = [call.input(), call.constant(1)]
    return call.network.add(call.kind, inputs, call.name, call.shape, dtype="int32")


@translates("CUMSUM")
def _cumulative_sum(call: Call) -> Tensor:
    axis = call.constant(1).values.item()
    return operations.cumulative_sum(
        call.network, call.input(), axis, name=call.name, **call.options
    )


@translates("RESHAPE", "SQUEEZE", "EXPAND_DIMS")
def _reshape(call: Call) -> Tensor:
    tensor, is_start = call.input(), call.results[0] in call.reader.loops.starts
    if call.has(1):
        call.constant(1)
    if is_start and tensor.data is not None:
        return recurrent.held(call.network, tensor, call.name)
    if tensor.data is not None or (tensor.shape == call.shape and (is_start or call.step is None)):
        return call.network.reshape(tensor, call.shape)
    return call.network.add("RESHAPE", [tensor, integers(call.shape)], call.name, call.shape)


@translates("TRANSPOSE")
def _transpose(call: Call) -> Tensor:
    order = (call.constant(1).values % len(call.shape)).tolist()
    return operations.transpose(call.network, call.input(), order, call.name)


@translates("SLICE")
def _plain_slice(call: Call) -> Tensor:
    call.constant(2)
    return _slice(call, call.constant(1).values.tolist(), call.shape)


def _slice(call: Call, begin: list[int], shape: tuple[int, ...]) -> Tensor:
    tensor = call.input()
    if call.step and shape[1:] == tensor.shape[1:]:
        return _join(call, _rows(call, tensor, begin[0], begin[0] + shape[0]))
    if shape == tensor.shape:
        return tensor
    return call.network.add("SLICE", [tensor, integers(begin), integers(shape)], call.name, shape)


def _pieces(call: Call, tensor: Tensor) -> list[Tensor]:
    is_own = tensor.step and call.step and tensor.step.loop == call.step.loop
    return call.reader.pieces.get(tensor, [tensor]) if is_own else [tensor]


def _rows(call: Call, tensor: Tensor, first: int, last: int) -> list[Tensor]:
    """A loop cuts and joins its buffer of outputs at every step; only the last join is needed."""
    pieces, found = _pieces(call, tensor), []
    starts = accumulate((piece.shape[0] for piece in pieces), initial=0)
    for piece, start in zip(pieces, starts, strict=False):
        low, high = max(first - start, 0), min(last - start, piece.shape[0])
        if low < high:
            found.append(operations.part(call.network, piece, 0, low, high - low, call.name))
    return found


def _join(call: Call, parts: list[Tensor]) -> Tensor:
    pieces = [piece for each in parts for piece in _pieces(call, each)]
    joined = operations.concatenate(call.network, pieces, 0, call.name)
    call.reader.pieces[joined] = pieces
    return joined


@translates("DYNAMIC_UPDATE_SLICE")
def _update(call: Call) -> Tensor:
    whole, update, begin = call.input(), call.input(1), call.constant(2).values
    if update.shape[1:] != whole.shape[1:]:
        raise UnsupportedError("it must replace whole rows of the first axis")
    count, total = update.shape[0], whole.shape[0]
    row = min(max(int(begin[0]), 0), total - count)
    return _join(
        call, [*_rows(call, whole, 0, row), update, *_rows(call, whole, row + count, total)]
    )


@translates("CONCATENATION", "PACK")
def _concatenate(call: Call) -> Tensor:
    axis, parts = call.options["axis"] % len(call.shape), call.inputs()
    if call.kind == "PACK":
        shape = (*call.shape[:axis], 1, *call.shape[axis + 1 :])
        parts = [call.network.reshape(each, shape) for each in parts]
    parts = [each for each in parts if math.prod(each.shape)]
    if call.step and axis == 0:
        return _join(call, parts)
    return operations.concatenate(call.network, parts, axis, call.name)


@translates("SPLIT", "SPLIT_V", "UNPACK")
def _split(call: Call) -> list[Tensor]:
    tensor, network, reader = call.input(int(call.kind == "SPLIT")), call.network, call.reader
    if call.kind == "UNPACK":
        axis = call.options["axis"]
    else:
        axis = call.constant(0 if call.kind == "SPLIT" else 2).values.item()
    start, parts = 0, []
    for index in call.results:
        shape = reader.probed[index].shape
        size = 1 if call.kind == "UNPACK" else shape[axis]
        piece = operations.part(network, tensor, axis, start, size, reader.file.name_of(index))
        parts.append(network.reshape(piece, shape))
        start += size
    return parts


@translates("GATHER", "EMBEDDING_LOOKUP")
def _gather(call: Call) -> Tensor:
    table, picks = call.inputs()[:: 1 if call.kind == "GATHER" else -1]
    axis, batch = call.options.get("axis", 0), call.options.get("batch_dims", 0)
    if math.prod(picks.shape[:batch]) > 1 or picks.dtype == REAL:
        raise UnsupportedError("it needs int32 indices that are the same for the whole batch")
    picked = operations.gather(call.network, table, picks, axis % len(table.shape), call.name)
    return call.network.reshape(picked, call.shape)


@translates("GATHER_ND")
def _gather_points(call: Call) -> Tensor:
    return operations.gather_points(call.network, call.input(), call.constant(1).values, call.name)


@translates("UNIDIRECTIONAL_SEQUENCE_LSTM")
def _fused_lstm(call: Call) -> Tensor:
    """Keras 2 writes an LSTM so. TFLite has the gates in the order i, f, c, o."""
    network, options = call.network, call.options
    if not call.has(1) or any(map(call.has, (9, 10, 11, 16, 17, 20, 21, 22, 23))):
        raise UnsupportedError("it has coupled gates, peepholes, a projection or a normalisation")
    order = (0, 1, 2) if options["time_major"] else (1, 0, 2)
    sequence = operations.transpose(network, call.input(), order, f"{call.name}/steps")
    (steps, batch, _), units = sequence.shape, call.shape[-1]
    if steps == 1:
        raise UnsupportedError("with one step, its state must last from call to call")
    inputs, states, bias = (
        np.concatenate([call.constant(first + gate).values for gate in (0, 3, 1, 2)])
        for first in (1, 5, 12)
    )
    squash, fused = recurrent.activation("TANH"), options["fused_activation_function"]
    if fused < len(ACTIVATIONS):
        squash = recurrent.activation("CLIP", list(ACTIVATIONS)[fused])
    activations = [recurrent.activation("LOGISTIC"), squash, squash]
    cell = recurrent.Cell(
        "LSTM", inputs, states, bias, 0 * bias, activations, cell_limit=options["cell_clip"]
    )
    zeros = [floats(np.zeros((batch, units)))] * 2
    joined, _ = recurrent.unroll(network, cell, sequence, zeros, False, call.name)
    call.reader.notes.append(
        f"The LSTM {call.name!r} starts from zero at every call, as Keras's does unless stateful."
    )
    outputs = network.reshape(joined, (steps, batch, units))
    return operations.transpose(network, outputs, order, call.name)
