"""What the page shows of one build: its choices, its layers and its buffers."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from codegen.config import Config
from codegen.graph import FRONT_END_OPERATORS, operator_label, operator_phrase
from dse.results.export import Layout
from dse.results.runs.folder import RunFolder
from dse.results.runs.leaderboard import EXACT, Row
from dse.results.runs.records import Contents
from dse.search_spaces.choices import format_ranges
from dse.tables import shape_text

_MOST_DETAILS = 300  # the front and the baseline, then the latest trials

Build = dict[str, Any]


def trial_details(
    folder: RunFolder, contents: Contents, rows: Sequence[Row]
) -> dict[int, Build | None]:
    """Return the builds by trial, with None for a trial whose file is lost."""
    exact = [row for row in reversed(rows) if row["state"] in EXACT]
    needed = [row for row in exact if row["pareto"] or row["origin"] == "baseline"]
    others = [row for row in exact if not row["pareto"] and row["origin"] != "baseline"]
    details: dict[int, Build | None] = {}
    for row in [*needed, *others][: max(_MOST_DETAILS, len(needed))]:
        detail = folder.surviving_detail(row["trial"])
        if detail is None:
            details[row["trial"]] = None
            continue
        layout, recipe = detail.layout, contents.of(row["candidate"]).recipe(row["recipe"])
        cycle_ms = row["latency_ms"] / (sum(detail.layer_cycles) or 1)
        details[row["trial"]] = describe_build(
            detail.config, layout, recipe.int4 if recipe else ()
        ) | {
            "ms": [round(cycles * cycle_ms, 6) for cycles in detail.layer_cycles],
            "live": [layer.live_bytes for layer in layout.layers],
            "state_bytes": layout.state_bytes,
            "buffers": [
                (b.kind, b.offset, b.size, b.first, b.last, b.name) for b in layout.buffers
            ],
        }
    return details


def describe_build(config: Config, layout: Layout, int4: Sequence[int] = ()) -> Build:
    # A layer's own mode is "rows" also where it runs whole and only reads a ring of the state.
    modes = {p: stage.mode for stage in layout.stages for p in range(stage.first, stage.last + 1)}
    return {
        "knobs": describe_knobs(config, int4),
        "layers": [
            (
                operator_label(layer.index),
                operator_phrase(layer.index),
                layer.operator,
                shape_text(layer.shape),
                layer.variant,
                modes[position],
            )
            for position, layer in enumerate(layout.layers)
        ],
    }


def describe_knobs(config: Config, int4: Sequence[int] = ()) -> dict[str, str]:
    """Put every choice but the kernels into words, which differ wherever the choices do."""
    count, split = config.n_patches or 1, config.split_index
    leading = "layer" if split == 1 else f"{split} layers"
    runs = config.streams if isinstance(config.streams, tuple) else ()
    spans = ("–".join(map(operator_label, dict.fromkeys(run))) for run in runs)
    return {
        "int4 weights": _operators(int4),
        "patches": f"{count}×{count}, in the first {leading}" if count > 1 else "none",
        "streams": f"operators {', '.join(spans)}" if runs else "none",
        "in place": _in_place(config),
        **{knob: str(value or "the default") for knob, value in config.build().items()},
        "weights_region": _weights(config.weights_region),
        "prune": "yes" if config.prune else "no",
        "input": ", ".join(_input_words(config)),
    }


def _input_words(config: Config) -> Iterator[str]:
    for key, value in config.input.model_dump().items():
        yield f"{key} {value['kind'] if key == 'front_end' else value}"


def _weights(setting: str | dict[int, str] | None) -> str:
    if not isinstance(setting, dict):
        return setting or "flash"
    places = (
        (name, [i for i in setting if setting[i] == name]) for name in sorted({*setting.values()})
    )
    return "; ".join(f"{name} for {_operators(indices)}" for name, indices in places)


def _in_place(config: Config) -> str:
    flags = config.inplace if isinstance(config.inplace, dict) else {0: bool(config.inplace)}
    if flags and all(flags.values()):
        return "wherever possible"
    return _operators(index for index, flag in flags.items() if flag)


def _operators(indices: Iterable[int]) -> str:
    """Name a set of operators, such as `operators 0–3, 5`."""
    ordered = sorted(indices)
    of_file = [index for index in ordered if 0 <= index < FRONT_END_OPERATORS]
    if len(of_file) < 2:
        return " and ".join(map(operator_phrase, ordered)) or "none"
    added = [operator_phrase(index) for index in ordered if index not in of_file]
    return " and ".join([*added, f"operators {format_ranges(of_file).replace('-', '–')}"])
