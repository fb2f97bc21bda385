"""What dse refuses. Every message names the cause and the cure."""

import os
from collections.abc import Iterator
from contextlib import contextmanager


class InputError(Exception):
    """Bad input: the message is ready to show to the user."""


class NoResultError(Exception):
    """The input is sound and the answer is no: nothing fits, or nothing ran exactly."""


class ModelledLatencyWarning(UserWarning):
    """A latency limit was applied to modelled cycles, which are optimistic."""


# The other packages' refusals, by name, so that none of those packages has to be imported.
_REFUSALS: dict[str, type[InputError | NoResultError]] = {
    "NoFitError": NoResultError,
    "BoardError": InputError,
    "CodegenError": InputError,
    "HilError": InputError,
    "YamlError": InputError,
}


@contextmanager
def as_dse_errors() -> Iterator[None]:
    """Around each entry point, so that a caller has two kinds of refusal to catch."""
    try:
        yield
    except Exception as error:
        for kind in type(error).__mro__:
            if refusal := _REFUSALS.get(kind.__name__):
                raise refusal(str(error)) from error
        raise


def describe_os_error(error: OSError) -> str:
    where = f"{os.fsdecode(error.filename)}: " if error.filename else ""
    cure = "Check the path, its permissions and the free disk space."
    return f"{where}{error.strerror or error}. {cure}"
