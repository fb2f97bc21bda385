"""From the options of `dse verify` to the C that it runs, and the chip that this is for."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from codegen.config import Config
from dse.compiling.chip import Chip, Hardware, choose_chip
from dse.compiling.planning import plan_model
from dse.errors import InputError
from dse.limits import Limits
from dse.models.sources import ModelSource
from dse.results.export.config_file import config_in, read_config
from dse.results.export.exported import Exported, libraries_in
from dse.tables import quoted
from dse.updates import apply_updates
from dse.verify.build import Build
from dse.verify.exported import read_build


@dataclass(frozen=True)
class Choice:
    build: Build
    chip: Chip
    remarks: tuple[str, ...]


def choose_build(
    model: ModelSource,
    config: Path | None,
    updates: Mapping[str, Any],
    limits: Limits,
    hardware: Hardware | None,
) -> Choice:
    """Take the export that `config` belongs to. Only where there is none is C generated."""
    if config is None:
        return _generated(model, None, updates, limits, hardware)
    file = config_in(config, model)
    for export in libraries_in(file.parent):
        if export.config.name == file.name and file.is_file():
            return _exported(model, export, updates, hardware)
    if config.is_dir() and file.is_file():
        raise InputError(
            f"{config} holds no exported C to verify. Give a folder that `dse compile` or "
            f"`dse export` wrote, or --config {quoted(file)} to try new C with its settings."
        )
    return _generated(model, file, updates, limits, hardware)


def _generated(
    model: ModelSource,
    config: Path | None,
    updates: Mapping[str, Any],
    limits: Limits,
    hardware: Hardware | None,
) -> Choice:
    planned = plan_model(model, config, updates, limits, hardware)
    alone = (f"{config} is part of no export, so new C is generated with its settings.",)
    remarks = (*alone * bool(config), *planned.remarks)
    return Choice(Build.generated(planned.plan), planned.chip, remarks)


def _exported(
    model: ModelSource, export: Exported, updates: Mapping[str, Any], hardware: Hardware | None
) -> Choice:
    stored = read_config(export.config, model)
    _refuse_changes(stored.config, updates, export, model)
    region, made_for = stored.config.arena_region, stored.made_for.board
    if hardware and region not in hardware.regions:
        region = None
    chip, build = choose_chip(hardware, None, region, stored), read_build(export, stored, model)
    remarks = []
    if made_for and hardware and hardware.name != made_for:
        remarks.append(f"The export was made for {made_for}. Its C runs unchanged on {chip.name}.")
    if made_for and not chip.board:
        remarks.append(
            f"The export was made for {made_for}, whose files are not at hand. It runs on that "
            "core, with room to spare: give the board's folder as --board to have its memories."
        )
    if build.plan.checked and not build.checked:
        remarks.append(
            "Only the outputs are compared: the export has no self-test that says where these "
            "layers' tensors lie."
        )
    return Choice(build, chip, tuple(remarks))


def _refuse_changes(
    config: Config, updates: Mapping[str, Any], export: Exported, model: ModelSource
) -> None:
    """`input.state` also tells a conversion what the state is, and so may be given again."""
    changes = {k: v for k, v in updates.items() if k != "input.state" or not config.input.state}
    if changes and Config.from_dict(apply_updates(config.to_dict(), changes)) != config:
        raise InputError(
            f"-u {next(iter(changes))} asks for other C than {export.folder} holds, and an export "
            "is verified as it is. Leave -u out, or compile that build and verify its folder: "
            f"dse compile {quoted(model.label or model.name)} --config {quoted(export.config)} "
            "-u ... -o NEW"
        )
