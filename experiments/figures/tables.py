"""The tables that are worked out from several rows. Any other section is shown as it is."""

from collections.abc import Callable, Iterator

from experiments.figures import peers
from experiments.figures.markdown import millions, ratio, table
from experiments.figures.store import Row, Sections

_FAMILIES = ("pointwise", "dense", "depthwise", "fully connected", "add", "pooling")
_PUBLISHED = dict.fromkeys(model for model, _ in peers.PUBLISHED)
_CHIP_NAMES = {
    "nucleo-g0b1re": "G0B1 (M0+)",
    "nucleo-l4r5zi": "L4R5 (M4)",
    "nucleo-u575zi": "U575 (M33)",
    "nucleo-h7a3zi": "H7A3 (M7)",
    "disco-f746ng": "F746 (M7)",
}


def table_of(name: str, sections: Sections) -> str:
    view = _VIEWS.get(name)
    return table(view(sections) if view else sections[name].values())


def _headline(sections: Sections) -> Iterator[Row]:
    """A row for each build of a model that has published results, and a column for each board."""
    for model in _PUBLISHED:
        rows: dict[str, dict[str, str]] = {}
        for board, heading in _CHIP_NAMES.items():
            best = peers.PUBLISHED[model, board]
            for ours in sections["chips"].values():
                if (ours["model"], ours["board"]) == (model, board):
                    about = {"model": _label(ours), "file": _kilobytes(ours["file_bytes"])}
                    speed = f"{millions(ours['cycles'])}, {ratio(best.cycles, ours['cycles'])}"
                    cell = f"{speed}, {_kilobytes(ours['flash_bytes'])}"
                    rows.setdefault(_label(ours), about)[heading] = cell
        small, theirs = sections["smallest"][model]["sram_bytes"], peers.smallest(model)
        assert theirs
        rows[model]["a lean build's SRAM"] = f"{small:,} B, {ratio(theirs.sram_bytes, small)}"
        yield from rows.values()


def _label(build: Row) -> str:
    return ", ".join(filter(None, (build["model"], build["build"])))


def _kilobytes(size: int) -> str:
    return f"{size / 1000:,.0f} kB"


def _on_chips(sections: Sections) -> Iterator[Row]:
    rows = sections["chips"].values()
    for ours in sorted(rows, key=lambda row: (row["model"] not in _PUBLISHED, _label(row))):
        row = {
            "model": _label(ours),
            "board": f"`{ours['board']}`",
            "cycles": millions(ours["cycles"]),
            "prediction": f"{ours['prediction']:+.1%}",
            "SRAM": ours["sram_bytes"],
            "flash": ours["flash_bytes"],
        }
        if best := peers.PUBLISHED.get((ours["model"], ours["board"])):
            row["best published"] = f"{millions(best.cycles)}, {best.engine}"
            row["faster by"] = ratio(best.cycles, ours["cycles"])
        yield row


def _speed(sections: Sections) -> Iterator[Row]:
    for label, ours in sections["fastest"].items():
        row = {
            "model": label,
            "cycles": millions(ours["cycles"]),
            "SRAM": ours["sram_bytes"],
            "flash": ours["flash_bytes"],
        }
        if peer := peers.fastest(ours["model"]):
            row |= {
                "fastest peer": peer.engine,
                "its cycles": millions(peer.cycles),
                "its SRAM": peer.sram_bytes,
                "its flash": peer.flash_bytes,
                "faster by": ratio(peer.cycles, ours["cycles"]),
            }
        yield row


def _families(sections: Sections) -> Iterator[Row]:
    for label, ours in sections["fastest"].items():
        yield {
            "model": label,
            **{family: _fixed(ours["families"].get(family), 2) for family in _FAMILIES},
            "code missed": _fixed(ours.get("code_missed"), 3),
            "constants missed": millions(ours.get("constants_missed")),
        }


def _memory(sections: Sections) -> Iterator[Row]:
    for label, ours in sections["smallest"].items():
        row = {
            "model": label,
            "SRAM": ours["sram_bytes"],
            "cycles": millions(ours["cycles"]),
            "code missed": _fixed(ours.get("code_missed"), 3),
            "input": ours["input_bytes"],
        }
        if peer := peers.smallest(label):
            row |= {
                "smallest peer": peer.engine,
                "its SRAM": peer.sram_bytes,
                "smaller by": ratio(peer.sram_bytes, ours["sram_bytes"]),
            }
        yield row


def _fixed(value: float | None, decimals: int) -> str:
    return "" if value is None else f"{value:.{decimals}f}"


_VIEWS: dict[str, Callable[[Sections], Iterator[Row]]] = {
    "headline": _headline,
    "chips": _on_chips,
    "speed": _speed,
    "families": _families,
    "memory": _memory,
}
