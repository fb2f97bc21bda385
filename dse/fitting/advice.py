"""When no part fits: which limit is nearest, and what would help."""

from collections.abc import Sequence
from math import ceil, log2

from codegen.config import InputOptions
from dse.compiling.room import BOOT
from dse.fitting.builds import Fit, Fitter, Miss, Shortage
from dse_base.units import format_limit


def why_nothing_fits(
    results: Sequence[Fit | Miss], fitter: Fitter, max_latency: float | None, narrowed: bool
) -> str:
    """`narrowed` says that only some families were tried."""
    if fits := [result for result in results if isinstance(result, Fit)]:
        fastest = min(fits, key=lambda fit: fit.latency_ms)
        cause, cures = _too_slow(fastest, max_latency, fitter.config.input)
    else:
        cause, cures = _too_large([r for r in results if isinstance(r, Miss)], fitter)
    cures += ["leave out --family"] * narrowed
    cures.append("train a smaller model")
    return "\n".join([cause, "What would help:", *(f"  {cure}" for cure in cures)])


def _too_slow(
    fastest: Fit, max_latency: float | None, options: InputOptions
) -> tuple[str, list[str]]:
    part, latency_ms = fastest.room.part, fastest.latency_ms
    deadlines = {"--max-latency ": max_latency, "-u input.period=": options.period}
    missed = {option: s for option, s in deadlines.items() if s and latency_ms > s * 1000}
    is_free = not (options.front_end and "-u input.period=" in missed)  # else the sound sets it
    enough = f"{ceil(latency_ms * 100) / 100:.2f}ms"
    return (
        f"No part runs it in {min(missed.values()) * 1000:g} ms. The nearest limit is latency: "
        f"the fastest, {part.name} at {fastest.room.clock_hz / 1e6:g} MHz, takes "
        f"{latency_ms:,.2f} ms, predicted{', rough' * fastest.rough}.",
        [f"allow {' and '.join(option + enough for option in missed)}"] * is_free,
    )


def _too_large(misses: list[Miss], fitter: Fitter) -> tuple[str, list[str]]:
    least_for_core = {miss.room.part.core: miss.room.part for miss in misses}
    floors = {core: fitter.least(part) for core, part in least_for_core.items()}

    def at_least(miss: Miss) -> Shortage:
        floor = floors[miss.room.part.core]
        return Shortage(
            max(miss.least.sram_bytes, floor.sram_bytes),
            max(miss.least.flash_bytes, floor.flash_bytes),
        )

    def distance(miss: Miss) -> list[float]:
        """Reserves count as needs, since they may leave no room at all."""
        room, least, part = miss.room, at_least(miss), miss.room.part
        sram = (least.sram_bytes - room.sram_bytes) / room.whole_sram_bytes
        flash = (least.flash_bytes - room.flash_bytes) / part.flash_bytes
        return sorted([max(sram, 0), max(flash, 0)], reverse=True)

    nearest = min(misses, key=distance)
    room, least, part = nearest.room, fitter.needs(nearest.room), nearest.room.part
    short, cures = [], []
    for memory, needed, left, whole in (
        ("flash", least.flash_bytes, room.flash_bytes, part.flash_bytes),
        ("SRAM", least.sram_bytes, room.sram_bytes, room.whole_sram_bytes),
    ):
        if needed <= left:
            continue
        has = f"has {format_limit(whole)}"
        if left < whole:
            has = f"leaves {max(left, 0):,} of its {format_limit(whole)}"
        short.append(f"{memory}: the model takes at least {needed:,} bytes, and it {has}")
        if needed + getattr(BOOT, memory.lower()) <= whole:
            cures.append(f"lower --reserve-{memory.lower()} to {whole - needed}")
        if memory == "flash" and any(miss.room.part.maps_flash for miss in misses):
            megabytes = 2 ** ceil(log2(max(needed >> 18, 16)))
            more = "keep weights in" if not part.external else "take a larger"
            cures.append(f"{more} external flash: --external-flash {megabytes}M")
        if memory == "flash" and 2 * left > needed:
            cures.append(f"give layers int4 weights: dse compress --max-flash {left}")
        if memory == "SRAM" and _rows_may_help(fitter):
            cures.append("hand over the input row by row: -u input.delivery=rows")
    return f"No part fits. The nearest is {part.name}, short of {'; and of '.join(short)}.", cures


def _rows_may_help(fitter: Fitter) -> bool:
    inputs = fitter.graph.inputs
    return fitter.config.input.delivery == "whole" and len(inputs) == 1 and inputs[0].rows > 1
