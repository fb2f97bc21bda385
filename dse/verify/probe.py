"""How many values of a tensor are wrong, and how far. A checksum tells only that some are."""

import struct
from collections.abc import Callable
from dataclasses import dataclass, replace

import jinja2
import numpy as np

import hil
from codegen.emit.rendering import numbers
from codegen.graph import Array
from dse.verify.build import Build
from dse.verify.check import Difference
from dse_base.templates import package_templates


@dataclass(frozen=True)
class Damage:
    """The wrong values in one tensor."""

    compared: int
    wrong: int
    farthest: int
    """The largest error, in steps of the tensor's scale."""
    position: tuple[int, ...]
    """The position of the first wrong value, which is `got` in place of `expected`."""
    got: int
    expected: int

    def __str__(self) -> str:
        return (
            f"{self.wrong:,} of its {self.compared:,} values differ, by at most {self.farthest:,}. "
            f"The first is at {list(self.position)}: {self.got} in place of {self.expected}."
        )


def _as_integers(values: Array) -> Array:
    """A float goes by its bits, so that its neighbours lie a step away."""
    return values.view({"f": "int32", "b": "uint8"}.get(values.dtype.kind, values.dtype))


def damage_in_output(got: bytes, expected: Array) -> Damage:
    expected = _as_integers(expected)
    values = np.frombuffer(got, expected.dtype).astype(np.int64)
    distances = np.abs(values - expected.ravel())
    first = int(np.argmax(distances > 0))
    wrong, farthest = int(np.count_nonzero(distances)), int(distances.max())
    return _damage(expected, expected.size, wrong, farthest, first, int(values[first]))


def damage_in_layer(
    run: Callable[[hil.Job], hil.Measurement],
    job: hil.Job,
    build: Build,
    difference: Difference,
    expected: Array,
) -> Damage | str:
    """Run the failing job's own C again, beside the oracle's tensor; or say why that failed."""
    slot = [checked.tensor for checked in build.checked].index(difference.tensor)
    expected, name = _as_integers(build.checked[slot].held(expected)), build.name
    values = {"plan": build.plan, "name": name, "NAME": name.upper(), "slot": slot}
    values |= {"expected": expected, "ctype": f"{expected.dtype}_t"}
    sources = dict(job.files)
    # Under this name the traced build is not compiled by itself.
    sources[f"{name}_traced.inc"] = sources.pop(f"{name}_traced.c")
    sources |= {f"{name}_{file}": _template(file).render(values) for file in ("probe.c", "probe.h")}
    probe = replace(
        job,
        files=sources,
        name=f"{name}_probe",
        stimuli=(job.stimuli[difference.stimulus],),
        keep_outputs=True,
    )
    measurement = run(probe)
    if measurement.error:
        return f"Its values could not be read: {measurement.error}"
    damage = _damage(expected, *struct.unpack("<5i", measurement.results[0].outputs[0]))
    return damage if damage.wrong else "A second run did not repeat it: suspect the board."


def _damage(
    expected: Array, compared: int, wrong: int, farthest: int, first: int, got: int
) -> Damage:
    position = tuple(int(index) for index in np.unravel_index(first, expected.shape))
    return Damage(compared, wrong, farthest, position, got, int(expected[position]))


def _template(name: str) -> jinja2.Template:
    return package_templates("dse.verify", ".", numbers=numbers).get_template(f"{name}.j2")
