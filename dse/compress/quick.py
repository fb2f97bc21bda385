"""An oracle backend on LiteRT's optimised kernels. Only the oracle's child process imports this.

They are several times faster than the reference ones, and round otherwise now and then. That does
for weighing one recipe against another, and for no figure that is reported.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from numpy.typing import NDArray

Array = NDArray[Any]


class Session:
    """Takes and gives many samples at once, along a first axis."""

    def __init__(self, model: bytes) -> None:
        self._interpreter = Interpreter(model_content=model, num_threads=1)
        self._interpreter.allocate_tensors()

    def run(self, inputs: Mapping[int, Array]) -> tuple[dict[int, Array], tuple[int, ...]]:
        interpreter = self._interpreter
        outputs: dict[int, list[Array]] = {
            int(tensor["index"]): [] for tensor in interpreter.get_output_details()
        }
        for sample in zip(*inputs.values(), strict=True):
            for index, values in zip(inputs, sample, strict=True):
                interpreter.set_tensor(index, values)
            interpreter.invoke()
            for index, results in outputs.items():
                results.append(interpreter.get_tensor(index))
        return {index: np.stack(results) for index, results in outputs.items()}, tuple(outputs)
