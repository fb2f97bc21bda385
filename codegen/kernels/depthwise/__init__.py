"""Kernels in which each output channel reads one input channel."""
