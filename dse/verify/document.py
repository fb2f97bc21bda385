"""What `dse verify --json` prints. docs/ci.md lists the keys, which later releases keep."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import hil
from codegen.graph import Array
from dse.verify.answers import Answer, count_right
from dse.verify.choice import Choice
from dse.verify.report import cycles_hold
from dse.verify.verification import Verification

Document = dict[str, Any]

# Every document has every key, however far the command got.
BLANK: Document = {
    "passed": False,
    "cause": None,
    **dict.fromkeys(("folder", "name", "board", "core", "clock_hz")),
    "exact": False,
    **dict.fromkeys(("difference", "self_test", "inputs")),
    **dict.fromkeys(("layers", "outputs", "samples"), ()),
    **dict.fromkeys(("accuracy", "accuracy_at_last_step", "against_source")),
    **dict.fromkeys(("timing", "rough", "cycles", "sram_bytes", "flash_bytes")),
}


def of_setting(choice: Choice, target: hil.BuildTarget) -> Document:
    return {
        "folder": choice.build.folder,
        "name": choice.build.name,
        "board": target.board.name,
        "core": target.board.core,
        "clock_hz": target.clock_hz,
    }


def of_result(
    choice: Choice, result: Verification, names: Sequence[str], labels: Array | None
) -> Document:
    comparison, measurement, answers = result.comparison, result.measurement, result.answers
    document: Document = {
        "exact": result.difference is None,
        "difference": result.difference and f"{result.difference}. {result.damage}",
        "self_test": result.self_test_passed,
        "inputs": len(comparison.input_names),
        "layers": [
            {
                "index": checked.layer,
                "operator": comparison.operator_of(checked.layer),
                "name": checked.name,
                "wrong_inputs": wrong.sum(),
            }
            for checked, wrong in zip(comparison.checked, comparison.wrong_tensors.T, strict=True)
        ],
        "outputs": [
            {"name": output.name, "wrong_inputs": wrong.sum()}
            for output, wrong in zip(
                comparison.plan.outputs, comparison.wrong_outputs.T, strict=True
            )
        ],
        "samples": [
            {"name": name, **_sample(answer, None if labels is None else labels[n])}
            for n, (name, answer) in enumerate(zip(names, answers, strict=True))
        ],
        "timing": measurement.timing,
        "rough": measurement.rough,
        "cycles": measurement.cycles if cycles_hold(choice, measurement) else None,
        "sram_bytes": measurement.sram_bytes,
        "flash_bytes": measurement.flash_bytes,
    }
    if labels is not None:
        right, at_last_step = count_right(answers, labels)
        document["accuracy"] = 100 * right / len(labels)
        if comparison.plan.state_bytes:
            document["accuracy_at_last_step"] = 100 * at_last_step / len(labels)
    return document


def _sample(answer: Answer, label: int | None) -> Document:
    """A lone score has a `class`, which is 1 for yes, only to be held against a label."""
    steps, (peak_step, peak) = answer.steps, answer.peak or (None, None)
    document: Document = {
        "class": answer.decision if answer.has_classes or label is not None else None,
        "label": label,
        "output": answer.last if answer.has_classes or answer.is_lone_score else None,
        "steps": None if steps is None else len(steps),
        "peak": peak,
        "peak_real": None if peak is None else answer.real(peak),
        "peak_step": peak_step,
        **dict.fromkeys(("peaks", "peak_steps", "steps_by_class")),
    }
    if steps is not None and answer.has_classes:
        document["steps_by_class"] = dict(sorted(Counter(answer.classes_by_step).items()))
        if not answer.is_index:
            document |= {"peaks": steps.max(axis=0), "peak_steps": steps.argmax(axis=0) + 1}
    return document
