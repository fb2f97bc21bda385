"""Kernels of the product of two tensors."""
