"""Sizes and durations as they are shown. `boards.units` reads them."""


def format_size(size_bytes: float) -> str:
    """An exact count, such as `28,000 B`."""
    return f"{size_bytes:,.0f} B"


def format_limit(size_bytes: int) -> str:
    """As it was probably typed: `256 KiB`, or `28,000 B`."""
    return format_size(size_bytes) if size_bytes % 1024 else f"{size_bytes // 1024:,} KiB"


def format_seconds(seconds: float) -> str:
    """A rounded duration, such as `42 s`, `7 min` or `1 h 05 min`."""
    if seconds < 90:
        return f"{seconds:.0f} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours} h {minutes:02} min" if hours else f"{minutes} min"
