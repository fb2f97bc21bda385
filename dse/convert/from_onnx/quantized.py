"""ONNX Runtime's quantised and fused operators, as standard ones in the QDQ form."""

from collections import defaultdict

import onnx

from dse.convert.from_onnx.rewriting import Replacement

_UNDO_DYNAMIC = {"MatMulInteger", "ConvInteger", "DequantizeLinear"}
_UNARY = ("Sigmoid", "LeakyRelu", "Softmax", "AveragePool", "GlobalAveragePool", "ReduceMean")


class QuantizedOperators:
    """Rewrites the nodes of one graph."""

    def __init__(self, graph: onnx.GraphProto) -> None:
        readers: dict[str, set[str]] = defaultdict(set)
        for node in graph.node:
            for name in node.input:
                readers[name].add(node.op_type)
        for output in graph.output:
            readers[output.name].add("")
        # Real values can stand in for codes only where the scale turns them back into those.
        self._dynamic = {
            codes
            for node in graph.node
            if node.op_type == "DynamicQuantizeLinear"
            for codes, scale, zero_point in [node.output]
            if readers[scale] and readers[codes] | readers[zero_point] <= _UNDO_DYNAMIC
        }

    def rewrite(self, node: onnx.NodeProto) -> list[onnx.NodeProto]:
        new, operator = Replacement(node), node.op_type
        if node.domain not in ("", "ai.onnx", "com.microsoft") or new.attributes.get(
            "channels_last"
        ):
            return [node]
        new.attributes.pop("channels_last", None)
        if operator == "DequantizeLinear" and new.inputs[0] in self._dynamic:
            new.finish("Mul", *new.inputs[:2])
        elif operator in ("QuantizeLinear", "DequantizeLinear"):
            if node.domain == "com.microsoft":
                new.finish(operator, *new.inputs, **new.attributes)
        elif operator.startswith("QLinear") or operator == "QGemm":
            self._static(new, operator.removeprefix("QLinear").removeprefix("Q"))
        elif operator == "DynamicQuantizeLSTM":
            _lstm_in_float(new)
        else:
            self._dynamic_range(new, operator)
        return new.nodes or [node]

    def _static(self, new: Replacement, operator: str) -> None:
        inputs, attributes = new.inputs + [""] * 9, new.attributes

        def real(first: int, axis: int = 0) -> str:
            return new.add("DequantizeLinear", *inputs[first : first + 3], axis=axis)

        def bias(index: int) -> list[str]:
            scale = new.add("Mul", inputs[1], inputs[4])
            return [new.add("Mul", new.cast(inputs[index]), scale)] if inputs[index] else []

        grid = inputs[6:8]
        if operator == "Conv":
            operands = [real(0), real(3), *bias(8)]
        elif operator == "Gemm":
            operands, grid = (
                [real(0), real(3, 1 - attributes.get("transB", 0)), *bias(6)],
                inputs[7:9],
            )
            attributes["beta"] = attributes.get("alpha", 1.0)
        elif operator in ("MatMul", "Add", "Mul"):
            operands = [real(0), real(3, -1)]
        elif operator == "Concat":
            operands, grid = [real(first) for first in range(2, len(new.inputs), 3)], inputs[:2]
        elif operator == "Where":
            operands, grid = [inputs[0], real(1), real(4)], inputs[7:9]
        elif operator in _UNARY:
            operands, grid = [real(0)], inputs[3:5]
        else:
            return
        if attributes.pop("opset", 13) < 13:
            flat = new.add("Flatten", *operands, axis=attributes.get("axis", -1))
            result = new.add(
                "Reshape", new.add(operator, flat, axis=1), new.add("Shape", *operands)
            )
        else:
            result = new.add(operator, *operands, **attributes)
        if grid[0]:
            new.finish("QuantizeLinear", result, *grid)
        else:
            new.finish("Identity", result)

    def _dynamic_range(self, new: Replacement, operator: str) -> None:
        """A scale found at run time is left out, so that calibration finds a fixed one."""
        if operator == "DynamicQuantizeLinear" and new.outputs[0] in self._dynamic:
            for value, output in zip((new.inputs[0], 1.0, 0.0), new.outputs, strict=True):
                new.add("Identity", value, to=[output])
        elif operator in ("MatMulInteger", "ConvInteger") and new.inputs[0] in self._dynamic:
            weights = new.cast(new.inputs[1])
            if new.input(3):
                weights = new.add("Sub", weights, new.cast(new.inputs[3]))
            new.finish(operator.removesuffix("Integer"), new.inputs[0], weights, **new.attributes)


def _lstm_in_float(new: Replacement) -> None:
    """Its weights are transposed, with a scale for each direction or for each gate's unit."""

    def weights(codes: int, scale: int) -> str:
        turned = new.cast(new.add("Transpose", new.inputs[codes], perm=[0, 2, 1]))
        step, zero = (
            new.add("Reshape", each, [0, -1, 1])
            for each in (new.inputs[scale], new.cast(new.inputs[scale + 1]))
        )
        return new.add("Mul", new.add("Sub", turned, zero), step)

    inputs = new.inputs[0], weights(1, 8), weights(2, 10), *new.inputs[3:8]
    new.finish("LSTM", *inputs, **new.attributes)
