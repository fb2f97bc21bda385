"""Ready experiment files and the benchmarks."""
