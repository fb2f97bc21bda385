"""Where a library's files lie in its folder."""

from dataclasses import astuple, dataclass
from typing import Self


@dataclass(frozen=True)
class Paths:
    """The files whose usual names do not start with the library's. Its C lies beside them."""

    checksums: str = "checksums.sha256"
    config: str = "config.yaml"
    readme: str = "README.md"
    picture: str = "lifecycle.png"
    example: str = "example/example.c"
    cmake: str = "CMakeLists.txt"
    zephyr: str = "zephyr/CMakeLists.txt"
    zephyr_module: str | None = "zephyr/module.yml"

    @classmethod
    def beside_another(cls, name: str) -> Self:
        """The paths of a library in a folder where another has the usual names."""
        return cls(
            f"{name}.checksums.sha256",
            f"{name}.config.yaml",
            f"{name}.README.md",
            f"{name}.lifecycle.png",
            f"example/{name}.example.c",
            f"{name}.cmake",
            f"zephyr/{name}.cmake",
            None,
        )

    @property
    def usual(self) -> bool:
        return self == USUAL

    @property
    def all(self) -> set[str]:
        return set(filter(None, astuple(self)))


USUAL = Paths()
