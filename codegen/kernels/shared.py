"""Code that several layers call. It has a file of its own, and is in flash once."""

from collections.abc import Hashable
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Shared:
    name: str
    """It names the function and the file, after the prefix. Pieces with one name are the same."""
    template: str = field(compare=False)
    shape: Hashable = field(compare=False)
    """What the template is rendered with."""
    flash_bytes: int = field(compare=False)
