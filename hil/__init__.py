"""Builds a generated library and runs it on a board."""
