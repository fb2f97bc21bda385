"""On a core with no DSP extension, the planner prices the code that will really run."""

import shutil

import pytest

import boards
import codegen
import hil
from dse.verify import Check
from experiments.benchmark import seeded


@pytest.mark.slow
@pytest.mark.parametrize(("core", "clock"), [("cortex-m0plus", "64MHz"), ("cortex-m3", "72MHz")])
def test_predicted_cycles_are_within_a_tenth_of_modelled_ones(tmp_path, core, clock):
    folder = shutil.copytree(boards.load("virtual-m4").folder, tmp_path / "small")
    text = (folder / "board.yaml").read_text().replace("fpu: fpv4-sp-d16\n", "")
    (folder / "board.yaml").write_text(text.replace("cortex-m4", core).replace("120MHz", clock))
    board = boards.load(str(folder))
    with hil.Bench(hil.BuildTarget(board, hil.Toolchain.find())) as bench:
        for model in (seeded.keywords(), seeded.pictures()):
            plan, check = codegen.plan(codegen.load(model), target=board.target()), Check(model)
            run = bench.run(check.job(plan))
            assert not (run.error or check.difference(plan, run))
            assert run.flash_bytes <= plan.flash_bytes
            assert plan.cycles == pytest.approx(run.cycles, rel=0.10)
