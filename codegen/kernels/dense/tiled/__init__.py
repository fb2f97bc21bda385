"""SIMD kernels of pointwise, dense, grouped and fully connected layers."""
