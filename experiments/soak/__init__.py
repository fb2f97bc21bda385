"""A long search on stand-in boards while things break: `python -m experiments.soak`."""
