"""From linked builds to the table that `codegen` reads."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import compress, product
from typing import NamedTuple, get_args

import numpy as np

import codegen
from codegen.config import OptLevel
from codegen.kernels.state.composite import Composite
from codegen.schedule.sizes.files import File
from codegen.schedule.sizes.forms import IN_FLOAT, SCHEDULE, machine_of, stacked_arguments
from codegen.schedule.sizes.measured import ANY, MARGIN_BASE_BYTES, Form, Machine, Table
from experiments.sizes.linking import CORES, Core, Linked

LEVELS: tuple[str, ...] = get_args(OptLevel)
# GCC calls these or not by the values of constants, whatever the operator is.
_BY_CHANCE = re.compile(r"mem|__aeabi_(lmul|llsl|llsr|lasr)|__gnu_thumb1")
_SCALED_BY_LEVEL = ("file", "length", "peeled", "repeated")
# How firmly a price is drawn to zero, by whether it is one form's and one level's.
_RIDGE = {(False, False): 0.004, (False, True): 0.016, (True, False): 0.016, (True, True): 0.024}
_ENOUGH_SAMPLES = 40
_MARGIN_FACTOR, _STACK_SLACK_BYTES, _STAGE_STACK_BYTES = 1.15, 16, 32


class Sample(NamedTuple):
    """One file of a linked build."""

    file: File
    level: str
    fused: bool
    compiled_bytes: int
    stack_bytes: int
    routines: Sequence[str]


Members = Callable[[str, Core], Mapping[str, int]]
_Term = tuple[str, str, str, str]
"""A machine, a form and a level, each of which may be ANY, and a trait."""
_Prices = Mapping[_Term, float]
_Misses = defaultdict[tuple[str, str, str], list[float]]


def samples_of(plan: codegen.Plan, linked: Linked) -> Iterator[Sample]:
    depths = {name.removeprefix("model_"): depth for name, depth in linked.depths.items()}
    arguments = max((n for choice in plan.path for n in stacked_arguments(choice)), default=0)
    frames, fused = depths | {"": linked.schedule_stack_bytes - 4 * arguments}, set()
    for choice in plan.path:
        for kernel in choice.kernels:
            if choice.stage.mode != "whole":
                fused |= {"", kernel.layer.symbol}
            if isinstance(kernel, Composite):
                frames[kernel.layer.symbol] -= max(depths[c.layer.symbol] for c in kernel.callees)
    for file in plan.files:
        name = f"model_{file.name}.c" if file.name else "model.c"
        sections = linked.sections[name]
        constants = sum(size for section, size in sections.items() if "rodata" in section)
        code = sum(sections.values()) - constants - file.assembly_bytes
        compiled = code + max(constants - file.table_bytes, 0)
        frame, routines = frames.get(file.name, 0), linked.routines[name]
        yield Sample(file, plan.config.opt_level, file.name in fused, compiled, frame, routines)


def fit(samples: Sequence[Sample], members: Members) -> Table:
    by_machine = _grouped(samples, lambda sample: sample.file.machine)
    fitted = _regression(samples)
    return {
        name: _machine(name, by_machine, members, _forms(by_machine[name], *fitted))
        for name in sorted(by_machine)
    }


def _machine(
    name: str, by_machine: Mapping[str, list[Sample]], members: Members, forms: Mapping[str, Form]
) -> Machine:
    cores = [core for core in CORES.values() if machine_of(core.target) == name]
    integers = by_machine[machine_of(cores[0].target, SCHEDULE)]
    linked = [*by_machine[name], *(s for s in integers if not s.file.form.endswith(IN_FLOAT))]
    sizes: dict[str, int] = {}
    routines = {}
    for routine in sorted({routine for sample in linked for routine in sample.routines}):
        pulled = [pair for core in cores for pair in members(routine, core).items()]
        for member, nbytes in pulled:
            sizes[member] = max(sizes.get(member, 0), nbytes)
        routines[routine] = sorted({member for member, _ in pulled})
    return Machine(forms=forms, members=sizes, routines=routines)


def _forms(samples: Sequence[Sample], prices: _Prices, missed: _Misses) -> dict[str, Form]:
    machine = samples[0].file.machine
    by_form = {ANY: list(samples), **_grouped(samples, lambda sample: sample.file.form)}
    return {
        form: Form(
            bytes_each=_prices_of(machine, form, prices),
            margins={level: _margin(own[0].file, form, level, missed) for level in LEVELS},
            routines={} if form == ANY else _routines(own),
            stack_bytes={level: _frames(own, level) for level in LEVELS},
        )
        for form, own in sorted(by_form.items())
    }


def _prices_of(machine: str, form: str, prices: _Prices) -> dict[str, dict[str, float]]:
    """Adds what is peculiar to the machine to what holds on all of them."""
    totals: dict[str, dict[str, float]] = defaultdict(dict)
    for (where, whose, level, trait), price in prices.items():
        if whose == form and where in (ANY, machine):
            totals[level][trait] = round(totals[level].get(trait, 0) + price, 2)
    return totals


def _terms(sample: Sample) -> Iterator[tuple[_Term, float]]:
    form, level = sample.file.form, sample.level
    for trait, count in sample.file.traits.items():
        for machine in (ANY, sample.file.machine):
            if form != SCHEDULE:
                yield (machine, ANY, ANY, trait), count
                yield (machine, ANY, level, trait), count
            if trait in _SCALED_BY_LEVEL or form == SCHEDULE:
                yield (machine, form, level, trait), count
            if trait in _SCALED_BY_LEVEL or form == SCHEDULE or machine == ANY:
                yield (machine, form, ANY, trait), count


def _regression(all_samples: Sequence[Sample]) -> tuple[_Prices, _Misses]:
    """Returns the prices, and by what share each sample passes a fit that leaves it out."""
    unique = {
        (s.file[1:3], s.level, s.compiled_bytes, *s.file.traits.items()): s for s in all_samples
    }
    samples = list(unique.values())
    rows = [dict(_terms(sample)) for sample in samples]
    columns = {term: number for number, term in enumerate(sorted({t for r in rows for t in r}))}
    counts = np.zeros((len(rows), len(columns)))
    for number, row in enumerate(rows):
        counts[number, [columns[term] for term in row]] = list(row.values())
    sizes = np.array([sample.compiled_bytes for sample in samples], float)
    usual = np.sqrt((counts**2).sum(0) / (counts != 0).sum(0))
    freedom = np.array([_RIDGE[f != ANY, level != ANY] ** -0.5 for _, f, level, _ in columns])
    noise = np.sqrt(sizes + MARGIN_BASE_BYTES)
    scaled = counts * (freedom / usual) / noise[:, None]
    # There are fewer samples than prices, so the ridge regression is solved in its dual form.
    inverse = np.linalg.inv(scaled @ scaled.T + np.eye(len(rows)))
    duals = inverse @ (sizes / noise)
    solution = (scaled.T @ duals) * freedom / usual
    left_out = duals / np.diag(inverse) * noise
    shares = left_out / (np.maximum(sizes - left_out, 0) + MARGIN_BASE_BYTES)
    missed: _Misses = defaultdict(list)
    for sample, share in zip(samples, shares.tolist(), strict=True):
        for machine, form in product((ANY, sample.file.machine), (ANY, sample.file.form)):
            missed[machine, form, sample.level].append(share)
        if (kin := _kin(sample.file)) != ANY:
            missed[kin, sample.file.form, sample.level].append(share)
    # A price that moves a usual file by under half a byte is not worth storing.
    worthwhile = (abs(solution * usual) >= 0.5).tolist()
    return dict(compress(zip(columns, solution.tolist(), strict=True), worthwhile)), missed


def _kin(file: File) -> str:
    """Thumb-1 is short of registers, so its misses say little of the other machines."""
    return ANY if file.machine == "thumb" else "not thumb"


def _margin(file: File, form: str, level: str, missed: _Misses) -> float:
    """A form with few samples may not have shown its worst, so it borrows that of others."""
    shares = list(missed[file.machine, form, level])
    if len(shares) < _ENOUGH_SAMPLES:
        shares += missed[_kin(file), form, level]
    if len(shares) < _ENOUGH_SAMPLES:
        shares.append(float(np.quantile(missed[ANY, ANY, level], 0.98)))
    return round(_MARGIN_FACTOR * max(0, *shares), 3)


def _routines(samples: Iterable[Sample]) -> dict[str, list[str]]:
    called: dict[str, set[str]] = {ANY: set()}
    for sample in samples:
        file = sample.file
        called.setdefault(file.work, set())
        for routine in sample.routines:
            if "idiv" not in routine or not {routine, f"{routine}mod"} & {*file.needs}:
                called[ANY if _BY_CHANCE.match(routine) else file.work].add(routine)
    if not any(routines for work, routines in called.items() if work != ANY):
        return {ANY: sorted(called[ANY])}
    return {work: sorted(routines) for work, routines in sorted(called.items())}


def _frames(samples: Sequence[Sample], level: str) -> tuple[int, int]:
    own = [sample for sample in samples if sample.level == level]
    seen = own if len(own) >= _ENOUGH_SAMPLES else samples
    fused = [sample.stack_bytes for sample in seen if sample.fused]
    deepest = max(sample.stack_bytes for sample in seen)
    whole = [sample.stack_bytes for sample in seen if not sample.fused]
    return (
        (max(whole) if len(whole) >= _ENOUGH_SAMPLES else deepest) + _STACK_SLACK_BYTES,
        deepest + (_STACK_SLACK_BYTES if len(fused) >= _ENOUGH_SAMPLES else _STAGE_STACK_BYTES),
    )


def _grouped(samples: Iterable[Sample], key: Callable[[Sample], str]) -> dict[str, list[Sample]]:
    groups = defaultdict(list)
    for sample in samples:
        groups[key(sample)].append(sample)
    return groups
