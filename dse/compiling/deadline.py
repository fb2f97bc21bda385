"""Whether a predicted build is in time, for `--max-latency` and `input.period` alike."""

from codegen import Plan
from dse.compiling.chip import Chip
from dse.errors import InputError, NoResultError
from dse.limits import Limits


def check_deadline(fastest: Plan, chip: Chip, limits: Limits) -> None:
    """Refuse if even the fastest build is late. The message names the deadline that it misses."""
    period = fastest.config.input.period
    deadline = limits.within_period(period).latency
    if not deadline:
        return
    if chip.untimed:
        raise InputError(
            f"No deadline can be checked: {chip.untimed}. Leave out --max-latency and "
            "input.period, or measure on a real board with `dse run` and a farm."
        )
    latency_ms = chip.latency_ms(fastest.cycles)
    if latency_ms <= deadline * 1000:
        return
    memories = limits.model_copy(update={"latency": None})
    takes = (
        f"The fastest build{f' within {memories}' if memories else ''} takes "
        f"{latency_ms:,.2f} ms, predicted{', rough' if chip.rough else ''}"
    )
    if period and latency_ms > period * 1000:
        cure = "Name" if fastest.graph.hearing else "Lengthen input.period, or name"
        raise NoResultError(
            f"Nothing keeps up with one input every {period * 1000:g} ms on {chip}. {takes}, which "
            f"is {latency_ms / (period * 1000):.0%} of the CPU. {cure} a "
            "faster chip with --board: `dse fit` with the same -u lists those that keep up."
        )
    raise NoResultError(
        f"Nothing runs in {deadline * 1000:g} ms on {chip}. {takes}. "
        "Allow more with --max-latency, or name a faster chip with --board."
    )
