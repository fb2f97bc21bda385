"""Runs the soak and prints its result. Exit status 1 if a promise was broken."""

import argparse
import json
import os
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import boards
import codegen
import hil
from dse import load_run
from dse.models.make import Network
from dse.results.runs.records import ORIGINAL, Record
from dse.verify import Check
from experiments import figures
from experiments.soak.commands import SoakError, adopt_orphans, end_survivors
from experiments.soak.night import Night
from experiments.soak.nodes import HEAD, MEMBER, TwoNodes
from hil.farm.events import read_events
from hil.farm.hosts.local import ThisProcess
from tests.stand_ins.board import FakeBoard

BOARD = "nucleo-l4r5zi"
HOSTS = {"fake-1": HEAD, "fake-2": MEMBER, "fake-3": MEMBER}
SETTINGS = {"erase_budget": 10_000, "repeats": 3, "quarantine": "3s", "timeout": "3s"}


def tiny_model() -> bytes:
    """Quick to build and to run, with thousands of schedules."""
    net = Network(seed=1)
    x = net.conv(net.input((1, 12, 12, 3)), 8, 3, activation="relu6")
    x = net.add(x, net.conv(net.depthwise(x, 3, activation="relu6"), 8))
    return net.build(net.conv(net.depthwise(x, 3, 2, activation="relu6"), 4))


def soak(folder: Path, trials: int, every: int, keep_figures: bool = False) -> list[str]:
    """Prints what happened, and returns the promises that were broken."""
    adopt_orphans()
    os.environ["XDG_STATE_HOME"] = str(folder / "state")  # Stand-ins wear out no real flash.
    (folder / "model.tflite").write_bytes(tiny_model())
    search = {"trials": trials, "sampler": "random"}
    experiment = {"model": "model.tflite", "board": BOARD, "farm": "farm.yaml", "search": search}
    (folder / "soak.yaml").write_text(json.dumps(experiment))
    started = time.monotonic()
    try:
        with ExitStack() as stack:
            ports = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="dse-soak-")))
            with ThreadPoolExecutor() as threads:
                made = threads.map(lambda name: FakeBoard(boards.load(BOARD), ports, name), HOSTS)
                shelf = [stack.enter_context(closing(fake)) for fake in made]
            with closing(TwoNodes(folder)) as nodes:
                entries = [fake.farm_entry(host=HOSTS[fake.name]) for fake in shelf]
                farm = SETTINGS | nodes.farm_settings | {"boards": entries}
                (folder / "farm.yaml").write_text(json.dumps(farm))
                night = Night(folder, nodes, shelf)
                night.carry_out(trials, every, lambda line: print(line, file=sys.stderr))
            minutes = (time.monotonic() - started) / 60
            records = night.run.read_records()
            differing = differ_without_faults(folder, shelf, records)
    finally:
        survivors = end_survivors()

    final = {record.trial: record for record in records}
    lost = {*night.announced, *night.seen} - final.keys()
    lost |= {trial for trial, record in night.seen.items() if final.get(trial) != record}
    counts = {
        "finished trials lost or changed": len(lost),
        "trials recorded twice": len(records) - len({record.code_key for record in records}),
        "trials announced twice": len(night.announced) - len(set(night.announced)),
        "trials short of the budget, or past it": abs(trials - len(records)),
        "trials failed or inexact": sum(record.outcome != "exact" for record in records),
        "trials whose figures differ without faults": len(differing),
        "processes left": len(survivors),
    }
    stations = Counter(record.station for record in records)
    print(f"{len(records)} trials in {minutes:.0f} min: {_tally(stations)}")
    print(f"{night.struck.total()} faults: {_tally(night.struck)}")
    print(f"events: {_tally(Counter(event.kind for event in read_events(night.run.path)))}")
    for name, count in counts.items():
        print(f"{name}: {count}")
    if keep_figures:
        facts = {"trials": len(records), "minutes": round(minutes), "faults": night.struck.total()}
        rows = {name: {"count of": name, "result": n} for name, n in (facts | counts).items()}
        figures.record("soak", rows)
    broken = [name for name, count in counts.items() if count]
    return [*broken, *night.complaints, *differing, *survivors]


def differ_without_faults(
    folder: Path, shelf: Sequence[FakeBoard], records: Sequence[Record]
) -> list[str]:
    """Plans, builds and measures every exact trial's Config again, on healthy boards."""
    for fake in shelf:
        fake.faults.clear()
    calm = SETTINGS | {"boards": [fake.farm_entry() for fake in shelf]}
    (folder / "calm.yaml").write_text(json.dumps(calm))
    run = load_run(folder / "run")
    model = run.model_of(ORIGINAL, run.contents.first)
    check, target = Check(model.data), hil.BuildTarget(boards.load(BOARD), hil.Toolchain.find())
    waiting = [record for record in records if record.outcome == "exact"]
    flying: dict[int, Record] = {}
    differing = []
    with hil.Pool(target, hil.load_farm(folder / "calm.yaml"), make_hosts=ThisProcess) as pool:
        while waiting or flying:
            while waiting and len(flying) < pool.capacity:
                record = waiting.pop()
                plan = codegen.plan(model.graph, run.folder.read_detail(record.trial).config)
                flying[pool.submit(check.job(plan))] = record
            for ticket, again in pool.wait():
                record = flying.pop(ticket)
                if _figures(record) != _figures(again):
                    differing.append(f"trial {record.trial}: {_figures(record)}, {_figures(again)}")
    return differing


def _figures(of: Record | hil.Measurement) -> tuple[int | None, ...]:
    return of.cycles, of.cycles_spread, of.sram_bytes, of.flash_bytes


def _tally(counts: Counter[str]) -> str:
    return ", ".join(f"{name} ×{count}" for name, count in sorted(counts.items()))


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m experiments.soak", description=__doc__)
    parser.add_argument("out", type=Path, help="a new folder, for the run and the logs")
    parser.add_argument("--trials", type=int, default=300)
    parser.add_argument("--every", type=int, default=10, help="trials from one fault to the next")
    parser.add_argument("--record", action="store_true", help="keep the counts in the docs")
    options = parser.parse_args()
    if options.out.exists():
        parser.error(f"{options.out} exists already: name a new folder.")
    if options.trials < 1 or options.every < 2:
        parser.error("give at least 1 trial, and a fault every 2 trials at the most.")
    options.out.mkdir(parents=True)
    try:
        broken = soak(options.out.absolute(), options.trials, options.every, options.record)
    except (SoakError, hil.HilError) as error:
        broken = [str(error)]
    print("\n".join(f"FAILED: {line}" for line in broken) or "passed")
    return int(bool(broken))


if __name__ == "__main__":
    sys.exit(main())
