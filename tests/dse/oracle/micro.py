"""An oracle backend that runs the tflite-micro runtime on the unchanged file."""

from functools import partial

import numpy as np
from ai_edge_litert.schema_py_generated import TensorType
from tflite_micro.python.tflite_micro import runtime

from dse.oracle.ports import boundary
from dse.tflite.writer import Writer


class Session:
    def __init__(self, model):
        self.graph = (file := Writer.editing(model)).graph
        self.inputs, self.outputs = boundary(file)
        self.start = partial(
            runtime.Interpreter.from_bytes,
            model,
            arena_size=64 << 20,
            intrepreter_config=runtime.InterpreterConfig.kPreserveAllTensors,
        )
        self.interpreter, self.has_run = self.start(), False
        self.variables = [index for index, t in enumerate(self.graph.tensors) if t.isVariable]
        self.keeps_state = bool(self.variables) or len(file.model.subgraphs) > 1

    def run(self, inputs, kept=None):
        """The runtime holds the state itself, so `kept` says only that there was a step before."""
        if self.keeps_state and self.has_run and not kept:
            self.interpreter = self.start()
        self.has_run = True
        for slot, (inner, values) in enumerate(zip(self.inputs, inputs, strict=True)):
            tensor = self.graph.tensors[inner]
            if inner != self.graph.inputs[slot]:
                steps = values.astype(np.float32) - np.float32(tensor.quantization.zeroPoint[0])
                values = steps * tensor.quantization.scale[0]
            self.interpreter.set_input(values.reshape(tensor.shape), slot)
        self.interpreter.invoke()
        written = [int(index) for operator in self.graph.operators for index in operator.outputs]
        written = [i for i in written if self.graph.tensors[i].type != TensorType.RESOURCE]
        written += self.variables
        tensors = {i: np.array(self.interpreter.GetTensor(i, 0)["tensor_data"]) for i in written}
        return tensors, tuple(self.outputs), {"stepped": True} if self.keeps_state else {}
