"""Writes a Plan as C."""

from codegen.emit.library import generate
from codegen.emit.traced import generate_traced

__all__ = ["generate", "generate_traced"]
