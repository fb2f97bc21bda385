"""Reads a user's sample inputs: arrays, raw files, images, sound, tables, and folders of them."""

from dse.data.arrays import quantize
from dse.data.dataset import Dataset
from dse.data.files import load
from dse.data.images import ImageOptions

__all__ = ["Dataset", "ImageOptions", "load", "quantize"]
