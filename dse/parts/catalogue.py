"""ST's range, from modm-devices, which is generated from ST's own database."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from itertools import product
from typing import Any, NamedTuple

from modm_devices.parser import DeviceParser

from boards.timing import Core, FpuName
from dse.parts.families import Family, family_of
from dse.parts.part import Part, Span

_Memories = tuple[tuple[str, int, int], ...]
"""Each with its name, origin and size."""

_FILES = files("modm_devices") / "resources" / "devices" / "stm32"
# Not the ITCM, the backup SRAM, or the second address that TrustZone gives each SRAM.
_FOR_DATA = re.compile(r"(d\d_)?sram\d?(_ns)?|ccm|dtcm")
_FLASH_PORTS = ("quadspi", "octospi", "xspi")
_SRAM = 0x2000_0000  # A CCM lies below it.
# Of the two cores of an H7 or a WL5, the slower.
_SECOND_CORES = {("h7", "m4"), ("wl", "m0")}
# The only suffixes that change a memory: an L1's A has more SRAM, a G4's Z less flash.
_VARIANTS = {("l1", "a"), ("g4", "z")}


class _Device(NamedTuple):
    order_code: str
    core: Core
    fpu: FpuName | None
    memories: _Memories
    maps_flash: bool


@cache
def series() -> tuple[str, ...]:
    """A name such as `F4`."""
    return tuple(sorted({file.name[5:7].upper() for file in _FILES.iterdir()}))


@cache
def parts_of(one_series: str) -> tuple[Part, ...]:
    found: dict[str, list[_Device]] = defaultdict(list)
    for file in sorted(_FILES.iterdir(), key=lambda file: file.name):
        if file.name.startswith(f"stm32{one_series.lower()}-"):
            for name, device in _devices(str(file)):
                found[name].append(device)
    parts = []
    for name, devices in found.items():
        if family := family_of(name.removeprefix("STM32")):
            parts.append(_part(name, devices, family))
    return tuple(parts)


def _devices(path: str) -> Iterator[tuple[str, _Device]]:
    """Each with its part's name. modm's own `properties` take minutes for the whole range."""
    file = DeviceParser().parse(path)
    root = file.rootnode.find("device")
    core = root.find("driver[@name='core']")
    memories = core.findall("memory")
    ports = [each for each in root.findall("driver") if each.get("name") in _FLASH_PORTS]
    per_core = {name: core.findall(f"attribute-{name}") for name in ("type", "fpu")}
    valid, invalid = ({n.text for n in root.findall(f"{k}-device")} for k in ("valid", "invalid"))
    schema = root.findtext("naming-schema")
    for values in product(*(choices.split("|") for choices in root.attrib.values())):
        key = {"variant": "", "core": ""} | dict(zip(root.attrib, values, strict=True))
        code = schema.format(**key)
        exists = code in valid if valid else code not in invalid
        if not exists or (key["family"], key["core"]) in _SECOND_CORES:
            continue
        variant = f"-{key['variant']}" * ((key["family"], key["variant"]) in _VARIANTS)
        name = f"STM32{key['family']}{key['name']}".upper() + f"x{(key['size'] + variant).upper()}"
        kind, fpu = (
            next((n.get("value") for n in nodes if file.is_valid(n, key)), core.get(attribute))
            for attribute, nodes in per_core.items()
        )
        own = tuple(
            (memory.get("name"), int(memory.get("start"), 0), int(memory.get("size")))
            for memory in memories
            if file.is_valid(memory, key) or _is_flash_of_second_core(memory, key)
        )
        maps_flash = any(file.is_valid(port, key) for port in ports)
        yield name, _Device(code.partition("@")[0].upper(), kind, fpu, own, maps_flash)


def _is_flash_of_second_core(memory: Any, key: dict[str, str]) -> bool:
    """The database gives each core of an H7 one bank, though either can use both."""
    is_flash = memory.get("name").startswith("flash") and memory.get("device-core")
    return bool(is_flash) and memory.get("device-size") == key["size"]


def _part(name: str, devices: list[_Device], family: Family) -> Part:
    # The database has slips in single packages.
    ((memories, _),) = Counter(device.memories for device in devices).most_common(1)
    corrected = family.memories.get(name.removeprefix("STM32"), {})
    banks = [Span(*place) for kind, *place in memories if re.fullmatch(r"flash\d?(_ns)?", kind)]
    srams = {kind: Span(*place) for kind, *place in memories if _FOR_DATA.fullmatch(kind)}
    spans = _joined([span for kind, span in srams.items() if kind != "ccm" or not family.joins_ccm])
    if family.joins_ccm:
        spans = _joined([*spans, Span(spans[0].origin + spans[0].size, srams["ccm"].size)])
    largest = max(spans, key=lambda span: span.size)
    if "sram" in corrected:
        largest = Span(
            min(span.origin for span in spans if span.origin >= _SRAM), corrected["sram"]
        )
    regions = {"axi" if "d1_sram" in srams else "sram": largest}
    if "dtcm" in srams:
        regions["dtcm"] = srams["dtcm"]
    return Part(
        name=name,
        core=devices[0].core,
        fpu=devices[0].fpu,
        flash_origin=min(bank.origin for bank in banks),
        flash_bytes=corrected.get("flash", sum(bank.size for bank in banks)),
        regions=regions,
        family=family,
        order_codes=tuple(sorted(device.order_code for device in devices)),
        maps_flash=any(device.maps_flash for device in devices),
    )


def _joined(spans: list[Span]) -> list[Span]:
    joined: list[Span] = []
    for span in sorted(spans, key=lambda span: span.origin):
        if joined and joined[-1].origin + joined[-1].size == span.origin:
            span = Span(joined[-1].origin, joined.pop().size + span.size)
        joined.append(span)
    return joined
