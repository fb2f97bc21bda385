"""The benchmark's results as Markdown."""

from collections.abc import Iterable, Mapping, Sequence

from experiments.benchmark import peers
from experiments.benchmark.measure import Figures

_FAMILIES = ("pointwise", "dense", "depthwise", "fully connected", "add", "pooling")


def speed(results: Mapping[str, Figures]) -> str:
    rows = []
    for label, ours in results.items():
        row = [label, _millions(ours.cycles), f"{ours.sram_bytes:,}", f"{ours.flash_bytes:,}"]
        if peer := peers.fastest(label.split(",")[0]):
            row += [peer.engine, _millions(peer.cycles), f"{peer.sram_bytes:,}"]
            row += [f"{peer.flash_bytes:,}", f"**{peer.cycles / ours.cycles:.2f}×**"]
        rows.append(row)
    head = "model|cycles|SRAM|flash|fastest peer|its cycles|its SRAM|its flash|faster by"
    return _table(head.split("|"), rows)


def details(results: Mapping[str, Figures]) -> str:
    rows = [
        [
            label,
            *(f"{ours.by_family[f]:.2f}" if f in ours.by_family else "" for f in _FAMILIES),
            f"{ours.plan.cycles / ours.cycles - 1:+.1%}",
            _share(ours.icache_miss_share),
            _millions(ours.flash_missed_bytes),
        ]
        for label, ours in results.items()
    ]
    return _table(["model", *_FAMILIES, "prediction", "code missed", "constants missed"], rows)


def memory(results: Sequence[tuple[str, Figures]]) -> str:
    rows = []
    for name, ours in results:
        by_rows = ours.plan.config.input.delivery == "rows"
        row = [name + ", input by rows" * by_rows, f"{ours.sram_bytes:,}", _millions(ours.cycles)]
        row += [_share(ours.icache_miss_share), f"{ours.plan.graph.inputs[0].nbytes:,}"]
        if (peer := peers.smallest(name)) and not by_rows:
            ratio = peer.sram_bytes / ours.sram_bytes
            row += [peer.engine, f"{peer.sram_bytes:,}", f"**{ratio:.2f}×**"]
        rows.append(row)
    head = "model|SRAM|cycles|code missed|input|smallest peer|its SRAM|smaller by"
    return _table(head.split("|"), rows)


def _millions(count: int | None) -> str:
    return "" if count is None else f"{count / 1e6:,.{3 if count < 1e6 else 2}f}M"


def _share(share: float | None) -> str:
    return "" if share is None else f"{share:.3f}"


def _table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    cells = [[*row, *[""] * (len(head) - len(row))] for row in rows]
    used = [column for column in range(len(head)) if any(row[column] for row in cells)]
    rule = ["---" if title == "model" or title.endswith("peer") else "--:" for title in head]
    lines = (" | ".join(row[column] for column in used) for row in (head, rule, *cells))
    return "\n".join(f"| {line} |" for line in lines)
