"""Board facts, start-up code and the test firmware."""

from boards.board import FIRMWARE_FOLDER, Board, load, names
from boards.errors import BoardError
from boards.region import Region

__all__ = ["FIRMWARE_FOLDER", "Board", "BoardError", "Region", "load", "names"]
