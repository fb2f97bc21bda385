"""What has to be said wherever a run's figures are shown."""

from collections.abc import Sequence

from dse.limits import tightness
from dse.results.runs.leaderboard import Row, headroom_for
from dse.results.runs.records import Manifest
from dse.stepping import cpu_share


def caption(manifest: Manifest) -> str:
    identity = manifest.identity
    parts = [f"{manifest.model_name} on {identity.board} at {identity.clock_hz / 1e6:g} MHz"]
    if identity.timing == "modelled" and not identity.has_wait_states:
        parts.append("cycles with no wait states")
    elif identity.timing == "modelled" and manifest.rough:
        parts.append("rough timing")
    if identity.input.delivery == "rows":
        parts.append("input delivered by rows")
    elif identity.input.delivery == "frames":
        parts.append("input delivered by frames")
    if identity.input.type == "uint8":
        parts.append("uint8 input")
    if manifest.limits:
        parts.append(f"limited to {manifest.limits}")
    return ", ".join(parts)


def caveats(manifest: Manifest, front: Sequence[Row]) -> list[str]:
    lines = list(manifest.notes)
    if manifest.identity.timing == "modelled":
        lines.append(_what_is_modelled(manifest))
    if manifest.identity.input.delivery == "rows":
        lines.append(
            "SRAM leaves out the input, which comes by rows: "
            "do not compare it with figures that hold the input."
        )
    if state_bytes := manifest.baseline and manifest.baseline.layout.state_bytes:
        lines.append(f"Latency is one step's, and SRAM includes {state_bytes:,} bytes of state.")
    if (period := manifest.identity.input.period) and front:
        fastest = min(front, key=lambda row: row["latency_ms"])
        lines.append(f"Trial {fastest['trial']} takes {cpu_share(fastest['latency_ms'], period)}.")
    if manifest.recipes:
        original = manifest.recipes[0]
        lines.append(
            f"The original's accuracy is {original.describe()}, computed on the host. "
            + "A trial with another recipe is a lossy model, and is exact against that model."
            * (len(manifest.recipes) > 1)
        )
    limit = manifest.limits.latency
    if tight := [r for r in front if tightness(r["latency_ms"], limit, headroom_for(r))]:
        lines.append(
            f"Warning: silicon can be {headroom_for(tight[0]):.0%} slower, and these trials would "
            f"then miss the latency limit: {', '.join(str(row['trial']) for row in tight)}."
        )
    return lines


def _what_is_modelled(manifest: Manifest) -> str:
    if not manifest.identity.has_wait_states:
        return (
            "An earlier dse modelled these cycles with no wait states, so silicon is slower. For "
            "the chip's own timing, search again into a new folder, with --from this one."
        )
    return (
        "Modelled latency is Renode's executed instructions, timed on a model of the chip"
        + (f" ({manifest.assumes})." if manifest.assumes else ".")
        + " It is rough: no measurement on silicon bears out this chip's model." * manifest.rough
    )
