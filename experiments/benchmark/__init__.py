"""Our generated code beside the recorded figures of other engines: docs/benchmarks.md."""
