"""Proves that a build computes what the source model does."""

from dse.verify.check import Check, Difference

__all__ = ["Check", "Difference"]
