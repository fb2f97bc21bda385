"""The files of an exported library."""

from collections.abc import Sequence
from itertools import accumulate

from codegen.cost.regions import FLASH
from codegen.emit.callees import callee_files
from codegen.emit.rendering import render
from codegen.emit.sharing import with_routines_shared
from codegen.emit.site import sites_of
from codegen.schedule.calls import FEED
from codegen.schedule.checker import check
from codegen.schedule.plan import Plan
from codegen.schedule.sizes.files import shared_code
from codegen.schedule.stage import Stage
from dse_base.instruction_sets import InstructionSet


def generate(plan: Plan, name: str = "model", notes: Sequence[str] = ()) -> dict[str, str]:
    """The C files by name. `name` replaces the prefix, and `notes` go at the head of the header."""
    check(plan)
    sites = sites_of(plan)
    shared = {"plan": plan, "interface": plan.interface}
    regions = sorted({layer.weights_region for layer in plan.layers} - {FLASH})
    files = {
        f"{name}.h": render("api.h.j2", name, notes=notes, **shared),
        f"{name}.c": render("schedule.c.j2", name, sites=sites, call_table=_call_table, **shared),
        f"{name}_kernels.h": render("kernels.h.j2", name, sets=InstructionSet, regions=regions),
    }
    for piece in shared_code(plan.path):
        values = {"name": piece.name, "shape": piece.shape}
        files[f"{name}_shared_{piece.name}.c"] = render(piece.template, name, **values)
    for site in sites:
        files[f"{name}_{site.layer.symbol}.c"] = site.source(name)
        files.update(callee_files(site.kernel, name))
    return with_routines_shared(files, name)


def _call_table(stage: Stage) -> tuple[list[str], list[int]]:
    """A stage's calls as initialisers, and where each band's begin."""
    bands = stage.call_tables
    names = {FEED: "FEED"} | {p: str(p - stage.first) for p in stage.positions}
    entries = [f"{{{names[p]}, {first}, {end}}}" for calls in bands for p, first, end in calls]
    return entries, list(accumulate(map(len, bands), initial=0))
