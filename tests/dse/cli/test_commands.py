import json
import subprocess
import sys
from pathlib import Path

import pytest

import dse
import hil
from tests.dse.simulated import simulate, small_model, write_model

RUN = "run vww.yaml -u model=small.tflite -u search.trials=6"


def test_from_a_run_to_a_library(command):
    out, err = command(RUN)
    assert "[6/6] trial 5: " in err
    assert "\x1b" not in out + err
    assert "modelled" in out
    front = json.loads(command("leaderboard runs/vww --json").out)
    assert [row["latency_ms"] for row in front] == sorted(row["latency_ms"] for row in front)
    assert len(json.loads(command("leaderboard runs/vww --all --json").out)) == 6
    smallest = front[-1]
    picked = command(f"pick runs/vww --max-sram {smallest['sram_bytes']} --json")
    assert json.loads(picked.out) == smallest
    assert "headroom" not in command("pick runs/vww --max-latency 1s").err
    tight = front[0]["latency_ms"] * 1.02
    assert "2% of headroom" in command(f"pick runs/vww --max-latency {tight}ms").err
    assert "nearest misses" in command("pick runs/vww --max-sram 1k", 1).err
    assert "modelled" in command("export runs/vww --require-measured -o lib", 1).err
    assert "no trial 6" in command("export runs/vww --trial 6 -o lib", 2).err
    assert "not both" in command("export runs/vww --trial 1 --max-sram 1M -o lib", 2).err
    assert "Did you mean runs/vww?" in command("leaderboard runs", 2).err
    command(out.splitlines()[-1].strip().removeprefix("dse "))
    assert Path("vww-lib/model.h").exists()


@pytest.mark.slow
def test_runs_are_compared_and_rows_are_labelled(command):
    command(RUN)
    assert "delivered by rows" in command(f"{RUN} -u input.delivery=rows --out camera").out
    lines = command("leaderboard runs/vww camera").out.splitlines()
    assert [line.split()[:3] for line in lines[-2:]] == [
        ["runs/vww", "modelled", "whole"],
        ["camera", "modelled", "rows"],
    ]
    rows = json.loads(command("leaderboard runs/vww camera --json").out)
    assert {row["run"] for row in rows} == {"runs/vww", "camera"}
    compiled = command("compile small.tflite -u input.delivery=rows -u input.type=uint8 -o lib")
    assert "delivered by rows" in compiled.out
    assert "model_run_rows" in Path("lib/model.h").read_text()


def test_when_no_trial_meets_the_limits(command):
    out, _ = command(f"{RUN} -u limits.latency=1us", 1)
    assert "nearest misses" in out


@pytest.mark.parametrize(
    ("trouble", "status"), [(KeyboardInterrupt(), 130), (hil.FarmExhausted("No board is left."), 2)]
)
def test_a_stopped_run_says_how_to_go_on(command, board, trouble, status):
    board.trouble = {3: trouble}
    assert "the same command resumes" in command(RUN, status).err


@pytest.mark.slow
def test_stand_in_weights_are_announced(command):
    assert "dse models fetch" in command("run vww.yaml -u search.trials=1").err
    assert "dse models fetch" in command("export runs/vww -o lib").err
    assert "stand-in" in Path("lib/model.h").read_text()


def test_from_python(command):
    run = dse.run({"model": "small.tflite"}, {"search.trials": 4}, progress=False)
    assert run.path == Path("runs/small")
    assert len(run.leaderboard(all=True)) == 4
    assert run.config(1).split_index == 5
    assert all(getattr(dse, name) for name in dse.__all__)


def test_a_layer_on_the_input_has_no_operator_index(command):
    out, _ = command("compile small.tflite -u input.delivery=frames -o lib")
    assert out.splitlines()[1].split()[:2] == ["in", "RING"]
    assert Path("lib/model_layer_input.c").read_text().startswith("/* The input's preparation")


def test_compile_prints_each_layer_and_what_changed(command):
    out, _ = command("compile small.tflite --max-sram 8k --board nucleo-f446re -o lib")
    assert out.count("CONV_2D") == 8
    assert "peak" in out
    assert "180 MHz" in out
    write_model(Path(), "retrained.tflite", seed=1)
    out, _ = command("compile retrained.tflite --config lib/config.yaml -o lib")
    assert all(label in out for label in ("SRAM bytes", "flash bytes", "predicted ms"))
    assert command("compile small.tflite --max-sram 1k -o none", 1).err
    assert not Path("none").exists()


def test_several_updates_may_follow_one_flag(command):
    write_model(Path(), "lr=0.1.tflite")
    for line in (
        "compile -u n_patches=2 split_index=3 lr=0.1.tflite -o lib",
        "compile small.tflite --update=n_patches=2 split_index=3 -o lib",
    ):
        assert "2x2, split 3" in command(line).out
    assert "[2/2]" in command("run vww.yaml -u model=small.tflite search.trials=2").err


