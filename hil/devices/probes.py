"""The ST-LINKs on this host's USB. Only names that the system has already are read."""

import re

from hil.devices.slot import PLAIN_NAME

ST_VENDOR = 0x0483
STLINK_PRODUCTS = (0x374B, 0x374E, 0x374F, 0x3752, 0x3753, 0x3754, 0x3757)  # those with a port


def attached_probes() -> dict[str, str]:
    """Returns the first port of each probe, by its serial number."""
    from serial.tools import list_ports  # which a host that only reads farm files may lack

    probes: dict[str, str] = {}
    for port in sorted(list_ports.comports()):
        probe = port.serial_number or ""
        is_stlink = port.vid == ST_VENDOR and port.pid in STLINK_PRODUCTS
        if is_stlink and re.fullmatch(PLAIN_NAME, probe):
            probes.setdefault(probe, port.device)
    return probes


def own_spelling(probe: str) -> str:
    """A farm file may give a serial number in any case, but flashers compare it exactly."""
    return next((own for own in attached_probes() if own.upper() == probe.upper()), probe)
