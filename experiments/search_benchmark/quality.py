"""How much of the best front each sampler finds, on replayed layer times."""

from collections import deque
from dataclasses import replace
from statistics import median

import numpy as np

import codegen
from dse.experiment.schema import Search
from dse.search_spaces.candidate import config_key
from dse.search_spaces.hypervolume import Points, hypervolume, non_dominated
from dse.study.proposer import Proposal
from dse.study.runner import make_proposer
from dse.study.setup import Setup
from dse.study.starting_points import enqueue_standard_builds
from experiments.search_benchmark.replay import Factor, ReplayBoard, distorted, replayed_cycles

GUIDED_TRIALS = 40


def head(blind_trials: int) -> tuple[str, ...]:
    return (
        *("model", "board", "reference point", f"guided, {GUIDED_TRIALS}"),
        *(f"nsga2, {blind_trials}", f"random, {blind_trials}", "cost model alone"),
    )


def compare(setup: Setup, recorded: Factor, seeds: int, blind_trials: int) -> list[list[str]]:
    rows = []
    for board, factor in (("Renode", recorded), ("distorted", distorted(recorded, seed=0))):
        budgets = {"guided": GUIDED_TRIALS, "nsga2": blind_trials, "random": blind_trials}
        columns = [
            [
                replay_search(setup, factor, Search.model_validate(options | {"seed": seed}))
                for seed in range(seeds)
            ]
            for options in ({"sampler": name, "trials": n} for name, n in budgets.items())
        ]
        columns.append([planned_front(setup, factor, None)])
        found = [points for column in columns for points in column]
        best = np.vstack([planned_front(setup, factor, factor), *found])
        reference = best[non_dominated(best)].max(axis=0) * 1.1
        whole = hypervolume(best, reference)
        shares = [[hypervolume(points, reference) / whole for points in c] for c in columns]
        rows.append(
            [
                *(setup.model.name, board, f"{reference[0] / 1e6:.1f}M, {reference[1]:,.0f} B"),
                *(f"{median(s):.2%}" + (f" ({min(s):.2%})" if len(s) > 1 else "") for s in shares),
            ]
        )
    return rows


def planned_front(setup: Setup, factor: Factor, correction: Factor | None) -> Points:
    graph = setup.model.graph
    plans = [
        codegen.plan(graph, p.config) for p in codegen.front(graph, codegen.Config(), correction)
    ]
    return np.array([(sum(replayed_cycles(plan, factor)), plan.sram_bytes) for plan in plans])


def replay_search(setup: Setup, factor: Factor, search: Search) -> Points:
    """The real proposer and sampler, with as many trials in flight as one board has."""
    setup = replace(setup, experiment=setup.experiment.model_copy(update={"search": search}))
    proposer = make_proposer(setup, generate=lambda plan: {"config": config_key(plan.config)})
    enqueue_standard_builds(proposer)
    flights: deque[Proposal] = deque()
    points: list[tuple[float, float]] = []
    while True:
        while (
            len(flights) < ReplayBoard.capacity
            and len(points) + len(flights) < (search.trials or 0)
            and (proposal := proposer.ask())
        ):
            flights.append(proposal)
        if not flights:
            return np.array(points)
        landed = flights.popleft()
        cycles = replayed_cycles(landed.plan, factor)
        points.append((sum(cycles), landed.plan.sram_bytes))
        proposer.tell(landed, points[-1], layer_cycles=cycles)
