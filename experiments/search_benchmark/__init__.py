"""How well and how fast the search works: `python -m experiments.search_benchmark --help`."""
