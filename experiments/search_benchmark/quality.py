"""How much of the best front each sampler finds, on replayed layer times."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from statistics import median

import numpy as np

import codegen
from dse.search_spaces.draft import Draft, config_key
from dse.search_spaces.fronts import Points, hypervolume, non_dominated
from dse.study.experiment.schema import Search
from dse.study.proposer import Proposal
from dse.study.runner import make_proposer
from dse.study.setup import Setup
from dse.study.starting_points import enqueue_standard_builds
from experiments.figures import Row
from experiments.search_benchmark.replay import Factor, ReplayBoard, distorted, replayed_cycles

GUIDED_TRIALS = 40


def compare(
    setup: Setup, recorded: Factor, seeds: int, blind_trials: int
) -> Iterator[tuple[str, Row]]:
    def searches(sampler: str, trials: int, factor: Factor) -> list[list[Draft]]:
        options = {"sampler": sampler, "trials": trials}
        return [
            replay_search(setup, factor, Search.model_validate(options | {"seed": seed}))
            for seed in range(seeds)
        ]

    blind = (f"`{sampler}`, {blind_trials}" for sampler in ("nsga2", "random"))
    heads = (f"`guided`, {GUIDED_TRIALS} trials", *blind, "cost model alone")
    at_random = searches("random", blind_trials, recorded)  # the same on every board
    for board, factor in (("Renode", recorded), ("distorted", distorted(recorded, seed=0))):
        methods = [
            searches("guided", GUIDED_TRIALS, factor),
            searches("nsga2", blind_trials, factor),
            at_random,
            [planned_front(setup, None)],
        ]
        columns = [[figures(found, factor) for found in method] for method in methods]
        everything = np.vstack([figures(planned_front(setup, factor), factor), *chain(*columns)])
        front = everything[non_dominated(everything)]
        far = front.max(axis=0) * 1.1
        near = np.array([front[:, 0].min() * 1.5, far[1]])
        for name, reference in (("near", near), ("far", far)):
            whole = hypervolume(front, reference)
            shares = (median(hypervolume(p, reference) for p in each) / whole for each in columns)
            yield (
                f"{setup.model.name} {board} {name}",
                {
                    "model": setup.model.name,
                    "board": board,
                    "reference point: cycles, SRAM bytes": (
                        f"{name}: {reference[0] / 1e6:,.1f}M, {reference[1]:,.0f}"
                    ),
                    **{head: f"{share:.1%}" for head, share in zip(heads, shares, strict=True)},
                },
            )


def figures(drafts: Sequence[Draft], factor: Factor) -> Points:
    return np.array([(sum(replayed_cycles(c, factor)), c.sram_bytes) for c in drafts])


def planned_front(setup: Setup, correction: Factor | None) -> list[Draft]:
    plans = codegen.front(setup.model.graph, codegen.Config(), correction)
    return [Draft.of(plan.config, plan) for plan in plans]


def replay_search(setup: Setup, factor: Factor, search: Search) -> list[Draft]:
    """The real proposer and sampler, with as many trials in flight as one board has."""
    setup = replace(setup, experiment=setup.experiment.model_copy(update={"search": search}))
    proposer = make_proposer(setup, generate=lambda plan: {"config": config_key(plan.config)})
    enqueue_standard_builds(proposer)
    flights: deque[Proposal] = deque()
    tried: list[Draft] = []
    while True:
        while (
            len(flights) < ReplayBoard.capacity
            and len(tried) + len(flights) < (search.trials or 0)
            and (proposal := proposer.ask())
        ):
            flights.append(proposal)
        if not flights:
            return tried
        landed = flights.popleft()
        tried.append(Draft.of(landed.plan.config, landed.plan))
        cycles = replayed_cycles(tried[-1], factor)
        proposer.tell(landed, (sum(cycles), landed.plan.sram_bytes), layer_cycles=cycles)
