"""The state of a farm's boards, and their self-test."""

import secrets
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from pathlib import Path

from dse_base.units import format_hertz
from hil.build.toolchain import BuildTarget, Toolchain
from hil.devices.slot import Slot
from hil.errors import BoardBusy, BoardFault, BuildFault, HilError
from hil.farm.file import Farm
from hil.farm.hosts import Hosts, hosts_of
from hil.farm.hosts.local import this_user
from hil.farm.ledger import Ledger
from hil.farm.station import Order, Station, order_for, with_causes
from hil.link.protocol import OtherBuild
from hil.link.self_test import self_test_job


@dataclass(frozen=True)
class Verdict:
    slot: Slot
    state: str
    detail: str = ""
    erases: int | None = None


def status(farm: Farm) -> list[Verdict]:
    """Touches no board."""
    with closing(hosts_of(farm)) as hosts:
        verdicts = []
        for slot in farm.settings.boards:
            try:
                verdicts.append(hosts.call(slot, _status_here, slot))
            except (BoardFault, HilError) as fault:
                state = "unreachable" if slot.enabled else "disabled"
                verdicts.append(Verdict(slot, state, str(fault)))
        return verdicts


def _status_here(slot: Slot) -> Verdict:
    if slot.renode:
        return Verdict(slot, "free" if slot.enabled else "disabled", "Renode")
    ledger = Ledger(slot)
    record = ledger.read()
    when = time.strftime("%Y-%m-%d %H:%M", time.localtime(record.time))
    if not slot.enabled:
        state, detail = "disabled", ""
    elif holder := ledger.holder():
        state, detail = "busy", holder
    elif slot.port and "://" not in slot.port and not Path(slot.port).exists():
        state, detail = "unplugged", f"{slot.port} does not exist"
    elif record.problem:
        state, detail = "faulty", f"{when}: {record.problem}"
    else:
        state, detail = "free", f"last worked {when}" if record.time else "never used"
    return Verdict(slot, state, detail, record.erases)


def check(farm: Farm, toolchain: Toolchain, names: Sequence[str] = ()) -> list[Verdict]:
    """Flash a self-test of its own on each enabled board, and only then ask each port who it is."""
    known = [slot.name for slot in farm.settings.boards]
    for name in names:
        if name not in known:
            raise HilError(f"{farm.path} has no board called {name}. It has {', '.join(known)}.")
    slots = [slot for slot in farm.settings.boards if not names or slot.name in names]
    verdicts = {slot.name: Verdict(slot, "skipped", "disabled") for slot in slots}
    flashed: list[tuple[Slot, Station, Order]] = []
    with ExitStack() as stack:
        hosts = stack.enter_context(closing(hosts_of(farm)))
        for slot in slots:
            try:
                if slot.enabled:
                    flashed.append((slot, *_flash_self_test(stack, hosts, farm, slot, toolchain)))
            except BoardBusy as busy:
                verdicts[slot.name] = Verdict(slot, "busy", str(busy))
            except (BoardFault, BuildFault, HilError) as fault:
                verdicts[slot.name] = Verdict(slot, "FAILED", str(fault))
        owners = {order.image.build_id: slot.name for slot, _, order in flashed}
        for slot, station, order in flashed:
            verdict = verdicts[slot.name] = _examine(slot, station, order, owners)
            with suppress(BoardFault):
                station.note(None if verdict.state == "ok" else verdict.detail)
    return list(verdicts.values())


def _flash_self_test(
    stack: ExitStack, hosts: Hosts, farm: Farm, slot: Slot, toolchain: Toolchain
) -> tuple[Station, Order]:
    target = BuildTarget(farm.board_of(slot), toolchain)
    job = self_test_job(secrets.token_hex(8))  # so that yesterday's self-test cannot pass for it
    order = order_for(target, job, hosts.build(target, job))
    station = stack.enter_context(closing(hosts.station(target.board, slot)))
    station.open(this_user())
    try:
        station.flash(order)
    except BoardFault as fault:
        station.note(str(fault))
        raise
    return station, order


def _examine(slot: Slot, station: Station, order: Order, owners: dict[int, str]) -> Verdict:
    try:
        hertz = station.examine(order)
    except OtherBuild as other:
        if other.found in owners:
            problem = f"swapped ports: its port leads to {owners[other.found]}"
        else:
            problem = "an older build answers: is that its port, and does its flasher write?"
    except (BoardFault, BuildFault) as fault:
        problem = with_causes(fault, order.target.board)
    else:
        clock = f"{format_hertz(round(hertz, -5))} by this host's clock" if hertz else "Renode"
        return Verdict(slot, "ok", clock)
    return Verdict(slot, "FAILED", problem)
