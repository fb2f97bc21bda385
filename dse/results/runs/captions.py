"""What has to be said wherever a run's figures are shown."""

from collections.abc import Iterable, Iterator, Sequence

from dse.limits import tightness
from dse.results.runs.choosing import headroom_for
from dse.results.runs.leaderboard import Row
from dse.results.runs.records import Absent, Cause, Contents, Manifest
from dse.stepping import cpu_share
from dse_base.sound import Mel

CAUSES: dict[Cause, str] = {
    "energy": "Left out, since the chip's energy is not known",
    "price": "Left out, since the chip has no price",
    "farm": "Left out, since the farm has no such board",
    "clock": "Skipped, since the chip cannot run at that clock",
    "region": "Left out, since the chip cannot hold the arena there",
    "fit": "Too large for the chip's memory or the limits",
    "limit": "Past a limit",
    "beaten": "Clearly beaten by others",
    "budget": "Left with no trial",
}
_OF_CHIPS = ("energy", "price", "farm", "region")
_NAMES_SHOWN = 8


def caption(contents: Contents) -> str:
    manifest, identity = contents.origin, contents.origin.identity
    parts = [manifest.label]
    if contents.is_choice:
        listed = [
            (m.model_name, m.identity.board, m.identity.clock_hz)
            for m in contents.candidates or [manifest]
        ]
        listed += [(each.model, each.board, each.clock_hz) for each in contents.absent]
        models, boards, clocks = (set(column) for column in zip(*listed, strict=True))
        rates = {f"{hertz / 1e6:g} MHz" for hertz in clocks}
        what = (
            f"Architectures of {manifest.model_name}"
            if contents.training
            else _few(models, "models")
        )
        parts = [f"{what} on {_few(boards, 'chips')} at {_few(rates, 'clocks')}"]
    elif identity.timing == "modelled" and not identity.has_wait_states:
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


def _few(names: set[str], plural: str) -> str:
    return f"{len(names)} {plural}" if len(names) > 1 else min(names)


def caveats(manifests: Sequence[Manifest], front: Sequence[Row]) -> list[str]:
    """`manifests` are those of the candidates that are shown."""
    if not manifests:
        return []
    first, models = manifests[0], {manifest.model_name: manifest for manifest in manifests}
    lines = [
        f"{name}: " * (len(models) > 1) + line
        for name, manifest in models.items()
        for line in _of_model(manifest)
    ]
    if len(models) > 1 and first.recipes and (kept := first.recipes[0].kept_back):
        lines = [
            f"Accuracy is that of the int8 model on {first.recipes[0].samples:,} samples, by which "
            "the search chose. That flatters the front, so quote the figure on the "
            f"{kept.samples:,} that were kept back."
        ]
    if modelled := [manifest for manifest in manifests if manifest.identity.timing == "modelled"]:
        lines.append(_what_is_modelled(modelled))
    if first.identity.input.delivery == "rows":
        lines.append(
            "SRAM leaves out the input, which comes by rows: "
            "do not compare it with figures that hold the input."
        )
    if front_end := first.identity.input.front_end:
        doubt = " It computes in float, whose cycles no silicon has borne out."
        lines.append("Every figure includes the front end." + doubt * isinstance(front_end, Mel))
    lines += _of_energy(manifests)
    if (period := first.identity.input.period) and front and len(manifests) == 1:
        fastest = min(front, key=lambda row: row["latency_ms"])
        lines.append(f"Trial {fastest['trial']} takes {cpu_share(fastest['latency_ms'], period)}.")
    tight = [r for r in front if tightness(r["latency_ms"], first.limits.latency, headroom_for(r))]
    for headroom in sorted(set(map(headroom_for, tight))):
        trials = ", ".join(str(row["trial"]) for row in tight if headroom_for(row) == headroom)
        lines.append(
            f"Warning: silicon can be {headroom:.0%} slower, and these trials would "
            f"then miss the latency limit: {trials}."
        )
    return lines


def describe_absent(absent: Sequence[Absent]) -> str:
    """Returns a line for each cause, with the chips that it concerns or with one example."""
    lines = []
    for cause, words in CAUSES.items():
        if own := [each for each in absent if each.cause == cause]:
            names = _listed(each.board for each in own) if cause in _OF_CHIPS else own[0].label
            such = ", such as" if len(own) > 1 and cause not in _OF_CHIPS else ":"
            count = f"{len(own):,} candidate{'s' * (len(own) > 1)}"
            lines.append(f"{words}: {count}{such} {names}. {own[0].reason}")
    return "\n".join(lines)


def _listed(names: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(names))
    more = len(distinct) - _NAMES_SHOWN
    return ", ".join(distinct[:_NAMES_SHOWN]) + f" and {more:,} more" * (more > 0)


def _of_model(manifest: Manifest) -> Iterator[str]:
    yield from manifest.notes
    if state_bytes := manifest.baseline and manifest.baseline.layout.state_bytes:
        yield f"Latency is one step's, and SRAM includes {state_bytes:,} bytes of state."
    if manifest.recipes:
        whose = "The original's" if manifest.recipes[0].held_out else "The"
        yield (
            f"{whose} accuracy is {manifest.recipes[0].describe()}, computed on the host."
            + " A trial with another recipe is a lossy model, and is exact against that model."
            * (len(manifest.recipes) > 1)
        )
        if kept := manifest.recipes[0].kept_back:
            yield f"On the data that was kept back from the search, it is {kept.describe()}."


def _of_energy(manifests: Sequence[Manifest]) -> Iterator[str]:
    for draw in dict.fromkeys(manifest.draw for manifest in manifests if manifest.draw):
        chips = _listed(m.identity.board for m in manifests if m.draw == draw)
        error = f" It is good to ± {draw.error:.0%}." if draw.error else ""
        yield f"Energy on {chips} follows from the cycles, by {draw.source}.{error}"


def _what_is_modelled(manifests: Sequence[Manifest]) -> str:
    manifest, *others = manifests
    if others:
        rough = _listed(each.identity.board for each in manifests if each.rough)
        return (
            "Modelled latency is Renode's executed instructions, timed on a model of each chip."
            + f" It is rough for {rough}: no measurement on silicon bears it out." * bool(rough)
        )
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
