"""Trades accuracy for flash, by giving some layers int4 weights. It needs no training."""

from dse.compress.compression import Compression, compress
from dse.compress.compressor import Compressor, Score
from dse.compress.recipe import Recipe
from dse.compress.statistics import Loss, Share

__all__ = ["Compression", "Compressor", "Loss", "Recipe", "Score", "Share", "compress"]
