"""Builds small ONNX models with seeded weights."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from dse.tflite.writer import Writer


class Graph:
    """`g.Conv(x, weights, pads=...)` adds a node; arguments that are not names become constants."""

    def __init__(self, opset=18):
        self.opset = opset
        self.random = np.random.default_rng(0)
        self.nodes, self.constants, self.inputs, self.shapes = [], [], [], {}

    def input(self, *shape, name="x", element=TensorProto.FLOAT):
        self.inputs.append(helper.make_tensor_value_info(name, element, shape))
        self.shapes[name] = [1 if isinstance(size, str) else size for size in shape]
        return name

    def weights(self, *shape):
        fan_in = np.prod(shape[1:]) if len(shape) > 1 else 4
        return (self.random.standard_normal(shape) / np.sqrt(fan_in)).astype(np.float32)

    def conv(self, x, filters, depth, *kernel, **attributes):
        weights = self.weights(filters, depth, *(kernel or (1, 1)))
        return self.Conv(x, weights, self.weights(filters), **attributes)

    def dense(self, x, units, depth):
        return self.Gemm(x, self.weights(units, depth), self.weights(units), transB=1)

    def batch_norm(self, x, channels):
        gain, bias, mean, variance = (self.weights(channels) for _ in range(4))
        return self.BatchNormalization(x, gain + 1, bias, mean, variance**2 + 0.5)

    def qdq(self, x, scale, zero_point=0, dtype=np.int8):
        parameters = np.float32(scale), dtype(zero_point)
        return self.DequantizeLinear(self.QuantizeLinear(x, *parameters), *parameters)

    def __getattr__(self, operator):
        def add(*arguments, outputs=1, out=None, **attributes):
            stem = out or f"{operator.lower()}_{len(self.nodes)}"
            names = [stem] if outputs == 1 else [f"{stem}_{n}" for n in range(outputs)]
            inputs = [self._name(argument) for argument in arguments]
            self.nodes.append(helper.make_node(operator, inputs, names, stem, **attributes))
            return names[0] if outputs == 1 else names

        return add

    def _name(self, value):
        if isinstance(value, str):
            return value
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        self.constants.append(numpy_helper.from_array(array, f"constant_{len(self.constants)}"))
        return self.constants[-1].name

    def save(self, path, outputs, **options):
        names = [outputs] if isinstance(outputs, str) else outputs
        declared = [helper.make_tensor_value_info(n, TensorProto.FLOAT, []) for n in names]
        graph = helper.make_graph(self.nodes, "test", self.inputs, declared, self.constants)
        domains = {node.domain: 1 for node in self.nodes} | {"": self.opset}
        opsets = [helper.make_opsetid(*each) for each in domains.items()]
        onnx.save(helper.make_model(graph, opset_imports=opsets), path, **options)
        return path

    def data(self, count=16):
        return {
            name: self.random.uniform(-2, 2, (count, *shape)).astype(np.float32)
            for name, shape in self.shapes.items()
        }


def classifier(path):
    """A picture of 12×12 to five scores, and the graph that made the file."""
    g = Graph()
    x = g.Relu(g.conv(g.input("batch", 3, 12, 12, name="image"), 8, 3, 3, 3), out="features")
    x = g.Flatten(g.GlobalAveragePool(g.Relu(g.conv(x, 16, 8, 3, 3, strides=[2, 2]))))
    g.save(path, g.Identity(g.dense(x, 5, 16), out="scores"))
    return g


def operators(model):
    file = Writer.editing(model)
    return [file.operator_name(operator) for operator in file.graph.operators]


def tensors(model):
    return {tensor.name.decode(): tensor for tensor in Writer.editing(model).graph.tensors}
