"""Counts the whole step of some wake words on the ruler, from the samples to the detection."""

from pathlib import Path

import typer

import codegen
from dse.compiling.chip import load_hardware
from dse.data.recordings import load_steps
from dse.stepping import Feeding, Stepper
from experiments import figures
from experiments.benchmark.ruler import CHIPS, Ruler
from experiments.figures.markdown import table

_PRODUCTS = {
    "audio/okay_nabu": "micro-wake-word",
    "audio/alexa": "micro-speech",
    "models/int8/mlperf-sww": "mlperf-sww",
}
_BOARDS = ("nucleo-l4r5zi", "nucleo-u575zi", "nucleo-h7a3zi", "nucleo-g0b1re")


def main(shared: Path, record: bool = False) -> None:
    """SHARED holds `audio`, `models` and `ruler-v2`."""
    ruler, rows = Ruler(shared / "ruler-v2"), {}
    for name, front_end in _PRODUCTS.items():
        model = (shared / f"{name}.tflite").read_bytes()
        options = {"front_end": front_end, "detect": {"threshold": 0.9, "average": 5}}
        graph, config = codegen.load(model), codegen.Config.from_dict({"input": options})
        row = rows[Path(name).name] = {"product": Path(name).name}
        for board in _BOARDS:
            plan = codegen.plan(graph, config, target=load_hardware(board).target())
            hearing = plan.graph.hearing
            assert hearing
            rate, recording = hearing.front_end.sample_rate, shared / "audio/okay_nabu_1.wav"
            (steps,) = load_steps([recording], plan.inputs[0].spec, rate, None).samples[0]
            loudest = max(steps, key=lambda step: step.std())
            expected = Stepper(model, Feeding.of(plan))([loudest]).outputs[0]
            counted = ruler.count(plan, loudest.tobytes(), expected.tobytes(), board=board)
            cycles = counted["chip_cycles"]
            row["a step, ms"] = f"{1000 * hearing.period:g}"
            row[CHIPS[board][0].upper()] = f"{cycles:,} ({plan.cycles / cycles - 1:+.0%})"
    typer.echo(table(rows.values()))
    if record:
        figures.record("sound", rows)


if __name__ == "__main__":
    typer.run(main)
