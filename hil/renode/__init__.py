"""Renode as a board."""
