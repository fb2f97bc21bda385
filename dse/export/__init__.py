"""The exported library: the generated C and the files that go with it."""

from dse.export.folder import write_export
from dse.export.layout import Layout
from dse.export.library import Figures, Library

__all__ = ["Figures", "Layout", "Library", "write_export"]
