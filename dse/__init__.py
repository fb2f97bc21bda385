"""The command line, the search and its results."""
