import pytest

import hil
from dse.cli import main
from dse.errors import InputError, NoResultError
from tests.dse.simulated import SimulatedBoard, simulate


@pytest.fixture
def farm_file(monkeypatch):
    monkeypatch.setattr(hil, "load_farm", lambda path: path.stem)
    monkeypatch.setattr(
        hil, "timing_of", lambda board, farm: "measured" if farm == "shelf" else "modelled"
    )
    return "shelf.yaml"


def test_the_front_and_its_neighbours_are_measured_once(tmp_path, farm_file, capsys):
    modelled = simulate(tmp_path).run
    front = list(modelled.leaderboard().trial)
    with pytest.raises(NoResultError, match="--require-measured refuses"):
        modelled.pick(require_measured=True)

    shelf = SimulatedBoard(lambda *_: 1.3, timing="measured")
    for _ in range(2):
        run = simulate(tmp_path, {"confirm": {"farm": farm_file, "neighbours": 1}}, farm=shelf).run
    measured = [row for row in run.rows() if row["timing"] == "measured"]
    assert len(shelf.plans) == len(measured) == len(front) + 1
    assert [row["confirms"] for row in measured[:-1]] == front

    board = run.leaderboard()
    assert list(board[board.timing == "modelled"].trial) == front
    assert list(board[board.timing == "measured"].confirms) == front
    assert run.pick(require_measured=True)["timing"] == "measured"
    assert all(trial.user_attrs["timing"] == "modelled" for trial in run.study().best_trials)
    assert main(["leaderboard", str(run.path)]) == 0
    assert capsys.readouterr().out.count(" 1.30 ") == len(measured)
    assert "Modelled against measured" in run.folder.report.read_text()


def test_renode_confirms_nothing(tmp_path, farm_file):
    with pytest.raises(InputError, match="only Renode instances"):
        simulate(tmp_path, {"confirm": "virtual.yaml"})
