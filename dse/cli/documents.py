"""What `--json` prints. docs/ci.md lists the keys, which later releases keep."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

if TYPE_CHECKING:
    import codegen
    from dse.compiling.compiler import Compiled
    from dse.convert.accuracy import OutputError
    from dse.convert.conversion import Conversion

Document = dict[str, Any]


def print_json(document: Document | list[Document]) -> None:
    typer.echo(json.dumps(_plain(document), indent=2, allow_nan=False))


def of_tensors(tensors: Iterable["codegen.Tensor"]) -> list[Document]:
    return [tensor.spec.to_dict() for tensor in tensors]


def of_window(plan: "codegen.Plan") -> Document | None:
    if (window := plan.graph.window) is None:
        return None
    return {
        "time_axis": window.axis,
        "hop": window.hop,
        "window_steps": window.steps,
        "recomputed": window.recomputed,
    }


def of_compiled(compiled: "Compiled") -> Document:
    from dse.compiling.growth import changes_of
    from dse.compiling.tradeoffs import limit_costs, with_dead_filters
    from dse.energy import energy_figures
    from dse.results.export.library import DEFAULT_BOARD

    library, planned = compiled.library, compiled.planned
    plan, chip, limits = planned.plan, planned.chip, planned.limits

    def figures(plan: "codegen.Plan") -> Document:
        cycles, latency_ms = chip.time_of(plan.cycles)
        return {
            "cycles": cycles,
            "latency_ms": latency_ms,
            "sram_bytes": plan.sram_bytes,
            "flash_bytes": plan.flash_bytes,
        }

    whole, period = with_dead_filters(planned), plan.config.input.period
    return figures(plan) | {
        "timing": library.figures.timing,
        "rough": chip.rough,
        "untimed": chip.untimed,
        "board": chip.name or DEFAULT_BOARD,
        "board_named": chip.name is not None,
        "clock_hz": chip.clock_hz,
        "assumes": chip.assumes,
        "flash": plan.flash._asdict(),
        "weights_elsewhere": plan.moved_bytes,
        "image_bytes": library.image and len(library.image),
        "model_id": plan.graph.sha256[:8],
        "arena_bytes": plan.arena_bytes,
        "state_bytes": plan.state_bytes,
        "stack_bytes": plan.stack_bytes,
        "cpu_share": period and chip.latency_ms(round(plan.cycles)) / (1000 * period),
        **energy_figures(library.figures.energy_uj, library.figures.draw, library.figures.life),
        "frames": of_window(plan),
        "limits": {
            "sram_bytes": limits.sram,
            "flash_bytes": limits.flash,
            "latency_ms": limits.latency and round(limits.latency * 1000, 9),
        },
        "limit_costs": [
            {"limits": cost.limits, "slowdown": cost.slowdown, "without": figures(cost.without)}
            for cost in limit_costs(planned)
        ],
        "with_dead_filters": whole and figures(whole),
        "changes": {
            change.figure: {"before": change.before, "growth": change.growth}
            for change in changes_of(planned)
        },
        "folder": compiled.folder,
        "name": library.name,
        "inputs": of_tensors(plan.inputs),
        "outputs": of_tensors(plan.outputs),
        "layers": [
            asdict(layer) | ({"cycles": None} if chip.untimed else {})
            for layer in library.layout.layers
        ],
        "config": library.config.to_dict(),
        "remarks": compiled.remarks,
    }


def of_inspection(
    operators: Sequence["codegen.OperatorInfo"],
    plain: "codegen.Plan | None",
    knobs: "codegen.Knobs | None",
    problem: str | None,
) -> Document:
    live = {layer.index: layer.live_bytes for layer in plain.layers} if plain else {}
    return {
        "supported": problem is None,
        "problem": problem,
        "macs": sum(operator.macs for operator in operators),
        "sram_bytes": plain and plain.sram_bytes,
        "state_bytes": plain and plain.state_bytes,
        "frames": plain and of_window(plain),
        "flash_bytes": plain and plain.flash_bytes,
        "inputs": plain and of_tensors(plain.inputs),
        "outputs": plain and of_tensors(plain.outputs),
        "operators": [asdict(op) | {"live_bytes": live.get(op.index)} for op in operators],
        "knobs": knobs
        and {
            "splits": knobs.splits,
            "inplace": knobs.inplace,
            "kernels": knobs.kernels,
            "streamable": knobs.streamable,
        },
    }


def of_conversion(
    conversion: "Conversion", out: Path, errors: Sequence["OutputError"], notes: Sequence[str]
) -> Document:
    return {
        "file": out,
        "file_bytes": len(conversion.tflite),
        "framework": conversion.framework,
        "calibration_samples": conversion.calibration_count,
        "within_tolerance": all(error.within_tolerance for error in errors),
        "against_source": [asdict(error) for error in errors],
        "layers": [asdict(layer) for layer in conversion.layer_errors],
        "notes": notes,
    }


def _plain(value: Any) -> Any:
    """JSON has no infinity, and knows neither paths nor NumPy's numbers."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return str(value) if isinstance(value, Path) else value
