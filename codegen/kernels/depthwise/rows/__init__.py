"""Depthwise layers, one output row at a time, with bytes loaded straight from the input."""
