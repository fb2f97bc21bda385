"""Decides when each row of each layer is computed, and where it lies.

`stage` works out what a run of layers needs when fused, `planner` picks the stages and kernels,
`placement` gives every buffer its offset, and `checker` replays the result byte by byte.
"""
