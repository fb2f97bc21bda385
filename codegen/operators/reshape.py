"""RESHAPE, which moves no byte."""

from codegen.operators.node import Node, UnsupportedError, imports


@imports("RESHAPE")
def _import_reshape(node: Node) -> None:
    source, output = node.input(0), node.output
    if (source.size, source.dtype) != (output.size, output.dtype):
        raise UnsupportedError("its input and output differ in size or type")
    node.alias(source)
