"""What dse refuses. Every message names the cause and the cure."""


class InputError(Exception):
    """Bad input: the message is ready to show to the user."""


class NoResultError(Exception):
    """The input is sound and the answer is no: nothing fits, or nothing ran exactly."""
