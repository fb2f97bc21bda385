"""Runs the generated library itself on this machine, which is far quicker than the oracle."""

import ctypes
import os
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import codegen
from codegen.graph import Array
from dse.errors import InputError
from dse_base.templates import package_templates


class HostLibrary:
    def __init__(self, plan: codegen.Plan) -> None:
        if not (compiler := shutil.which(os.environ.get("CC", "cc"))):
            raise InputError(
                "Listening builds the library for this machine, which has no C compiler. Install "
                "gcc or clang, or name one in the variable CC."
            )
        self._step, self._output = plan.inputs[0].size, plan.outputs[0]
        runner = package_templates("dse.sound").get_template("runner.c.j2").render()
        with TemporaryDirectory(ignore_cleanup_errors=True) as name:
            for file, text in (codegen.generate(plan) | {"runner.c": runner}).items():
                (Path(name) / file).write_text(text, "utf-8")
            sources, built = sorted(Path(name).glob("*.c")), Path(name) / "library.so"
            command = [compiler, "-O2", "-shared", "-fPIC", *map(str, sources), "-o", str(built)]
            result = subprocess.run(command, capture_output=True, text=True, check=False)
            if result.returncode:
                raise InputError(f"{compiler} could not build the library: {result.stderr[:500]}")
            self._library = ctypes.CDLL(str(built))

    def scores(self, blocks: Iterable[Array]) -> Array:
        """Returns the first output's codes at each step of one recording, from a reset."""
        self._library.start()
        rows = [np.empty((0, self._output.size), self._output.dtype)]
        for samples in map(np.ascontiguousarray, blocks):
            rows.append(np.empty((len(samples) // self._step, self._output.size), rows[0].dtype))
            self._library.listen_to(samples.ctypes, rows[-1].ctypes, len(rows[-1]))
        return np.concatenate(rows)
