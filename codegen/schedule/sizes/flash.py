"""The most flash that a Plan takes once it is linked, and for what."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from math import ceil, hypot, log
from typing import NamedTuple

from codegen.cost.regions import is_outside
from codegen.schedule.sizes.files import File
from codegen.schedule.sizes.forms import IN_FLOAT, SCHEDULE
from codegen.schedule.sizes.measured import ANY, MARGIN_BASE_BYTES, Machine, Table

CALLER_BYTES = 96
"""These are kept for the application's calls of the library, and the linker's padding between its
sections.
"""
_LEAST_MARGIN_BYTES = 200
# Files of one form are alike if their sizes fall in one step of this ratio.
_ALIKE_RATIO = 1.15
# Where both are linked, the second member overrides all of the first.
_OVERRIDDEN = {"_arm_mulsf3": "_arm_muldivsf3", "_arm_muldf3": "_arm_muldivdf3"}


class Flash(NamedTuple):
    """Constants and assembly are counted in bytes, and what GCC makes of the C is bounded."""

    weights: int
    """They count at a byte each, or a nibble, after pruning."""
    other_constants: int
    """Biases, scales, tables, and what a faster layout adds to the weights."""
    code: int
    """It includes the routines that it takes from libgcc and libc."""


def flash_of(files: Sequence[File], weights: int, machine: str, level: str, table: Table) -> Flash:
    constants = sum(file.table_bytes - file.moved_bytes * is_outside(file.region) for file in files)
    code = CALLER_BYTES + sum(file.assembly_bytes for file in files)
    code += compiled_bytes(files, level, table)
    routines = {name for file in files for name in routines_of(file, table)}
    code += library_bytes(routines, table[machine])
    return Flash(min(weights, constants), max(constants - weights, 0), code)


def compiled_bytes(files: Iterable[File], level: str, table: Table) -> int:
    """Files that are alike may all be at their worst together, but others are not."""
    expected, margins = 0.0, defaultdict[tuple[str, int], float](float)
    for file in files:
        forms = table[file.machine]["forms"]
        own = forms.get(file.form)
        scopes = [own["bytes_each"]] if own else []
        scopes += [forms[ANY]["bytes_each"]] * (file.form != SCHEDULE)
        nbytes = expected_bytes(file.traits, level, scopes)
        expected += nbytes
        share = (own or forms[ANY])["margins"][level]
        alike = file.form, int(log(nbytes + MARGIN_BASE_BYTES, _ALIKE_RATIO))
        margins[alike] += share * (nbytes + MARGIN_BASE_BYTES)
    return ceil(expected + hypot(_LEAST_MARGIN_BYTES, *margins.values()))


def expected_bytes(
    traits: Mapping[str, float], level: str, scopes: Iterable[Mapping[str, Mapping[str, float]]]
) -> float:
    prices = [scope[key] for scope in scopes for key in (ANY, level) if key in scope]
    total = sum(count * each.get(trait, 0) for each in prices for trait, count in traits.items())
    return max(total, 0)


def routines_of(file: File, table: Table) -> set[str]:
    """Work that was never measured may call whatever the work most like it did."""
    machine = table[file.machine]
    if file.form not in machine["forms"]:
        floats = file.form.endswith(IN_FLOAT)
        others = (own for name, own in machine["forms"].items() if floats or IN_FLOAT not in name)
        called = (names for own in others for names in own["routines"].values())
        return set(file.needs).union(*called)
    by_work = machine["forms"][file.form]["routines"]
    operator = file.work.partition(" ")[0]
    alike = [work for work in by_work if work.partition(" ")[0] == operator]
    works = [file.work] if file.work in by_work else alike or list(by_work)
    return {*file.needs, *(name for work in (ANY, *works) for name in by_work[work])}


def library_bytes(routines: Iterable[str], machine: Machine) -> int:
    """A routine that the machine's table lacks is an instruction there."""
    members = {member for name in routines for member in machine["routines"].get(name, ())}
    return sum(machine["members"][m] for m in members if _OVERRIDDEN.get(m) not in members)
