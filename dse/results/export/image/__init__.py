"""A model as one file that runs in place from any address, and the loader that opens it."""

from dse.results.export.image.making import loader_files, with_image

__all__ = ["loader_files", "with_image"]
