"""The knob `weights_region`: which regions each layer's weights may take, and which they took."""

from collections.abc import Iterable, Sequence
from typing import Any

from codegen.config import Config
from codegen.cost.regions import FLASH, SRAM
from codegen.errors import ConfigError
from codegen.graph import Layer, Operator
from codegen.kernels import Kernel
from codegen.operators.convolution import Conv
from codegen.operators.loop import Loop
from codegen.operators.lstm import Lstm
from dse_base.target import Target

AUTO = "auto"


def weight_bytes(op: Operator) -> int:
    if isinstance(op, Conv):
        return int(op.weights.size // (1 + op.int4))
    inner = op.body if isinstance(op, Loop) else (op.recurrent,) if isinstance(op, Lstm) else ()
    return sum(weight_bytes(layer.op) for layer in inner)


def regions_named(setting: str | dict[int, str] | None) -> set[str]:
    return set(setting.values()) if isinstance(setting, dict) else {setting or FLASH}


def regions_on(target: Target) -> list[str]:
    """Weights in SRAM lie beside the arena, so that has to be on the chip."""
    return [FLASH, *[SRAM] * (not target.arena_is_outside), *target.outside_flash]


def allowed_regions(
    layers: Sequence[Layer[Any]], config: Config, target: Target
) -> list[tuple[str, ...]]:
    """With `auto` the planner chooses among the flashes. SRAM is given out afterwards."""
    setting, weighted = config.weights_region, {x.index for x in layers if weight_bytes(x.op)}
    if setting == AUTO:
        allowed = dict.fromkeys(weighted, (FLASH, *target.outside_flash))
    else:
        named = setting if isinstance(setting, dict) else dict.fromkeys(weighted, setting or FLASH)
        for index, name in named.items():
            _check(index, name, weighted, target)
        allowed = {index: (name,) for index, name in named.items()}
    return [allowed.get(x.index, (FLASH,)) if weight_bytes(x.op) else (FLASH,) for x in layers]


def _check(index: int, name: str, weighted: set[int], target: Target) -> None:
    if name not in (known := regions_on(target)):
        is_ram = any(memory.name == name for memory in target.outside)
        why = (
            f"no start-up code fills {name}" if is_ram else "this build has no such place for them"
        )
        raise ConfigError(
            f"weights_region cannot be {name}: {why}. Give {', '.join(known)} or {AUTO}."
        )
    if index not in weighted and name != FLASH:
        raise ConfigError(
            f"weights_region names operator {index}, which has no weights to move. "
            "dse inspect lists the convolutions and the fully connected and recurrent layers."
        )


def regions_taken(kernels: Iterable[Kernel[Any]]) -> dict[int, str]:
    """Returns the operators whose weights left the chip's flash."""
    return {kernel.layer.index: kernel.region for kernel in kernels if kernel.region != FLASH}
