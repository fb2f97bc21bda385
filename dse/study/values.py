"""What Optuna is told of a trial."""

from collections.abc import Sequence

from dse.results.runs.leaderboard import row_of
from dse.results.runs.records import Manifest, Record
from dse.search_spaces.fronts import Objectives


def objective_values(record: Record, manifest: Manifest) -> list[float]:
    return Objectives(manifest.identity.objectives).values(row_of(record, manifest))


def build_values(record: Record, manifest: Manifest) -> list[float]:
    """What a sampler is told."""
    return Objectives(manifest.identity.objectives).of_builds().values(row_of(record, manifest))


def constraint_values(record: Record, manifest: Manifest) -> dict[str, float]:
    """Optuna's constraints, which are met at zero or less."""
    excess = manifest.limits_for(record.arena_region).excess(row_of(record, manifest))
    # A confirming measurement stays off the front of the modelled trials around it.
    other_timing = record.timing != manifest.identity.timing
    return {"limits": max(excess.values()), "other_timing": float(other_timing)}


def scaled_layer_cycles(layer_cycles: Sequence[int], cycles: int | None) -> list[float]:
    """The traced build's layer times, made to add up to the timed build's total."""
    total = sum(layer_cycles)
    return [share * (cycles or 0) / total for share in layer_cycles] if total else []
