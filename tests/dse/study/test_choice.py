"""One study over several models, chips and clocks."""

import hashlib
import shutil
from contextlib import nullcontext

import numpy as np
import pytest

import codegen
import dse
import hil
from codegen.importer.boundary import real_values
from dse import data, oracle
from dse.cli import main
from dse.limits import Limits
from dse.objectives import OBJECTIVES
from dse.results.runs import choosing
from dse.study.candidates import prepare
from dse.study.experiment import load_experiment
from dse.study.progress import Progress
from dse.study.runner import search
from dse.tflite.writer import Writer, serialize
from dse_base.yaml_file import read_yaml
from experiments.search_benchmark.choice import build_everything, share_of_front
from tests.dse.simulated import PLAIN_ROW, SimulatedBoard, distortion, simulate
from tests.dse.study.choice import CHIPS, classifier, study, write_choice


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return study(tmp_path_factory.mktemp("choice"))


def causes(run):
    return {(a.model, a.board, a.clock_hz // 10**6): a.cause for a in run.contents.absent}


def test_every_candidate_has_trials_or_a_reason(run, capsys):
    board, absent = run.leaderboard(all=True), causes(run)
    tried = set(zip(board.model, board.board, board.clock_hz // 10**6, strict=True))
    assert len(tried) + len(absent) == 2 * 4 * 2
    assert tried.isdisjoint(absent)
    assert {(name, "nucleo-h7a3zi", 160) for name in ("small", "large")} < tried
    assert absent["large", "nucleo-l4r5zi", 160] == "clock"
    assert absent["large", "nucleo-l4r5zi", 16] == "beaten"
    assert absent["large", "STM32G431xB", 16] == "energy"
    assert main(["leaderboard", str(run.path)]) == 0
    assert "energy is not known: 4 candidates: STM32G431xB." in capsys.readouterr().out
    assert len(run.absent()) == len(absent)


def test_a_row_has_its_own_candidates_figures(run):
    folder = run.path.parent
    for row in run.rows():
        picojoules = {"nucleo-u575zi": 154, "nucleo-h7a3zi": 486}[row["board"]]
        assert row["energy_uj"] == pytest.approx(row["cycles"] * picojoules / 1e6)
        assert row["latency_ms"] == pytest.approx(row["cycles"] / row["clock_hz"] * 1000, abs=1e-6)
        assert row["price"] == {"nucleo-u575zi": 7, "nucleo-h7a3zi": 11}[row["board"]]
    for name, accuracy in run.leaderboard().groupby("model").accuracy.first().items():
        assert accuracy == dse.evaluate(folder / f"{name}.tflite", folder / "test.npz").accuracy
    assert run.study().metric_names == ["latency_ms", "accuracy", "energy_uj"]


def test_an_export_is_of_the_chosen_model_and_chip(run, tmp_path):
    moved = dse.load_run(shutil.copytree(run.path, tmp_path / "moved"))
    row = moved.export(tmp_path / "lib", minimize="energy", min_accuracy="99%")
    assert (row["model"], row["board"]) == ("large", "nucleo-u575zi")
    stored = read_yaml(tmp_path / "lib/config.yaml")
    assert stored["model"]["sha256"] == hashlib.sha256(classifier(32)).hexdigest()
    assert stored["figures"]["board"] == "nucleo-u575zi"
    assert moved.pick(minimize="latency")["model"] == "small"
    assert moved.pick()["model"] == "large"
    with pytest.raises(dse.NoResultError, match=r"small on nucleo-u575zi .*price 40.0% over"):
        moved.pick(max_price=5)
    with pytest.raises(dse.InputError, match="speed is no objective"):
        moved.pick(minimize="speed")


def test_a_resume_may_add_candidates_but_not_drop_them(tmp_path):
    one = {"model": str(tmp_path / "small.tflite"), "board": CHIPS[1], "clock": "160MHz"}
    before = study(tmp_path, one | {"search.trials": 2}).rows()
    board = SimulatedBoard()
    after = study(tmp_path, {"search.trials": 6}, board=board).rows()
    assert [row["cycles"] for row in after[:2]] == [row["cycles"] for row in before]
    assert len(board.plans) == 4
    assert {row["model"] for row in after} == {"small", "large"}
    with pytest.raises(dse.InputError, match=r"another board \(nucleo-h7a3zi; .*Or list both"):
        study(tmp_path, {"board": CHIPS[:2]})
    own = load_experiment(tmp_path / "run/experiment.yaml", {"search.trials": 7})
    again = search(prepare(own), tmp_path / "run", Progress(), None, lambda *_: nullcontext(board))
    assert [row["model"] for row in again.run.rows()[:6]] == [row["model"] for row in after]


def test_an_interrupted_study_builds_nothing_twice_and_another_starts_from_it(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        study(tmp_path, board=SimulatedBoard(trouble={3: KeyboardInterrupt()}))
    records = study(tmp_path).folder.read_records()
    assert len({(record.candidate, record.code_key) for record in records}) == len(records) == 8
    assert len(study(tmp_path / "next", {"search.trials": 2}, start_from=tmp_path / "run").rows())


@pytest.mark.sweep(every=2)
@pytest.mark.parametrize(
    "objectives", [["latency", "energy", "price"], ["latency", "sram", "price"]]
)
def test_few_trials_find_the_exhaustive_front(tmp_path, objectives):
    updates = {
        "model": str(tmp_path / "large.tflite"),
        "objectives": objectives,
        "power.cycle_energy": {"G4": "160uA/MHz"},
        "search.trials": 10,
    }
    found = study(tmp_path, updates, board=SimulatedBoard(distortion(1.03))).rows()
    whole = prepare(load_experiment({}, write_choice(tmp_path) | updates))
    board = SimulatedBoard(distortion(1.03))
    everything = build_everything(whole, tmp_path, lambda *_: nullcontext(board))
    assert share_of_front(found, everything, objectives) > 0.98


def test_a_family_is_all_its_parts_and_the_smallest_of_twins_is_built(tmp_path):
    updates = {"board": "G03", "clock": None, "objectives": ["latency"], "search.trials": 1}
    run = study(tmp_path, updates | {"model": str(tmp_path / "large.tflite")})
    assert {cause for (_, part, _), cause in causes(run).items() if part[-1] == "8"} == {"beaten"}
    assert run.rows()[0]["board"].startswith("STM32G03")


def test_codes_are_rescaled_for_a_model_with_another_input_scale(tmp_path):
    write_choice(tmp_path)
    file = Writer.editing(classifier(32))
    codes = file.graph.tensors[file.graph.inputs[0]].quantization
    codes.zeroPoint = codes.zeroPoint + 40
    (tmp_path / "other.tflite").write_bytes(other := serialize(file.model))
    models = [str(tmp_path / name) for name in ("large.tflite", "other.tflite")]
    scorer = (
        prepare(load_experiment({}, write_choice(tmp_path) | {"model": models})).models[1].scorer
    )
    ((scored, _),) = scorer.on_all_samples(print)
    first, second = (codegen.load(model).inputs[0] for model in (classifier(32), other))
    stored = np.load(tmp_path / "test.npz")
    codes = data.quantize(real_values(first, stored["x"]), second.spec)
    answers = [oracle.run(other, [each[None]]).outputs[0].argmax() for each in codes]
    assert scored.accuracy == 100 * np.mean(answers == stored["labels"])


@pytest.mark.parametrize(
    ("updates", "error", "words"),
    [
        ({"board": ["G0", "STM32G999"]}, dse.InputError, "STM32G999 is not a known STM32 part"),
        ({"board": []}, dse.InputError, "board: the list is empty"),
        ({"clock": ["900MHz"]}, dse.InputError, "No chip in the list can be used"),
        ({"board": CHIPS[3], "clock": None}, dse.InputError, "energy of STM32G431xB is not known"),
        ({"prices": None, "limits.price": 4}, dse.InputError, "price needs a table"),
        ({"limits.sram": 100}, dse.NoResultError, r"Too large .* It needs [\d,]+ B of SRAM"),
        ({"limits.latency": "1us"}, dse.NoResultError, r"At best its latency is [\d.]+ ms"),
        (
            {"other": classifier(8, classes=5)},
            dse.InputError,
            "other: .*5 classes, and small has 4",
        ),
        ({"other": classifier(8, size=10)}, dse.InputError, r"other: .*\(40, 12, 12, 3\), but"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_the_cause_and_write_nothing(tmp_path, updates, error, words):
    if "other" in updates:
        (tmp_path / "other.tflite").write_bytes(updates["other"])
        updates = {"model": [str(tmp_path / f"{name}.tflite") for name in ("small", "other")]}
    with pytest.raises(error, match=words):
        study(tmp_path, updates)
    assert not (tmp_path / "run").exists()


def test_only_chips_that_the_farm_has_are_confirmed(tmp_path, monkeypatch):
    def timing_of(board, farm):
        if farm and board.name != "nucleo-u575zi":
            raise hil.HilError("The farm has none.")
        return "measured" if farm else "modelled"

    monkeypatch.setattr(hil, "load_farm", lambda path: path.stem)
    monkeypatch.setattr(hil, "timing_of", timing_of)
    shelf = SimulatedBoard(lambda *_: 1.3, timing="measured")
    run = study(tmp_path, {"confirm": "shelf.yaml", "search.trials": 5}, farm=shelf)
    assert {row["board"] for row in run.rows() if row["timing"] == "measured"} == {"nucleo-u575zi"}
    assert run.pick(minimize="latency")["timing"] == "modelled"
    assert run.pick(minimize="energy")["timing"] == "measured"
    assert run.pick(minimize="latency", require_measured=True)["timing"] == "measured"
    on_farm = study(tmp_path / "farm", {"farm": "shelf.yaml", "search.trials": 2}, farm=shelf)
    assert causes(on_farm)["small", "nucleo-h7a3zi", 160] == "farm"


@pytest.mark.parametrize(("deadline", "trial"), [("16ms", 0), ("12ms", 1), ("10.5ms", 2)])
def test_each_row_keeps_its_own_headroom(deadline, trial):
    kinds = [{"rough": True}, {}, {"timing": "measured"}]
    rows = [
        PLAIN_ROW | kind | {"trial": n, "candidate": str(n), "latency_ms": 10, "price": n + 1}
        for n, kind in enumerate(kinds)
    ]
    row = choosing.pick(rows, Limits(latency=deadline), Limits(), goal=OBJECTIVES["price"])
    assert row["trial"] == trial


def test_one_candidate_may_trade_energy_too(tmp_path):
    run = simulate(tmp_path, {"objectives": ["sram", "energy"], "search.trials": 3}).run
    assert run.pick(minimize="energy")["energy_uj"] == run.leaderboard().energy_uj.min()
