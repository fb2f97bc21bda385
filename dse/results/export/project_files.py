"""What an export needs to drop into a firmware project: build files, example, README."""

import re
from typing import Any

from codegen.emit.rendering import NOTICE, comment
from dse.results.export.library import DEFAULT_BOARD, Library
from dse.results.export.paths import Paths
from dse.results.export.sections import arena_of, sections_of
from dse.stepping import cpu_share
from dse_base.templates import package_templates


def project_files(library: Library, paths: Paths) -> dict[str, str]:
    """The files by their path in the folder."""
    name, usage = library.name, library.usage
    values: dict[str, Any] = {
        "library": library,
        "name": name,
        "NAME": name.upper(),
        "paths": paths,
        "notice": NOTICE,
        "default_board": DEFAULT_BOARD,
        "opt_level": library.config.opt_level,
        "usage": usage,
        "cpu_share": _cpu_share(library),
        "c_files": [file for file in (*library.sources, *library.selftest) if file.endswith(".c")],
        "region": _region(library),
        "sections": (sections := sections_of(library)),
        "input_count": len(usage.inputs),
        "selftest_runs": usage.selftest_inputs + library.checks_every_tensor * usage.test_steps,
    }
    templates = package_templates(
        "dse.results.export", thousands="{:,}".format, code=_code, comment=comment
    )
    sources = {
        paths.readme: "README.md.j2",
        paths.cmake: "CMakeLists.txt.j2" if paths.usual else "further.cmake.j2",
        f"{name}.mk": "library.mk.j2",
        paths.example: "example.c.j2",
        paths.zephyr: "zephyr.cmake.j2" if paths.usual else "further_zephyr.cmake.j2",
        paths.zephyr_module: "zephyr.yml.j2",
        f"{name}_sections.ld" if sections.need_lines else None: "sections.ld.j2",
    }
    return {
        path: templates.get_template(template).render(values)
        for path, template in sources.items()
        if path
    }


def _cpu_share(library: Library) -> str | None:
    latency_ms, period = library.figures.latency_ms, library.config.input.period
    return cpu_share(latency_ms, period) if latency_ms and period else None


def _code(name: str) -> str:
    """A name from the model, safe between backticks in a table."""
    return re.sub(r"[`|]", "_", comment(name))[-60:]


def _region(library: Library) -> str | None:
    """The SRAM that the figures hold for, with its address if it is a known board or part."""
    region = library.config.arena_region
    if arena := arena_of(library):
        return f"`{arena.name}`, at 0x{arena.origin:08X}"
    if region is None and library.figures.board:
        return "the board's first SRAM"
    return region and f"`{region}`"
