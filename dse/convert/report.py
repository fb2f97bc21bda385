"""Prints what a conversion did and how close it came."""

import math
from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from dse.convert.accuracy import LayerError, OutputError
from dse.convert.conversion import Conversion
from dse_base.text import printable

_WORST_LAYERS = 5


def print_boundary(conversion: Conversion) -> None:
    for role, port, shape, kind in conversion.boundary():
        was = f" (channels last; the source has {_shape(port.shape)})" * port.channels_first
        print(f"  {role:<6} {printable(port.name)}: {_shape(shape)}{was}, {kind}")


def print_comparison(results: Sequence[OutputError]) -> None:
    _print_table(
        ("output", "relative L2", "least cosine", "top-1 agrees", "max error", "of spread", ""),
        (
            (
                each.name,
                _percent(each.relative_l2),
                f"{each.cosine:.4f}",
                "-" if each.top1_agreement is None else f"{each.top1_agreement:.1%}",
                f"{each.max_error:.3g}",
                _percent(each.spread_error),
                _verdict(each),
            )
            for each in results
        ),
    )


def _verdict(error: OutputError) -> str:
    if not error.judged:
        return "state"
    if error.within_tolerance:
        return "within"
    if error.is_ruined:
        return f"lost: {', '.join(error.lost_parts[:3])}" if error.lost_parts else "ruined"
    return f"{error.outside} of {error.count} outside {error.atol:.3g} + {error.rtol * 100:g}%"


def print_worst_layers(layers: Sequence[LayerError]) -> None:
    worst = [each for each in layers[:_WORST_LAYERS] if each.after > each.before]
    if worst:
        print("\nLayers that lose most (relative L2 against float):")
        _print_table(
            ("layer", "at its input", "at its output"),
            (
                (f"{e.index} {e.operator} {e.name[-60:]}", _percent(e.before), _percent(e.after))
                for e in worst
            ),
        )


def _print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(box=None, padding=(0, 0, 0, 2))
    for index, heading in enumerate(headings):
        table.add_column(heading, justify="right" if index and heading else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    console = Console()
    (console if console.is_terminal else Console(width=200)).print(table)


def _shape(shape: Sequence[int]) -> str:
    return "×".join(map(str, shape)) or "scalar"


def _percent(share: float) -> str:
    return f"{share:.1%}" if math.isfinite(share) else "-"
