"""Turning sums into bytes in few instructions, with the proofs that they are exact."""
