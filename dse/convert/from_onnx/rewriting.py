"""Writes the ONNX nodes that take another's place."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper


class Replacement:
    """Has the old node's inputs and attributes, and collects the new nodes."""

    def __init__(self, node: onnx.NodeProto) -> None:
        self.node = node
        self.inputs, self.outputs = list(node.input), list(node.output)
        values = {each.name: helper.get_attribute_value(each) for each in node.attribute}
        self.attributes: dict[str, Any] = {
            key: value.decode(errors="replace") if isinstance(value, bytes) else value
            for key, value in values.items()
        }
        self.nodes: list[onnx.NodeProto] = []

    def input(self, index: int) -> str:
        """Empty where it is left out."""
        return self.inputs[index] if index < len(self.inputs) else ""

    def add(self, operator: str, *inputs: Any, to: Sequence[str] = (), **attributes: Any) -> str:
        """Inputs that are not names become constants. Returns the first output."""
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        outputs = list(to) or [f"{self.outputs[0]}/{operator}_{len(self.nodes)}"]
        node = helper.make_node(operator, names, outputs, self.node.name or self.outputs[0])
        node.attribute.extend(helper.make_attribute(*each) for each in attributes.items())
        self.nodes.append(node)
        return outputs[0]

    def finish(self, operator: str, *inputs: Any, **attributes: Any) -> None:
        """Add the node that writes the old one's outputs."""
        self.add(operator, *inputs, to=self.outputs, **attributes)

    def cast(self, name: str, element: int = onnx.TensorProto.FLOAT) -> str:
        result = self.add("Cast", name)
        self.nodes[-1].attribute.append(helper.make_attribute("to", element))
        return result

    def _constant(self, value: Any) -> str:
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        return self.add("Constant", value=numpy_helper.from_array(array))
