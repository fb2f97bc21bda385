"""Describes each C file of a library by what its size and its stack depend on."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from codegen.cost.regions import FLASH
from codegen.graph import Layer, Tensor
from codegen.kernels import Kernel
from codegen.kernels.shared import Shared
from codegen.kernels.state.composite import Composite
from codegen.operators.formula import Formula
from codegen.schedule.planner import Choice, Path
from codegen.schedule.sizes.forms import (
    IN_FLOAT,
    SCHEDULE,
    form_of,
    machine_of,
    stacked_arguments,
    template_form,
)
from codegen.schedule.sizes.outline import Outline, in_words, layer_outline, shared_outline
from codegen.schedule.stage import Stage
from codegen.schedule.states import States
from dse_base.target import Target

_TABLE_ENTRY_BYTES, _LONG_TABLE_ENTRY_BYTES = 6, 8
_FAR_OFFSET = 256


class File(NamedTuple):
    name: str
    """It is the function's too, after the prefix. The schedule's is empty."""
    form: str
    """Files of one form come from one template, and compile alike."""
    machine: str
    """The instruction set, or the FPU if the file computes in floats and the core has one."""
    table_bytes: int
    assembly_bytes: int
    traits: Mapping[str, float]
    work: str = ""
    """The operator and its types, which decide what it needs of the compiler's library."""
    needs: tuple[str, ...] = ()
    """Routines of that library that it may call, whatever other files of its form do."""
    region: str = FLASH
    moved_bytes: int = 0
    """The part of `table_bytes` that lies in `region`, if that is not the chip's flash."""


def shared_code(path: Path) -> list[Shared]:
    kernels = (kernel for choice in path for kernel in choice.kernels)
    return list(dict.fromkeys(piece for kernel in kernels for piece in kernel.shared))


def kernel_files(path: Path, target: Target) -> Iterator[File]:
    """Yields every file but the schedule's."""
    linked = set[str]()
    for piece in shared_code(path):
        outline = shared_outline(piece, target.instruction_set)
        yield _file(f"shared_{piece.name}", template_form(piece.template), outline, target, linked)
    for choice in path:
        for kernel in choice.kernels:
            yield _layer_file(kernel, choice.stage, linked)
            for callee in kernel.callees if isinstance(kernel, Composite) else ():
                yield _layer_file(callee.kernel, None, linked)


def _file(name: str, form: str, outline: Outline, target: Target, linked: set[str]) -> File:
    """`linked` has the routines of earlier files, which this one calls and does not repeat."""
    machine, traits = machine_of(target, form), _constant_traits(target) | dict(outline.c.traits)
    assembly_bytes = sum(size for key, size in outline.routines.items() if key not in linked)
    linked.update(outline.routines)
    return File(name, form, machine, outline.table_bytes, assembly_bytes, traits)


def _constant_traits(target: Target) -> dict[str, float]:
    """GCC tunes the same C a little differently for each pipeline."""
    return {"file": 1, target.pipeline.value: 1}


def _layer_file(kernel: Kernel[Any], stage: Stage | None, linked: set[str]) -> File:
    layer, mode = kernel.layer, stage.mode if stage else "whole"
    outline = layer_outline(kernel, whole=mode == "whole")
    file = _file(layer.symbol, form_of(kernel), outline, kernel.target, linked)
    traits, strips = Counter[str]({mode: 1}), len(kernel.work.strips)
    table_bytes = 8 * strips * (mode == "patches")
    buffers = {f"IN{slot}": t for slot, t in enumerate(layer.inputs)} | {"OUT": layer.output}
    for macro, view in buffers.items():
        for trait in _addressing(view, stage) if stage else ():
            traits[trait] += outline.c.copies.get(macro, 0)
            table_bytes += 4 * strips * (trait == "shifted strips")
    traits["wide values"] = max(tensor.dtype.size for tensor in buffers.values()) // 2
    needs = ["uidivmod"] * bool(traits["ring"])
    if not file.form.endswith(IN_FLOAT):
        needs += ["idivmod", "uidivmod"] * outline.c.divides
    elif outline.c.doubles or any(t.data is not None for t in layer.inputs):
        needs += ["fadd", "fsub", "fmul"]  # With a constant, GCC turns one into another.
    return file._replace(
        table_bytes=file.table_bytes + table_bytes,
        traits={**file.traits, **+traits},
        work=_work(layer),
        region=kernel.region,
        moved_bytes=outline.weight_bytes * (kernel.region != FLASH),
        needs=tuple(f"__aeabi_{name}" for name in needs),
    )


def _addressing(view: Tensor, stage: Stage) -> Iterator[str]:
    """Yields what it takes to find a pixel of a buffer, beyond a product and a sum."""
    ring = stage.rings.get(view.index)
    if stage.graph.is_ring(view):
        yield "ring in the state"
    elif ring and view.geometry == stage.graph.tensors[view.index].geometry:
        if ring.rows < view.rows:
            masked = ring.rows & (ring.rows - 1) == 0
            yield "ring of one row" if ring.rows == 1 else "masked ring" if masked else "ring"
        if any(ring.first_columns):
            yield "shifted strips"


def _work(layer: Layer[Any]) -> str:
    name = layer.op.name if isinstance(layer.op, Formula) else layer.operator
    return f"{name} {layer.inputs[-1].dtype} {layer.output.dtype}"


def schedule_file(path: Path, slides: int, states: States, target: Target) -> File:
    graph, fused = states.graph, [choice for choice in path if choice.stage.mode != "whole"]
    long = max(tensor.rows for tensor in graph.tensors.values()) > 0xFFFF if fused else False
    entry_bytes = _LONG_TABLE_ENTRY_BYTES if long else _TABLE_ENTRY_BYTES
    traits = Counter({"slider": int(slides > 0), "slides": slides})
    traits["ports"] = len(graph.inputs) + len(graph.outputs) + bool(graph.decision)
    traits["many ports"] = (len(graph.inputs) > 1) + (len(graph.outputs) > 1)
    traits["reset"], table_bytes = int(bool(states.places)), 0
    for place in states.places:
        traits["first values"] += int(place.pattern.any())
        table_bytes += in_words(len(place.pattern)) * int(place.pattern.any())
    for choice in path:
        stage = choice.stage
        traits.update(_calling(choice))
        if stage.mode != "whole":
            table_bytes += in_words(entry_bytes * sum(map(len, stage.call_tables)))
            table_bytes += 4 * (stage.n_patches + 1) * (stage.n_patches > 1)
        if stage.fed is not None and (rows := stage.rings[stage.fed].rows) & (rows - 1):
            traits["ring"] = 1
    needs = ("__aeabi_uidivmod",) * traits["ring"]
    machine = machine_of(target, SCHEDULE)
    counted = {**_constant_traits(target), **+traits}
    return File("", SCHEDULE, machine, table_bytes, 0, counted, needs=needs)


def _calling(choice: Choice) -> Mapping[str, int]:
    stage = choice.stage
    mode, counts = stage.mode, stacked_arguments(choice)
    pointers = sum(len(kernel.layer.activations) + 2 for kernel in choice.kernels)
    return {
        f"{mode} stages": 1,
        f"{mode} layers": len(counts) * (mode != "whole"),
        f"{mode} stacked arguments": sum(counts),
        "pointers": pointers,
        "far pointers": pointers * (choice.live_bytes >= _FAR_OFFSET),
        "very far pointers": pointers * (choice.live_bytes >= 16 * _FAR_OFFSET),
        "feeding": stage.fed is not None,
    }
