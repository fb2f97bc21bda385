"""The plain C convolution, and what all kernels of a convolution do to its filters."""
