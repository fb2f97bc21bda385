"""How an application calls a library. Every template that shows or makes a call renders this."""

from dataclasses import dataclass

_READ_ROW = "int (*read_row)(void *context, int row, void *destination)"


@dataclass(frozen=True)
class Interface:
    """Names of functions are without their prefix."""

    row_bytes: int = 0
    """It is set if the library asks a callback for the input's rows."""
    state_bytes: int = 0
    """It is set if it runs step by step."""
    test_steps: int = 1
    """How many steps from a reset make one test input."""
    detects: bool = False

    @property
    def entry(self) -> str:
        return "run_rows" if self.row_bytes else "step" if self.state_bytes else "run"

    @property
    def result(self) -> str:
        return "int" if self.row_bytes else "void"

    @property
    def buffers(self) -> str:
        """The parameters for the memory that the caller owns."""
        return "void *arena" + ", void *state" * bool(self.state_bytes)

    @property
    def buffer_arguments(self) -> str:
        return self.buffers.replace("void *", "")

    @property
    def parameters(self) -> str:
        return self.buffers + f", {_READ_ROW}, void *context" * bool(self.row_bytes)

    @property
    def arguments(self) -> str:
        """The names of the `parameters`."""
        return self.buffer_arguments + ", read_row, context" * bool(self.row_bytes)

    @property
    def functions(self) -> dict[str, tuple[str, str]]:
        """All that the schedule's file defines, with what comes before and after the name."""
        locator = "void *", "void *arena, int index"
        return {
            **({} if self.row_bytes else {"input": locator}),
            **({"reset": ("void ", "void *state")} if self.state_bytes else {}),
            self.entry: (f"{self.result} ", self.parameters),
            "output": locator,
            **({"detected": ("int ", "const void *state")} if self.detects else {}),
        }
