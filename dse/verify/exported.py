"""An export's own C as a Build. Nothing of the library is generated again."""

import re
from collections.abc import Mapping
from dataclasses import replace

import codegen
from codegen.checksum import CheckedTensor
from codegen.config import Config
from dse.models.sources import ModelSource
from dse.results.export.config_file import ConfigFile
from dse.results.export.exported import Exported
from dse.verify.build import Build
from dse.verify.edits import code_of, faults_in
from dse_base.target import Target

# The tables of sum_rows.c.j2, which say how each tensor lies in its buffer.
_TABLES = re.compile(
    r"^static const (?:uint32_t fresh_rows_0|struct traced traced)\[\].*?"
    r"\{-1(?:, 0)+\},\s*\};",
    re.DOTALL | re.MULTILINE,
)
_ROW = re.compile(r"\{(-?\d+), \d+, (\d+), (\d+),[^{}]* (\w+)\},")


def read_build(export: Exported, stored: ConfigFile, model: ModelSource) -> Build:
    name, plan = export.name, _plan_like(stored, model.graph)
    library = {
        path.name: path.read_text("utf-8-sig", errors="replace")
        for path in export.sources
        if path.is_file()
    }
    self_test = {file: library.pop(file) for file in [f"{name}_selftest.c"] if file in library}
    expected = codegen.generate(plan, name)
    faults = faults_in(export, library, expected, plan, model)
    traced, checked = _traced_build(plan, name, library | self_test, expected)
    return Build(plan, name, library, traced, checked, self_test, export.folder, faults)


def _plan_like(stored: ConfigFile, graph: codegen.Graph) -> codegen.Plan:
    """No limit applies, since the C is already written and is weighed as it is."""
    config, target = stored.config, stored.target or Target()
    try:
        return codegen.plan(graph, config, target=target)
    except codegen.CodegenError:
        kept = {
            key: getattr(config, key) for key in ("input", "prune", "opt_level", "arena_region")
        }
        return codegen.plan(graph, Config(**kept), target=target)


def _traced_build(
    plan: codegen.Plan, name: str, found: Mapping[str, str], expected: Mapping[str, str]
) -> tuple[dict[str, str], tuple[CheckedTensor, ...]]:
    """Only the generator that wrote a library knows its rings, patches and pruned channels.

    It left them in the self-test's tables, so those replace today's. Without them, today's hold
    only for the same schedule. Otherwise there is no traced build.
    """
    files, schedule = codegen.generate_traced(plan, name), f"{name}.c"
    source, own_schedule = files[f"{name}_traced.c"], found.get(schedule, "")
    ours, theirs = _TABLES.search(source), _TABLES.search(found.get(f"{name}_selftest.c", ""))
    assert ours
    if theirs is None:
        same = _calls(own_schedule) == _calls(expected[schedule])
        return (files, plan.checked) if same else ({}, ())
    our_rows, their_rows = (_ROW.findall(tables[0]) for tables in (ours, theirs))
    same_tensors = [row[:3] for row in our_rows] == [row[:3] for row in their_rows]
    if not same_tensors or _layers(own_schedule) != _layers(expected[schedule]):
        return {}, ()
    checked = tuple(
        _keeping(tensor, theirs[0], table)
        for tensor, table in zip(
            plan.checked, (row[3] for row in their_rows if row[0] != "-1"), strict=True
        )
    )
    return files | {f"{name}_traced.c": source.replace(ours[0], theirs[0])}, checked


def _keeping(checked: CheckedTensor, tables: str, table: str) -> CheckedTensor:
    """Return the tensor with the channels that the export kept, which follow from its weights."""
    stored, size = checked.stored, checked.stored.dtype.size
    listed = re.search(rf"\b{table}\[\] = \{{([^}}]*)", tables)
    every = stored.source_channels or stored.channels
    places = map(int, re.findall(r"\d+", listed[1])[::size]) if listed else ()
    kept = tuple(place // size for place in places if place < every * size) or None
    if kept == stored.kept_channels:
        return checked
    shape = (*stored.shape[:-1], len(kept) if kept else every)
    return replace(
        checked, stored=replace(stored, shape=shape, kept_channels=kept, source_channels=every)
    )


def _layers(schedule: str) -> list[str]:
    return re.findall(r"(?m)^void\s+(\w+_layer_\w+)", schedule)


def _calls(schedule: str) -> list[str]:
    return re.findall(r"(?:LAYER|_HOOK_ROWS)\(\d[^;]*;", code_of(schedule))
