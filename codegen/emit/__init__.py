"""Writes a Plan as C."""

from codegen.emit.library import generate
from codegen.emit.selftest import generate_selftest
from codegen.emit.traced import generate_traced

__all__ = ["generate", "generate_selftest", "generate_traced"]