def test_inspect(command):
    write_model(Path(), name="evil\x1b[2Jname")
    out, _ = command("inspect small.tflite")
    assert all(word in out for word in ("24x24x3", "live bytes", "split_index", "portable", "MACs"))
    assert "\x1b" not in out


def test_inspect_marks_what_is_unsupported(command, shared):
    for name in ("npu-compiled", "dynamic-range"):
        path = shared / f"models/unsupported/{name}.tflite"
        assert "UNSUPPORTED" in command(f"inspect {path}").out
        assert path.name in command(f"compile {path} -o lib", 2).err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run vww.yaml -u model=none.tflite", "none.tflite"),
        ("run vww.yaml -u model=cut.tflite", "cut.tflite"),
        ("run vww.yaml -u model=text.tflite", "text.tflite"),
        (f"{RUN} -u board=nucleo-l4r5", "nucleo-l4r5zi"),
        (f"{RUN} -u clock=500MHz", "MHz"),
        (f"{RUN} -u toolchain.path=no/gcc", "no/gcc"),
        (f"{RUN} -u farm=none.yaml", "none.yaml"),
        (f"{RUN} -u inputs=none.npy", "none.npy"),
        (f"{RUN} -u space.n_patches=99", "space.n_patches"),
        (f"{RUN} -u space.arena_region=tcm", "space.arena_region"),
        (f"{RUN} -u space.n_patches=2 -u space.split_index=5 -u space.streams=[[1,2]]", "space"),
        (f"{RUN} --from nowhere", "nowhere"),
        (f"{RUN} --out small.tflite", "not a run"),
        ("inspect cut.tflite", "cut.tflite"),
        ("compile small.tflite -o small.tflite", "is a file"),
        ("compile small.tflite -o small.tflite/lib", "small.tflite"),
        ("compile small.tflite -o lib --max-sram lots", "--max-sram"),
        ("compile small.tflite -o lib --max-latency 5", "--max-latency"),
        ("compile small.tflite -o lib --clock 80", "--clock"),
        ("compile small.tflite -o lib --clock 500MHz", "nucleo-l4r5zi"),
        ("compile small.tflite -o lib --max-growth 5", "such as 5%"),
        ("compile small.tflite -o lib --max-growth 5%", "--config"),
        ("compile small.tflite -o lib -u n_patch=2", "n_patches"),
        ("compile small.tflite -o lib --name 2fast", "2fast"),
        ("compile small.tflite -o lib --name string", "string.h"),
        ("compile small.tflite -o lib --resize crop", "--calibration"),
        ("compile small.tflite -o lib --config text.tflite", "text.tflite"),
        ("compile small.tflite -o lib --board nucleo-f446re -u arena_region=tcm", "tcm"),
        ("export nowhere -o lib", "nowhere does not exist"),
    ],
)
def test_bad_input_gets_one_message_and_writes_nothing(command, line, message):
    Path("cut.tflite").write_bytes(small_model()[:900])
    Path("text.tflite").write_text("version https://git-lfs.github.com/spec/v1")
    before = set(Path().iterdir())
    out, err = command(line, 2)
    assert (out, err.count("error: ")) == ("", 1)
    assert message in err
    assert set(Path().iterdir()) - {Path("cache")} == before


ON_A_LAPTOP = """
import shlex, sys

class Refuse:
    def find_spec(self, name, path=None, target=None):
        if name.split(".")[0] in sys.argv[1].split():
            raise ModuleNotFoundError(name, name=name)

for name in sys.argv[1].split():
    sys.modules.pop(name, None)
sys.meta_path.insert(0, Refuse())
from dse.cli import main
sys.exit(max(main(shlex.split(line)) for line in sys.argv[2:]))
"""


def without(modules, lines, folder):
    arguments = [sys.executable, "-c", ON_A_LAPTOP, modules, *lines]
    environment = {"PATH": "", "HOME": str(Path.home())}
    done = subprocess.run(arguments, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.slow
def test_a_laptop_needs_no_ray_no_toolchain_and_nothing_posix(tmp_path):
    simulate(tmp_path, {"search.trials": 3})
    lines = [
        *("inspect small.tflite", "compile small.tflite --board nucleo-l4r5zi -o a"),
        *("leaderboard run", "pick run", "export run -o b", "report run"),
    ]
    without("ray serial rattler fcntl termios tty pty resource grp", lines, tmp_path)
    assert (tmp_path / "a/model.c").exists()
    assert (tmp_path / "b/model.c").exists()


def test_help_imports_nothing_heavy(tmp_path):
    heavy = "numpy pandas optuna matplotlib ray codegen hil"
    assert "leaderboard" in without(heavy, ["--help", "run --help"], tmp_path)
