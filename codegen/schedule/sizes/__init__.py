"""Bounds the flash and the stack of a library, with no compiler at hand."""
