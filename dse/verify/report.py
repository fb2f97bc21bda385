"""What `dse verify` prints."""

from collections import Counter
from collections.abc import Iterator, Sequence

import codegen
import hil
from codegen.graph import Array, operator_label
from dse.tables import patches_text, shape_text, table
from dse.verify.answers import Answer, count_right
from dse.verify.build import Build
from dse.verify.check import Check, Comparison
from dse.verify.choice import Choice
from dse.verify.verification import Verification

_SAMPLES_SHOWN = 20
_VALUES_SHOWN = 12
_CLASSES_SHOWN = 4
_NAME_WIDTH = 48


def sections(
    choice: Choice,
    target: hil.BuildTarget,
    result: Verification,
    names: Sequence[str],
    labels: Array | None,
) -> Iterator[str]:
    """Paragraphs, the verdict last. `names` and `labels` are those of the user's samples."""
    comparison = result.comparison
    yield _what_ran(choice, target, result.measurement)
    if comparison.checked:
        yield _layers(comparison)
    yield _outputs(comparison)
    if 0 < len(names) <= _SAMPLES_SHOWN and (samples := _samples(result.answers, names, labels)):
        yield samples
    if labels is not None:
        yield _accuracy(result.answers, labels)
    yield _verdict(result)


def announcement(build: Build, target: hil.BuildTarget, check: Check, model: str) -> str:
    plan = build.plan
    seeded = counted(len(check.seeded), f"seeded {input_noun(plan)}")
    seeded += f" of {plan.interface.test_steps} steps" * bool(plan.state_bytes)
    own = f" and {counted(len(check.samples), 'sample')}" * bool(check.samples)
    return f"Running {_describe(build, target)} against {model}, with {seeded}{own} ..."


def _describe(build: Build, target: hil.BuildTarget) -> str:
    """Say which C runs on which chip."""
    source = f"the library {build.name} in {build.folder}" if build.folder else "newly generated C"
    core = target.board.core.title().replace("Plus", "+")
    return f"{source} on {target.board.name} ({core} at {target.clock_hz / 1e6:g} MHz)"


def cycles_hold(choice: Choice, measurement: hil.Measurement) -> bool:
    return measurement.timing == "measured" or not choice.chip.untimed


def input_noun(plan: codegen.Plan) -> str:
    return "sequence" if plan.state_bytes else "input"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _what_ran(choice: Choice, target: hil.BuildTarget, measurement: hil.Measurement) -> str:
    build, config = choice.build, choice.build.plan.config
    where = "on a real board" if measurement.timing == "measured" else "in Renode"
    lines = [f"Ran {_describe(build, target)}, {where}, built at -{config.opt_level}."]
    if not build.folder:
        streams = sum(step.stage.streamed for step in build.plan.stages)
        patches = patches_text(config.n_patches, config.split_index)
        lines.append(f"Patches: {patches}. Streams: {streams or 'none'}.")
    time = f"{measurement.cycles:,}, {measurement.timing}{', rough' * measurement.rough}"
    if not cycles_hold(choice, measurement):
        time = f"unknown, since {choice.chip.untimed}"
    lines.append(
        f"SRAM: {measurement.sram_bytes:,} bytes. Flash: {measurement.flash_bytes:,} bytes. "
        f"Cycles{' of a step' * bool(build.plan.state_bytes)}: {time}."
    )
    return "\n".join(lines)


def _verdict(result: Verification) -> str:
    comparison, faults = result.comparison, list(result.faults)
    if result.difference:
        return "\n".join([f"Not exact: {result.difference}.", str(result.damage), *faults])
    inputs, layers = comparison.wrong_tensors.shape
    equal = (
        f"{counted(layers, 'layer')} and {counted(comparison.wrong_outputs.shape[1], 'output')} "
        f"equal the oracle's {'at every step, ' * bool(comparison.plan.state_bytes)}"
        f"on {counted(inputs, input_noun(comparison.plan))}."
    )
    if faults:
        return "\n".join([f"Failed, though {equal}", *faults])
    return f"Exact: {equal}" + " The export's self-test passes." * bool(result.self_test_passed)


def _accuracy(answers: Sequence[Answer], labels: Array) -> str:
    right, at_last_step = count_right(answers, labels)
    line = f"Accuracy on the board: {right / len(labels):.1%} ({right} of {len(labels)})"
    if any(answer.goes_by_peak for answer in answers):
        line += f" by each sequence's peak, and {at_last_step / len(labels):.1%} by its last step"
    return line


def _samples(answers: Sequence[Answer], names: Sequence[str], labels: Array | None) -> str | None:
    rows = [
        _cells(answer, None if labels is None else int(labels[n]))
        for n, answer in enumerate(answers)
    ]
    titles = max((list(row) for row in rows), key=len)
    if not titles:
        return None
    return table(
        ("sample", *titles),
        (
            (name, *(row.get(title, "") for title in titles))
            for name, row in zip(names, rows, strict=True)
        ),
    )


def _cells(answer: Answer, label: int | None) -> dict[str, int | str]:
    """A sequence on which the board is wrong has only the cells of its last step."""
    steps, cells = answer.steps, dict[str, int | str]()
    is_sequence = bool(answer.plan.state_bytes)
    if steps is not None:
        cells["steps"] = len(steps)
    if answer.has_classes:
        cells["last class" if is_sequence else "class"] = answer.decision
    elif label is not None:
        cells["answer"] = answer.decision
    if label is not None:
        cells["label"] = label
    if steps is not None and answer.has_classes:
        commonest = Counter(answer.classes_by_step).most_common(_CLASSES_SHOWN)
        cells["steps in the lead"] = ", ".join(f"{each}: {count}" for each, count in commonest)
        if not answer.is_index:
            cells["peaks"] = _values(steps.max(axis=0))
            cells["at steps"] = _values(steps.argmax(axis=0) + 1)
    elif peak := answer.peak:
        cells |= {"peak": _score(answer, peak[1]), "at step": peak[0]}
    title = "last step" if is_sequence else _short(answer.output.name)
    title += " (output)" * (title in cells)
    if answer.is_lone_score:
        cells[title] = _score(answer, answer.last.item())
    elif answer.has_classes:
        cells[title] = _values(answer.last)
    return cells


def _score(answer: Answer, stored: float) -> str:
    return f"{stored} ({answer.real(stored):.4g})" if answer.output.scale else f"{stored:.4g}"


def _layers(comparison: Comparison) -> str:
    return table(
        ("op", "operator", "tensor", "shape", "result"),
        (
            (
                operator_label(checked.layer),
                comparison.operator_of(checked.layer),
                _short(checked.name),
                shape_text(checked.stored.shape),
                _result(wrong),
            )
            for checked, wrong in zip(comparison.checked, comparison.wrong_tensors.T, strict=True)
        ),
    )


def _outputs(comparison: Comparison) -> str:
    return table(
        ("output", "shape", "result"),
        (
            (output.name, shape_text(output.shape), _result(wrong))
            for output, wrong in zip(
                comparison.plan.outputs, comparison.wrong_outputs.T, strict=True
            )
        ),
    )


def _result(wrong: Array) -> str:
    return f"DIFFERS on {wrong.sum()} of {len(wrong)} inputs" if wrong.any() else "exact"


def _values(values: Array) -> str:
    shown = ", ".join(map(str, values[:_VALUES_SHOWN].tolist()))
    return f"[{shown}{', ...' * (values.size > _VALUES_SHOWN)}]"


def _short(name: str) -> str:
    return name if len(name) <= _NAME_WIDTH else f"{name[: _NAME_WIDTH - 3]}..."
