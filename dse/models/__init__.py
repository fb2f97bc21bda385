"""Where a model comes from: a file, the zoo, or a seed."""
