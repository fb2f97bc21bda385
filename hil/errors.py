"""What goes wrong between a build and its measurement."""

from dse_base.errors import DseError, InputError


class HilError(InputError):
    """Bad input or a missing tool: the message is ready to show to the user."""


class FarmExhausted(HilError):
    """The farm can take no more work for now. Finished trials are safe, and a run can resume."""


class BuildFault(DseError):
    """The code under test does not compile, does not fit, crashes or hangs."""

    def __init__(self, message: str, log: str = "") -> None:
        super().__init__(message)
        self.log = log


class BoardFault(DseError):
    """A board did not do as asked. The board or the code on it may be to blame."""


class FlashFault(BoardFault):
    """The image did not reach the board, or another one answers."""


class ProbeUnreachable(FlashFault):
    """The flasher could not open the probe, so the chip was not touched."""


class BoardBusy(BoardFault):
    """Another run has the board."""


class WorkerLost(HilError):
    """A call to a Worker ended with its process."""
