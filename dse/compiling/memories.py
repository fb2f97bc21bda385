"""`weights_region` in a board's own words, and the way out where its flash is too small."""

from codegen.config import Config
from codegen.cost.regions import FLASH, SRAM
from codegen.schedule.regions import regions_named, regions_on
from dse.compiling.chip import Chip, Hardware, part_of
from dse.errors import InputError
from dse.parts import Part
from dse_base.target import Target


def with_sram_unnamed(knobs: Config, board: Hardware | None) -> Config:
    """The generator knows one SRAM, that of the arena, whatever the board calls it."""
    setting = knobs.weights_region
    if board is None or setting is None:
        return knobs
    on_chip = board.regions if isinstance(board, Part) else board.facts.sram

    def unnamed(name: str) -> str:
        if name == SRAM or name not in on_chip:
            return name.lower()
        if name != (knobs.arena_region or board.default_region):
            raise InputError(
                f"Weights in SRAM lie beside the arena. For {name}, add -u arena_region={name}."
            )
        return SRAM

    if isinstance(setting, str):
        return knobs.replace(weights_region=unnamed(setting))
    return knobs.replace(weights_region={index: unnamed(name) for index, name in setting.items()})


def is_placeable(exported: Config, target: Target) -> bool:
    return regions_named(exported.weights_region) <= set(regions_on(target))


def way_out_of_flash(knobs: Config, chip: Chip) -> str | None:
    if knobs.weights_region not in (None, FLASH) or chip.board is None:
        return None
    if names := " or ".join(chip.target.outside_flash):
        return f"With -u weights_region=auto, the weights that do not fit go to {names}."
    if isinstance(chip.board, Part) and chip.board.maps_flash:
        return (
            f"External flash can hold the weights: --board {chip.name}+16M -u weights_region=auto."
        )
    if (part := part_of(chip.board)) and part.maps_flash:
        return (
            "External flash can hold the weights: list it under `external` in a board.yaml, and "
            "give -u weights_region=auto."
        )
    return None
