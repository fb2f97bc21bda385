"""Builds a library's C into an image, and writes the loader that goes with it."""

import re
from dataclasses import replace

from boards.timing import core_and_fpu
from codegen.emit.rendering import NOTICE
from codegen.templating import C_COMMENT
from dse.errors import InputError
from dse.results.export.image import header
from dse.results.export.library import Library
from dse_base.target import Target
from dse_base.templates import package_templates

# For the entry's own frame, and for the registers in which such code keeps its addresses.
_MORE_STACK_BYTES = 96


def with_image(library: Library) -> Library:
    from hil.build.movable import build_movable

    if regions := " and ".join(library.layout.moved_bytes):
        raise InputError(
            f"An image is one file in one memory, and this build has weights in {regions}. "
            "Leave weights_region out, or --image."
        )
    core, fpu = core_and_fpu(library.target or Target())
    fpu = fpu if _computes_in_float(library) else None
    entries = {name: f"{library.name}_image_entry_{name}" for name in header.ENTRIES}
    files = {**library.sources, f"{library.name}_image_entries.c": _render("entries.c", library)}
    built = build_movable(files, list(entries.values()), core, fpu, library.config.opt_level)
    image = header.with_header(
        built.code,
        {name: built.offsets[symbol] for name, symbol in entries.items()},
        library.usage,
        core=core,
        fpu=fpu,
        model_id=int(library.model.sha256[:8], 16),
        arena_bytes=library.layout.arena_bytes,
        stack_bytes=library.layout.stack_bytes + _MORE_STACK_BYTES,
    )
    return replace(library, image=image)


def loader_files(library: Library) -> dict[str, str]:
    return {f"{library.name}_{file}": _render(file, library) for file in ("loader.h", "loader.c")}


def _computes_in_float(library: Library) -> bool:
    """An image that does not runs in firmware that never turned the FPU on, too."""
    code = (
        C_COMMENT.sub("", text) for file, text in library.sources.items() if file.endswith(".c")
    )
    has_tails = any(port.has_tail for port in library.usage.outputs)
    return has_tails or any(re.search(r"\bfloat\b", text) for text in code)


def _render(file: str, library: Library) -> str:
    core, fpu = core_and_fpu(library.target or Target())
    template = package_templates("dse.results.export.image", ".").get_template(f"{file}.j2")
    return template.render(
        name=library.name,
        NAME=library.name.upper(),
        usage=library.usage,
        detects=library.config.input.detect is not None,
        notice=NOTICE,
        header=header,
        core=core,
        fpu=fpu,
    )
