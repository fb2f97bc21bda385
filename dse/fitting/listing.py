"""The parts that run a model, in order, for `dse fit` and `dse.fit` alike."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING, Any

import codegen
from dse import parts
from dse.compiling.chip import draw_of
from dse.compiling.clock import SLOWEST, Clock, parse_clock
from dse.compiling.room import BOOT
from dse.energy import Power, energy_figures
from dse.errors import InputError, NoResultError
from dse.fitting.advice import why_nothing_fits
from dse.fitting.builds import Fit, Fitter, Room
from dse.fitting.prices import Prices, read_prices
from dse.limits import Limits, tightness, wanted_headroom
from dse.models.sources import Data, ModelSource, load_model
from dse.tflite.input_shapes import InputShapes
from dse.updates import input_options
from dse_base.sound import Mel
from dse_base.units import format_hertz, parse_size

if TYPE_CHECKING:
    import pandas as pd

Row = dict[str, Any]
ORDERS = ("size", "price", "energy")


@dataclass(frozen=True)
class Question:
    """What the user asks of the parts, as they wrote it."""

    max_latency: str | None = None
    reserve_flash: int | str | None = None
    reserve_sram: int | str | None = None
    family: Sequence[str] = ()
    prices: str | Path | None = None
    clock: int | str | None = None
    order: str | None = None
    power: Mapping[str, Any] | None = None
    updates: Mapping[str, Any] = field(default_factory=dict)
    external_flash: int | str | None = None


class Listing:
    def __init__(self, source: ModelSource, question: Question) -> None:
        self._question, self._power = question, Power.of(question.power)
        usual = codegen.Config(weights_region="auto" if question.external_flash else None)
        config = source.configured(usual, question.updates)
        self._asked, self._period = (
            Limits.from_options(max_latency=question.max_latency),
            config.input.period,
        )
        self._power.check(self._period)
        self.deadline: float | None = self._asked.within_period(self._period).latency
        self.prices = read_prices(Path(question.prices)) if question.prices else Prices({}, ())
        self.order = (question.order or ("price" if question.prices else "size")).lower()
        if self.order not in ORDERS or (self.order == "price" and not question.prices):
            raise InputError(
                f"--order cannot be {self.order}: give size or energy, or price with --prices."
            )
        self.notes = [*source.notes, *source.remarks, *self.prices.notes]
        if isinstance(config.input.front_end, Mel):
            self.notes.append(
                "The front end computes in float, whose cycles no silicon has borne out."
            )
        self._clock = parse_clock(question.clock)
        self._rooms = self._rooms_at(self._clock, config.arena_region)
        self._fitter = Fitter(source.data, config, source.graph)

    def rows(self, every: bool) -> Iterator[Row]:
        """Unless `every` is wanted, a part is planned for only when its row is taken."""
        fitter, rooms, by_energy = self._fitter, self._rooms, self.order == "energy"
        results = fitter.fit_all(rooms) if every or by_energy else map(fitter.fit, rooms)
        allowed_ms = 1000 * (self.deadline or inf)
        fits = (each for each in results if isinstance(each, Fit) and each.latency_ms <= allowed_ms)
        if self._clock == SLOWEST:
            fits = (fitter.slowed(each, self.deadline) for each in fits)
        rows = map(self._row, fits)
        in_order = iter(sorted(rows, key=lambda row: row["energy_uj"])) if by_energy else rows
        if (first := next(in_order, None)) is None:
            tried = results if isinstance(results, list) else list(map(fitter.fit, rooms))
            narrowed = bool(self._question.family)
            raise NoResultError(why_nothing_fits(tried, fitter, self._asked.latency, narrowed))
        yield first
        yield from in_order

    def _rooms_at(self, clock: Clock | None, region: str | None) -> list[Room]:
        question = self._question
        chosen = [p for p in parts.select(question.family) if region in (None, *p.regions)]
        if not chosen:
            raise InputError(f"No part has an SRAM called {region}: leave arena_region out.")
        if size := question.external_flash:
            chosen = [part.with_flash(str(size)) for part in chosen if part.maps_flash]
            if not chosen:
                raise InputError("--external-flash: none of these parts has a port for it.")
        if isinstance(clock, int):
            top = max(part.clock_hz for part in chosen)
            if not (chosen := [part for part in chosen if part.clock_hz >= clock]):
                raise InputError(f"--clock: none of these parts runs above {format_hertz(top)}.")
        if self.order == "energy":
            known = [part for part in chosen if draw_of(part, self._power)]
            cure = "Give your own figures with --cycle-energy, as in G0=100uA/MHz."
            if not known:
                raise InputError(f"The energy of none of these parts is known. {cure}")
            if unknown := len(chosen) - len(known):
                self.notes.append(f"{unknown:,} parts of unknown energy are left out. {cure}")
            chosen = known
        sram, flash = (
            _reserve("sram", question.reserve_sram),
            _reserve("flash", question.reserve_flash),
        )
        ordered = self.prices.ordered(chosen) if self.order == "price" else chosen
        rooms = [Room.of(part, region, sram, flash) for part in ordered]
        return (
            [replace(room, clock_hz=clock) for room in rooms] if isinstance(clock, int) else rooms
        )

    def _row(self, fit: Fit) -> Row:
        room, part, build = fit.room, fit.room.part, fit.build
        price, draw = self.prices.by_part.get(part.bare_name), draw_of(part, self._power)
        energy_uj = draw.microjoules(build.cycles) if draw else None
        life = self._power.life(energy_uj, fit.latency_ms, self._period)
        tight = tightness(fit.latency_ms, self.deadline, wanted_headroom("predicted", fit.rough))
        return {
            "part": part.name,
            "core": part.core,
            "clock_hz": room.clock_hz,
            "part_flash_bytes": part.flash_bytes,
            "part_sram_bytes": room.whole_sram_bytes,
            "flash_bytes": build.flash_bytes,
            "sram_bytes": build.sram_bytes,
            "external_flash_bytes": build.external_bytes,
            "reserved_flash_bytes": room.reserved_flash_bytes,
            "reserved_sram_bytes": room.reserved_sram_bytes,
            "spare_flash_bytes": room.flash_bytes - build.flash_bytes,
            "spare_sram_bytes": room.sram_bytes - build.sram_bytes,
            "cycles": build.cycles,
            "latency_ms": fit.latency_ms,
            "timing": "predicted",
            "rough": fit.rough,
            "tight": tight is not None,
            "assumes": part.describe_timing(room.clock_hz),
            **energy_figures(energy_uj, draw, life),
            "price": price and price.amount,
            "priced_as": price and price.written,
            "order_codes": part.order_codes,
        }


def fit(
    model: str | Path | bytes,
    *,
    calibration: Any = None,
    input_shapes: InputShapes | None = None,
    accept_loss: bool = False,
    **question: Any,
) -> "pd.DataFrame":
    """Returns what `dse fit --json` lists. The other keywords are its options, and `updates`."""
    import pandas as pd

    if unknown := question.keys() - Question.__dataclass_fields__.keys():
        known = ", ".join(Question.__dataclass_fields__)
        raise InputError(f"dse.fit has no option {unknown.pop()}. It has {known}.")
    if isinstance(question.get("family"), str):
        question["family"] = [question["family"]]
    asked = Question(**{key: value for key, value in question.items() if value is not None})
    source = load_model(
        model,
        Data.of(calibration, "calibration"),
        input_shapes=input_shapes,
        options=input_options(asked.updates),
        accept_loss=accept_loss,
    )
    return pd.DataFrame(Listing(source, asked).rows(every=True))


def _reserve(memory: str, given: int | str | None) -> int:
    if given is None:
        return int(getattr(BOOT, memory))
    if str(given).strip().lower() in ("0", "0k"):
        return 0
    try:
        return parse_size(given)
    except ValueError as error:
        raise InputError(f"--reserve-{memory}: {error}") from None
