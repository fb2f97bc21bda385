"""A compiled library in words and tables, for `dse compile`."""

from collections.abc import Iterator, Sequence

import codegen
from codegen.graph import operator_label
from dse.compiling.compiler import Compiled
from dse.compiling.growth import LABELS, Change, changes_of
from dse.compiling.planning import Planned
from dse.compiling.room import MEMORIES
from dse.compiling.tradeoffs import limit_costs, with_dead_filters
from dse.results.export import Library
from dse.stepping import cpu_share, describe_steps
from dse.tables import patches_text, shape_text, table
from dse_base.text import printable


def describe_compiled(compiled: Compiled) -> str:
    library, planned, out = compiled.library, compiled.planned, compiled.folder
    paragraphs = (
        _layers(library),
        _totals(library, planned),
        "\n".join(map(printable, describe_steps(planned.plan))),
        "\n".join(_tradeoffs(planned)),
        _changes(changes_of(planned)),
        f"Wrote {out}. Start with {out / f'{library.name}.h'}.",
    )
    return "\n\n".join(filter(None, paragraphs))


def _layers(library: Library) -> str:
    layers = library.layout.layers
    peak = max((layer.live_bytes for layer in layers), default=0)
    weights = ["weights"] * bool(library.layout.moved_bytes)
    heads = ["op", "operator", "output", "kernel", "schedule", *weights]
    return table(
        (*heads, "predicted cycles", "live bytes", ""),
        (
            (
                operator_label(layer.index),
                layer.operator,
                shape_text(layer.shape),
                layer.variant,
                *[layer.mode, layer.weights_region][: 1 + len(weights)],
                None if library.figures.untimed else round(layer.cycles),
                layer.live_bytes,
                "peak" if layer.live_bytes == peak else "",
            )
            for layer in layers
        ),
    )


def _totals(library: Library, planned: Planned) -> str:
    layout, config, figures, chip = library.layout, library.config, library.figures, planned.chip
    by_rows, period = planned.plan.interface.row_bytes, config.input.period
    state = f"state {layout.state_bytes:,}, " * bool(layout.state_bytes)
    streams = len(config.streams) if isinstance(config.streams, tuple) else 0
    flash, moved = planned.plan.flash, layout.moved_bytes
    in_sram = f"weights {moved['sram']:,}, " if "sram" in moved else ""
    external = [
        f"{f'at most {moved[each.name]:,} bytes of weights' if each.name in moved else 'the arena'}"
        f"; {each}"
        for each in library.external
    ]
    doubted = "the model of external memory" if external else "this chip's model"
    lines = {
        "Peak SRAM": f"{layout.sram_bytes:,} bytes: arena {layout.arena_bytes:,}, {state}{in_sram}"
        f"stack at most {layout.stack_bytes:,}, "
        f"{'input delivered by rows' if by_rows else 'input included'}",
        "Flash": f"at most {layout.flash_bytes:,} bytes: weights {flash.weights:,}, "
        f"other constants {flash.other_constants:,}, code {flash.code:,}",
        "External": ("\n" + 11 * " ").join(external),
        "Image": library.image and f"{library.name}.bin, {len(library.image):,} bytes",
        "Cycles": f"unknown: {chip.untimed}"
        if chip.untimed
        else f"{figures.cycles:,}{' a step,' * bool(state)} predicted"
        f"{', rough' if chip.rough else ''}: "
        f"{figures.latency_ms:,.2f} ms at {chip.clock_hz / 1e6:g} MHz",
        "Load": period and cpu_share(figures.latency_ms or 0, period),
        "Energy": figures.draw and figures.draw.describe(figures.cycles or 0),
        "Power": figures.life,
        "Board": chip.name or f"none named, so timed as {chip}. Name yours with --board",
        "Assumes": chip.assumes,
        "Rough": chip.rough and f"no measurement on silicon bears out {doubted}",
        "Schedule": f"patches: {patches_text(config.n_patches, config.split_index)}; "
        f"streams: {streams or 'none'}",
        "Limits": str(library.limits),
    }
    return "\n".join(f"{label:<11}{text}" for label, text in lines.items() if text)


def _tradeoffs(planned: Planned) -> Iterator[str]:
    def figures(plan: codegen.Plan) -> str:
        _, latency_ms = planned.chip.time_of(plan.cycles)
        time = f"{latency_ms:,.2f} ms, " if latency_ms else ""
        return f"{time}{plan.sram_bytes:,} bytes of SRAM and {plan.flash_bytes:,} of flash"

    for cost in limit_costs(planned):
        names = " and ".join(MEMORIES[key] for key in cost.limits)
        costs, it = ("limit costs", "it") if len(cost.limits) == 1 else ("limits cost", "them")
        yield (
            f"The {names} {costs} {cost.slowdown:.0%} in time. "
            f"Without {it}: {figures(cost.without)}."
        )
    if whole := with_dead_filters(planned):
        yield (
            "These figures rest on dead filters, which retraining may bring back. With all of "
            f"them, the same choices take {figures(whole)}. -u prune=false plans for that."
        )


def _changes(changes: Sequence[Change]) -> str:
    rows = [
        (LABELS[c.figure], c.before, c.now, f"{c.growth:+.1%}" if c.growth else "0")
        for c in changes
    ]
    return table(("", "in the config", "now", "change"), rows) if rows else ""
