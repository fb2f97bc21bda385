"""The C that is put to the test, whether it was generated just now or read from an export."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import codegen
from codegen.checksum import CheckedTensor


@dataclass(frozen=True)
class Build:
    plan: codegen.Plan
    """It gives the inputs and outputs. An export's C may be another generator's."""
    name: str
    library: Mapping[str, str] = field(repr=False)
    traced: Mapping[str, str] = field(repr=False)
    """The two files that build the library's schedule again, with its hooks filled in."""
    checked: tuple[CheckedTensor, ...]
    """The tensors that those report. With no traced build there are none."""
    self_test: Mapping[str, str] = field(default_factory=dict, repr=False)
    folder: Path | None = None
    faults: tuple[str, ...] = ()
    """What is wrong with the C by the look of it, whether or not an input shows it."""

    @classmethod
    def generated(cls, plan: codegen.Plan) -> Self:
        traced = codegen.generate_traced(plan)
        return cls(plan, "model", codegen.generate(plan), traced, plan.checked)
