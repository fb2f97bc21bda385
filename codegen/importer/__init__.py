"""Reads a .tflite file into a Graph, or refuses it with every reason."""

from codegen.importer.lowering import OperatorInfo, describe, load

__all__ = ["OperatorInfo", "describe", "load"]
