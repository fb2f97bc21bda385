"""LiteRT's interpreter, with its reference kernels."""

from typing import Any

from ai_edge_litert.interpreter import Interpreter, OpResolverType


def interpreter_of(model: bytes, *, allocated: bool = True) -> Any:
    interpreter = Interpreter(
        model_content=model,
        experimental_op_resolver_type=OpResolverType.BUILTIN_REF,
        experimental_preserve_all_tensors=True,
    )
    if allocated:
        interpreter.allocate_tensors()
    return interpreter
