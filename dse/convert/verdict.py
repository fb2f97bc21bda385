"""The judgement of a conversion, in words."""

from collections.abc import Sequence

from dse.convert.accuracy import OutputError
from dse.convert.notes import FEW_SAMPLES
from dse.convert.spread import RUINED

_ACCEPT = "To take the model as it is, add --accept-loss (accept_loss in Python and experiments)."
_PARTS_NAMED = 4


def closeness(framework: str, dtype: str, errors: Sequence[OutputError]) -> str:
    worst = max((each for each in errors if each.judged), key=lambda each: each.spread_error)
    accepted = "" if worst.spread_error <= RUINED else " That ruins it."
    which = "the worst output" if sum(each.judged for each in errors) > 1 else "output"
    return (
        f"Converted to {dtype}. Against {framework}, the error of {which} {worst.name} is "
        f"{worst.spread_error:.1%} of its spread.{accepted}"
    )


def wrong_pixels(objection: str) -> str:
    return f"The range of the pixels looks wrong. {objection}\n{_ACCEPT}"


def beyond_tolerance(failed: Sequence[OutputError]) -> str:
    counts = "; ".join(f"{each.outside:,} of {each.count:,} in {each.name}" for each in failed)
    return f"Values lie outside the given tolerance: {counts}. Widen --rtol or --atol. {_ACCEPT}"


def ruin(
    model: str,
    dtype: str,
    failed: Sequence[OutputError],
    calibration_count: int,
    in_int16: float | None,
    on_other_data: bool,
) -> str:
    """`in_int16` is the error that int16 activations were found to leave, if they were tried."""
    lines = [f"{dtype} ruins {model}. An error of {RUINED:.0%} of an output's spread is the limit:"]
    for each in failed:
        more = ", ..." * (len(each.lost_parts) > _PARTS_NAMED)
        parts = f", in {', '.join(each.lost_parts[:_PARTS_NAMED])}{more}" * bool(each.lost_parts)
        lines.append(f"  {each.name} is off by {each.spread_error:.0%} of its spread{parts}")
    if on_other_data:
        lines.append(
            "On the calibration data it is close, so that data does not cover these samples. "
            "Calibrate on data like them, prepared in the same way."
        )
    elif in_int16 is not None and in_int16 <= RUINED:
        lines.append(
            f"Convert it with dse convert --activations int16, which is off by {in_int16:.1%}."
        )
    elif 0 < calibration_count < FEW_SAMPLES:
        lines.append(f"Give about 100 calibration samples, not {calibration_count}.")
    else:
        tried = "int16 is no cure either. " * (in_int16 is not None)
        lines.append(
            f"{tried}Check that the calibration data is typical, and prepared as in training. If "
            "it is, end the model before the layer that loses most (dse convert --outputs), or "
            "train with quantisation and export a QDQ model."
        )
    return "\n".join([*lines, _ACCEPT])
