"""Renews the table of sizes, and prints its error on builds that it was not fitted to."""

import argparse
import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

import codegen
from codegen.schedule.sizes import measured
from experiments.sizes.fitting import fit, samples_of
from experiments.sizes.linking import CORES, Linked, Linker, compiler_version
from tests.codegen import builds

_ROUNDS, _CHECKS = 6, 100


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cache", type=Path, help="the folder that keeps objects between runs")
    parser.add_argument("--rounds", type=int, default=_ROUNDS, help="more make a better table")
    parser.add_argument("--checks", type=int, default=_CHECKS, help="builds to check it on")
    options = parser.parse_args()
    linker = Linker(options.cache)
    recipes = (recipe for number in range(options.rounds) for recipe in builds.calibrating(number))
    built = list(_built(recipes, linker))
    store(fit([sample for each in built for sample in samples_of(*each)], linker.members))
    _report("fitted", ((replace(plan), linked) for plan, linked in built))  # with the new table
    if options.checks:
        _report("other", _built(map(builds.checking, range(options.checks)), linker))


def store(table: measured.Table) -> None:
    text = json.dumps({"gcc": compiler_version(), "machines": table}, sort_keys=True)
    # A line for each form keeps the file's changes readable.
    text = text.replace(']}}, "', ']}},\n"')
    Path(measured.__file__).with_name(measured.FILE_NAME).write_text(text + "\n")
    measured.table.cache_clear()


def _built(
    recipes: Iterable[tuple[str, int, str, str]], linker: Linker
) -> Iterator[tuple[codegen.Plan, Linked]]:
    for kind, seed, core, level in recipes:
        plan = builds.seeded_plan(kind, seed, core, level)
        yield plan, linker.link(plan, CORES[core])


def _report(which: str, built: Iterable[tuple[codegen.Plan, Linked]]) -> None:
    rows = [(p.flash_bytes, b.flash_bytes, p.stack_bytes - b.stack_bytes) for p, b in built]
    stated, linked, spare_stack = np.array(rows).T
    spare = stated - linked
    close = (spare >= 0) & (spare <= np.maximum(512, 0.03 * linked))
    print(
        f"Of {len(rows)} {which} builds, {close.sum()} are within 3% or 512 bytes of their flash."
    )
    print(f"Spare flash: {spare.min()} to {spare.max()} bytes, median {np.median(spare):.0f}.")
    print(f"Spare stack: {spare_stack.min()} to {spare_stack.max()} bytes.")
    if min(spare.min(), spare_stack.min()) < 0:
        raise SystemExit("A bound does not hold. Fit again with more --rounds.")


if __name__ == "__main__":
    main()
