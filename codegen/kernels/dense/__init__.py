"""Kernels in which every output channel reads every input channel of its group."""
